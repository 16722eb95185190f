"""Text columns that hold dates or times."""

import re

import polars as pl

from wexp.data.cells import DATE_PATTERN

_DATE = re.compile(DATE_PATTERN)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M")
_PARTS = re.compile(r"([0-9]+)([-/.])[0-9]+\2[0-9]{1,4}([ T]?)")


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def parse_dates(text: pl.Series, first: str) -> pl.Series | None:
    """The column as dates or times, if all of it reads one way only. 01/02/2024 alone does not."""
    parts = _PARTS.match(first)
    if parts is None:
        readings = [text.str.to_time(clock, strict=False) for clock in _CLOCKS]
    else:
        lead, mark, joint = parts.groups()
        if len(lead) != 4 and not re.search("[0-9]{4}", parts[0]):
            return None
        orders = ["%Y-%m-%d"] if len(lead) == 4 else ["%d-%m-%Y", "%m-%d-%Y"]
        days = [order.replace("-", mark) for order in orders]
        if joint:
            clock = _CLOCKS[first.count(":") < 2]
            forms = [day + joint + clock for day in days]
            readings = [text.str.to_datetime(form, strict=False, cache=False) for form in forms]
        else:
            readings = [text.str.to_date(day, strict=False) for day in days]
    whole = [dates for dates in readings if dates.null_count() == text.null_count()]
    return whole[0] if len(whole) == 1 else None
