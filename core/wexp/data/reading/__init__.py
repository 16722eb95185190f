"""One reader for every table that a user brings."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from wexp.data.reading.options import ReadOptions
from wexp.data.table import Reading, Table
from wexp.limits import DEFAULT_LIMITS, Limits

__all__ = ["ReadOptions", "read_table"]


def read_table(
    source: Any,
    options: ReadOptions | None = None,
    *,
    filename: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    text_columns: Collection[str] = (),
    **option_fields: Any,
) -> Table:
    """Read a path, bytes, a binary file, a frame, an array or rows."""
    if isinstance(source, Table):
        return source
    reading = Reading()
    if isinstance(source, str | Path | bytes) or hasattr(source, "read"):
        frame = pl.read_csv(source, infer_schema_length=None, null_values=["NA", "?"])
        reading = Reading(format="csv")
    elif isinstance(source, dict) and set(source) == {"columns", "rows"}:
        frame = pl.DataFrame(source["rows"], source["columns"], orient="row", strict=False)
    elif hasattr(source, "iloc"):
        frame = pl.DataFrame({str(n): source[n].tolist() for n in source}, strict=False)
    elif isinstance(source, dict | pl.DataFrame) or isinstance(source[0], dict):
        frame = pl.DataFrame(source, strict=False)
    else:
        names = [f"column_{i + 1}" for i in range(len(source[0]))]
        frame = pl.DataFrame(source, names, orient="row", strict=False)
        reading = Reading(header=False)
    return Table(frame.fill_nan(None), [], reading)
