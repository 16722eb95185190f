"""A large table's encoded inputs, made a few rows at a time so that it is not held twice."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import polars as pl

from wexp.arrays import Floats, Indices
from wexp.data.encoder import as_floats, encode_columns, fill_gaps, find_codes, set_one_hots
from wexp.data.encoding import Encoding, NumberInput

# Up to this many encoded cells are held as one matrix, which is quicker to take rows from.
MOST_CELLS_TO_HOLD = 2**23
_BLOCK_CELLS = 2**19


class _Numbers:
    """A filled column as views of its chunks. Polars would copy all of it for each gather."""

    def __init__(self, column: NumberInput, cells: pl.Series) -> None:
        self.chunks = [fill_gaps(column, as_floats(c, column.name)) for c in cells.get_chunks()]
        self.tops = tuple(accumulate(map(len, self.chunks[:-1]), initial=0))


class EncodedRows:
    """Stands in for the matrix of some columns' `table_rows`: `x[rows]` gives those of its rows."""

    def __init__(
        self, encoding: Encoding, columns: Sequence[pl.Series], table_rows: Indices
    ) -> None:
        self.shape = len(table_rows), encoding.width
        self.size = len(table_rows) * encoding.width
        self._table_rows = table_rows
        self._numbers: dict[int, _Numbers] = {}
        self._codes: dict[int, tuple[Indices, np.ndarray | None]] = {}
        for start, column, cells in zip(encoding.starts, encoding.inputs, columns, strict=True):
            if column.type == "category":
                self._codes[start] = find_codes(column, cells, "zeros", [])
            else:
                self._numbers[start] = _Numbers(column, cells)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Indices | slice) -> Floats:
        positions = self._table_rows[rows]
        x = np.zeros((len(positions), self.shape[1]))
        for start, (codes, known) in self._codes.items():
            set_one_hots(
                x[:, start:], codes[positions], None if known is None else known[positions]
            )
        order, starts = positions.argsort(), list(self._numbers)
        x[order[:, None], starts] = self._gather(starts, positions[order]).T
        return x

    def columns(self, starts: list[int], ascending_rows: Indices) -> Floats:
        return self._gather(starts, self._table_rows[ascending_rows])

    def _gather(self, starts: list[int], ascending: Indices) -> Floats:
        found = np.empty((len(starts), len(ascending)))
        by_chunk: dict[tuple[int, ...], list[Indices]] = {}  # Most columns are cut alike.
        for row, start in zip(found, starts, strict=True):
            chunks, tops = self._numbers[start].chunks, self._numbers[start].tops
            if tops not in by_chunk:
                groups = np.split(ascending, ascending.searchsorted(tops[1:]))
                by_chunk[tops] = [group - top for group, top in zip(groups, tops, strict=True)]
            np.concatenate(list(map(np.ndarray.take, chunks, by_chunk[tops])), out=row)
        return found


Matrix = Floats | EncodedRows


def encode_rows(encoding: Encoding, columns: Sequence[pl.Series], table_rows: Indices) -> Matrix:
    """The `table_rows` of the columns, encoded and filled."""
    if len(table_rows) * encoding.width > MOST_CELLS_TO_HOLD:
        return EncodedRows(encoding, columns, table_rows)
    kept = None if len(table_rows) == len(columns[0]) else table_rows
    return encode_columns(encoding, columns, "zeros", kept)[0]


def blocks_of(x: Matrix) -> Iterator[slice]:
    """Ranges of rows that are small enough to hold."""
    step = max(1, _BLOCK_CELLS // x.shape[1]) if isinstance(x, EncodedRows) else len(x)
    return (slice(top, top + step) for top in range(0, len(x), step))


def columns_of(x: Matrix, ascending_rows: Indices, columns: Indices) -> Floats:
    """One contiguous row for each of the `columns`, which hold numbers."""
    if isinstance(x, EncodedRows):
        return x.columns(columns.tolist(), ascending_rows)
    return np.array([x[:, column][ascending_rows] for column in columns])
