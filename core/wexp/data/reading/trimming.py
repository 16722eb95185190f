"""Rows below a table that are not data: totals and notes."""

import re
from math import isclose

import polars as pl

from wexp.data.cells import GAPS_IN_NUMBERS, PADDING
from wexp.data.reading.context import Context, quote_row
from wexp.data.reading.notation import is_number

_SUMMARY = re.compile(
    r"((grand |sub)?totals?|totale|sum|summe|gesamt|somme|suma|mean|average|avg|mittelwert|moyenne"
    r"|合计|总计|合計|平均值?|итого)\W?",
    re.IGNORECASE,
)
_MOST_FOOTER_ROWS = 20
_COLUMNS_TO_CHECK = 10


def drop_footer(columns: list[pl.Series], context: Context) -> list[pl.Series]:
    height = body = len(columns[0])
    if len(columns) < 2 or not any(column.dtype == pl.String for column in columns):
        return columns
    footer = []
    while body > max(1, height - _MOST_FOOTER_ROWS):
        row = [_cell(column, body - 1) for column in columns]
        if not _is_footer(row, columns, body - 1):
            break
        footer.append(row)
        body -= 1
    for row in reversed(footer):
        context.warn(f"The row {quote_row(row)} below the table was left out as a total or a note.")
    return [column.head(body) for column in columns] if footer else columns


def _cell(column: pl.Series, position: int) -> str:
    cell = column[position]
    return "" if cell is None else str(cell).strip(PADDING)


def _is_footer(row: list[str], columns: list[pl.Series], position: int) -> bool:
    filled = [j for j, cell in enumerate(row) if cell]
    words = [j for j in filled if not is_number(row[j]) and row[j].lower() not in GAPS_IN_NUMBERS]
    if len(words) != 1:
        return False
    label, above = row[words[0]], columns[words[0]].head(position)
    is_alone = len(filled) == 1
    if not (is_alone or _SUMMARY.fullmatch(label)) or above.dtype != pl.String:
        return False
    if (above == label).any():
        return False
    among_numbers = all(is_number(_cell(above, i)) for i in range(min(position, 3)))
    if is_alone:
        is_sentence = label.count(" ") > 1 or label.startswith(("#", "*", "```")) or ":" in label
        return not any(row[1:]) and (among_numbers or is_sentence)
    # "Average" can be a category, so the numbers must bear the label out.
    numbers = [j for j in filled if j != words[0]][:_COLUMNS_TO_CHECK]
    return among_numbers or any(_sums_up(columns[j], position) for j in numbers)


def _sums_up(column: pl.Series, position: int) -> bool:
    text = column.head(position + 1).cast(pl.String).str.strip_chars(PADDING).str.replace(",", ".")
    numbers = text.cast(pl.Float64, strict=False)
    claimed, above = numbers[position], numbers.head(position).drop_nulls()
    if not claimed or above.n_unique() < 2:
        return False
    total = float(above.sum())
    return any(isclose(claimed, value, rel_tol=1e-3) for value in (total, total / len(above)))
