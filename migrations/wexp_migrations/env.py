"""Run by `wexp migrate`, which passes its connection, and by the `alembic` command."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from wexp_store.database import Database
from wexp_store.settings import load_settings
from wexp_store.tables import metadata


def render_plain_type(kind: str, item: Any, autogen_context: object) -> str | Literal[False]:
    """A revision must not import today's column types, which may change."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=metadata, render_item=render_plain_type)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(load_settings()).write() as own:
        run(own)
