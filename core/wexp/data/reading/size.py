"""Refusals of tables past a limit. Unpackers use these too, so limits come as a plain mapping."""

from collections.abc import Mapping

from wexp.errors import LimitError


def check_shape(rows: int, columns: int, limits: Mapping[str, int]) -> None:
    for name, count in (("columns", columns), ("rows", rows), ("cells", rows * columns)):
        limit = limits[f"max_{name}"]
        if count > limit:
            hint = " If each sample is a column, set `transpose`." if name == "columns" else ""
            raise LimitError(f"The table has more than {limit:,} {name} (max_{name}).{hint}")


def check_unpacked(size: int, limits: Mapping[str, int]) -> None:
    limit = limits["max_unpacked_bytes"]
    if size > limit:
        raise LimitError(f"The file unpacks to more than {limit:,} bytes (max_unpacked_bytes).")
