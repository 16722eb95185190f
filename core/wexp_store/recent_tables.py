"""Stored datasets as tables. They never change, so each process keeps its last few small ones."""

import threading
from dataclasses import replace

from wexp.data.table import Table
from wexp.limits import MIB
from wexp_store import datasets
from wexp_store.database import Database

_MOST_TABLES = 8
_MOST_BYTES_EACH = 2 * MIB

_kept: dict[str, Table] = {}  # Oldest first.
_lock = threading.Lock()


def is_kept(dataset_id: str) -> bool:
    return dataset_id in _kept


def load(database: Database, dataset_id: str, *, even_if_deleted: bool = False) -> Table:
    """A deleted dataset stays readable for its jobs."""
    if (table := _kept.get(dataset_id)) is None:
        table = Table.from_bytes(
            datasets.read(database, dataset_id, even_if_deleted=even_if_deleted)
        )
        if table.frame.estimated_size() <= _MOST_BYTES_EACH:
            _keep(dataset_id, table)
    elif not even_if_deleted:
        datasets.get(database, dataset_id)
    return replace(table, frame=table.frame.clone(), warnings=list(table.warnings))


def _keep(dataset_id: str, table: Table) -> None:
    with _lock:
        _kept[dataset_id] = table
        if len(_kept) > _MOST_TABLES:
            del _kept[next(iter(_kept))]
