"""Ids, column types and a clock that behave alike on SQLite and PostgreSQL."""

import json
import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Dialect, Double, Text, TypeDecorator
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from wexp_store.errors import NotFoundError

_ID = re.compile("[0-9a-f]{24}")


def new_id() -> str:
    """Microseconds and then random digits, so that ids sort by age and serve as page cursors."""
    return f"{time.time_ns() // 1000:013x}{secrets.randbits(44):011x}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def checked_id(kind: str, text: str) -> str:
    """Keeps a client's text, which may hold a NUL or a lone surrogate, from the driver."""
    if not is_id(text):
        raise NotFoundError(kind, text)
    return text


class Json(TypeDecorator[Any]):
    """JSON as ASCII text, which can hold any string and keeps every float exact."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(TypeDecorator[datetime]):
    """Written as seconds since 1970 from `Now`, and read as an aware datetime."""

    impl = Double
    cache_ok = True

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(round(value, 3), UTC)


class Now(FunctionElement[float]):
    """The database's clock, so that leases do not depend on the clocks of the workers."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_on_sqlite(element: Now, compiler: Any, **options: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _now_on_postgresql(element: Now, compiler: Any, **options: Any) -> str:
    return "date_part('epoch', statement_timestamp())"
