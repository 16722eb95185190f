"""The API key that is generated when none is configured."""

from secrets import token_urlsafe

from sqlalchemy import select

from wexp_store.database import Database
from wexp_store.tables import secrets


def generated_api_key(database: Database) -> str:
    """Made on first use and kept in the database, so that restarts and replicas share it."""
    offer = database.upsert(secrets).values(name="api_key", value=f"wexp_{token_urlsafe(32)}")
    with database.write() as connection:
        connection.execute(offer.on_conflict_do_nothing())
        return str(connection.scalar(select(secrets.c.value).where(secrets.c.name == "api_key")))
