"""One reader for every table that a user brings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wexp.data.reading.options import ReadOptions
    from wexp.data.reading.source import read_table

__all__ = ["ReadOptions", "read_table"]

# Loaded on first use, so that an unpacker's process starts without Polars and Pydantic.
_MODULE_OF = {"ReadOptions": "options", "read_table": "source"}


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return globals()[name]
    raise AttributeError(name)
