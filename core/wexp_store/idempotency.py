"""Lets a client repeat a submission without making a second job or study."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Self, TypeVar

import orjson
from sqlalchemy import Table, select
from sqlalchemy.exc import IntegrityError

from wexp_store.database import Database
from wexp_store.errors import ConflictError, NotFoundError, QueueFullError

T = TypeVar("T")

# Parsing a larger body once more would hold up other requests.
_MOST_BYTES_TO_SORT = 2**20


@dataclass(frozen=True)
class Idempotency:
    idempotency_key: str
    fingerprint: str

    @classmethod
    def of(cls, key: str, request: bytes) -> Self:
        """From the client's key and the body. In JSON, spacing and key order do not count."""
        if len(request) <= _MOST_BYTES_TO_SORT:
            with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
                request = orjson.dumps(orjson.loads(request), option=orjson.OPT_SORT_KEYS)
        return cls(sha256(ascii(key).encode()).hexdigest(), sha256(request).hexdigest())


def earlier_id(database: Database, table: Table, idempotency: Idempotency) -> str | None:
    """The id of what this request made before, if anything."""
    query = select(table.c.id, table.c.fingerprint)
    with database.read() as connection:
        row = connection.execute(
            query.where(table.c.idempotency_key == idempotency.idempotency_key)
        ).first()
    if row and row.fingerprint != idempotency.fingerprint:
        raise ConflictError("This Idempotency-Key was already used for a different request.")
    return row.id if row else None


def create_once(
    create: Callable[[], T],
    replay: Callable[[Idempotency], T | None],
    idempotency: Idempotency | None,
) -> T:
    """The unique key settles a race between retries, and the loser gets what the winner made."""
    try:
        return create()
    except (IntegrityError, QueueFullError, NotFoundError):
        if idempotency and (earlier := replay(idempotency)):
            return earlier
        raise
