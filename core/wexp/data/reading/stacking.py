"""Short columns stacked into one, since a step of Polars costs as much on ten cells as on 1,000."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

import polars as pl

_STACK_CELLS = 1 << 15


@dataclass
class _Stack:
    cells: pl.Series
    results: dict[Hashable, "_Stack"] = field(default_factory=dict)


class Stacked:
    """One column of a stack. A step that it asks for is done once, for all of them."""

    def __init__(self, stack: _Stack, start: int, length: int) -> None:
        self._stack, self._start = stack, start
        self.cells = stack.cells.slice(start, length)

    def map(self, step: Callable[..., pl.Series], *arguments: Hashable) -> "Stacked":
        """`step(cells, *arguments)`, which must treat each cell by itself."""
        stack, key = self._stack, (step, *arguments)
        result = stack.results.get(key) or _Stack(step(stack.cells, *arguments))
        if len(self.cells) < len(stack.cells):  # A long column stands alone, and keeps no copies.
            stack.results[key] = result
        return Stacked(result, self._start, len(self.cells))

    def matches(self, pattern: str) -> pl.Series:
        return self.map(_matches, pattern).cells


def _matches(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(pattern)


def stack_text(columns: dict[str, pl.Series]) -> Iterator[tuple[str, Stacked]]:
    names = [name for name, column in columns.items() if column.dtype == pl.String]
    height = len(columns[names[0]]) if names else 1
    size = max(1, _STACK_CELLS // height)
    for first in range(0, len(names), size):
        group = names[first : first + size]
        stack = _Stack(pl.concat([columns[name] for name in group], rechunk=len(group) > 1))
        for position, name in enumerate(group):
            yield name, Stacked(stack, position * height, height)
