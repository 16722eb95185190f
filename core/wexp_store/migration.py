"""Brings a database to this release's schema."""

from sqlalchemy import Connection, inspect

from wexp.errors import WexpError
from wexp_store.database import Database

# The revisions in wexp_migrations, oldest first, so that a start need not load Alembic.
REVISIONS = ("0001",)
_ADVISORY_LOCK = int.from_bytes(b"wexp")


def migrate(database: Database) -> bool:
    """Upgrade in one transaction, and say whether there was anything to do. Processes may race."""
    with database.read() as connection:
        if _is_current(connection):
            return False

    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "wexp_migrations:.")
    with database.write() as connection:
        if database.is_postgresql:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        if _is_current(connection):
            return False
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    return True


def _is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if revision is not None and revision not in REVISIONS:
        raise WexpError(
            f"The database has schema {revision}, from a newer release of Wexp or from another "
            f"program. This release knows schemas up to {REVISIONS[-1]}, and has changed nothing. "
            "Upgrade Wexp, or use another database."
        )
    return revision == REVISIONS[-1]
