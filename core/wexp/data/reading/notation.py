"""Numbers as people write them: decimal commas, grouped thousands, full-width digits, units."""

import re

import polars as pl

from wexp.data.reading.context import Context
from wexp.data.reading.stacking import Stacked
from wexp.errors import InputError

_LOOKALIKES = dict(zip("０１２３４５６７８９．，＋－−–", "0123456789.,+---", strict=True))
_TO_ASCII = str.maketrans(_LOOKALIKES)
_SPACERS = "[ \u00a0\u202f\u2009'’]"
_EXPONENT = "([eE][+-]?[0-9]+)?"
_OTHER = {".": ",", ",": "."}
_UNIT = r"^([$€£¥₹]?) ?([-+]?[0-9][0-9.,]*)( ?[%‰€£$]| ?[°℃]\w?| [^\s0-9]\S{0,9})?$"


def plain(mark: str) -> str:
    """The pattern of a number with this decimal mark and no grouping."""
    return f"[+-]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+){_EXPONENT}"


def _grouped(mark: str, spacer: str) -> str:
    # Groups of two before the last are India's.
    return f"[+-]?[1-9][0-9]{{0,2}}({spacer}[0-9]{{2,3}})*{spacer}[0-9]{{3}}([{mark}][0-9]*)?"


def _written_with(mark: str) -> str:
    return f"^({plain(mark)}|{_grouped(mark, f'[{_OTHER[mark]}]')}|{_grouped(mark, _SPACERS)})$"


_WRITTEN_WITH = {mark: re.compile(_written_with(mark)) for mark in _OTHER}
_FORTRAN = r"^([+-]?[0-9]*\.[0-9]+)[dD]([+-][0-9]+)$"
_NUMBER = re.compile(
    f"{_written_with('.')}|{_written_with(',')}|{_FORTRAN}|^[+-]?(?i:inf(inity)?)$"
)


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(
        _NUMBER.match(cell if cell.isascii() else cell.translate(_TO_ASCII))
    )


def mark_shown(cell: str) -> str | None:
    """The decimal mark that the cell must have: none for 12, nor for 1,234."""
    fitting = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.match(cell[:400])]
    return fitting[0] if len(fitting) == 1 else None


def _in_ascii(text: pl.Series) -> pl.Series:
    return text.str.replace_many(_LOOKALIKES).str.replace(_FORTRAN, "${1}e${2}")


def _units(text: pl.Series) -> pl.Series:
    return text.str.replace(_UNIT, "${1}${3}").str.strip_chars()


def _without_units(text: pl.Series) -> pl.Series:
    return text.str.extract(_UNIT, 2)


def _standardise(text: pl.Series, mark: str, keep_points: bool) -> pl.Series:
    bare = text.str.replace_all(f"{_SPACERS}|[{_OTHER[mark]}]", "")
    if mark == ",":
        bare = bare.str.replace(",", ".", literal=True)
    if keep_points:
        bare = text.zip_with(text.str.contains(f"^{plain('.')}$"), bare)
    return bare.zip_with(text.str.contains(_written_with(mark)).fill_null(False), text)


class WrittenNumbers:
    """A text column in which most cells are numbers, though not as a program would write them."""

    def __init__(self, text: Stacked, unit: str = "") -> None:
        self.unit = unit
        self.stacked, self.text = text, text.cells
        self.fits = {mark: text.matches(p.pattern) for mark, p in _WRITTEN_WITH.items()}
        self.votes = {m: int((self.fits[m] & ~self.fits[_OTHER[m]]).sum()) for m in _OTHER}

    @classmethod
    def find(cls, text: Stacked) -> "WrittenNumbers | None":
        filled = len(text.cells) - text.cells.null_count()
        text = text.map(_in_ascii)
        if text.matches(_NUMBER.pattern).sum() * 2 >= filled:
            return cls(text)
        if text.matches(_UNIT).sum() < filled:
            return None
        units, bare = text.map(_units).cells.drop_nulls(), text.map(_without_units)
        is_shared = units.n_unique() == 1 and bare.matches(_NUMBER.pattern).all()
        return cls(bare, units[0]) if is_shared else None

    @property
    def mark(self) -> str | None:
        """The decimal mark that the column itself shows."""
        return max(self.votes, key=self.votes.__getitem__) if any(self.votes.values()) else None

    def standardise(self, name: str, context: Context) -> Stacked:
        """The column with each number as Python writes it. Stray cells stay as they are."""
        mark = context.options.decimal or self.mark or self._borrow_mark(name, context)
        # Beside 1,5 and 2.5, a cell such as 1.234 has a decimal point too.
        has_both = mark == "," and self.votes["."] > 0 and not context.options.decimal
        return self.stacked.map(_standardise, mark, has_both)

    def _borrow_mark(self, name: str, context: Context) -> str:
        doubtful = self.fits["."] & self.fits[","] & self.stacked.matches("[.,]")
        if not doubtful.any():
            return "."
        with_comma = doubtful & self.stacked.matches(",")
        position = (with_comma if with_comma.any() else doubtful).arg_true()[0]
        cell = self.text[position]
        written = "," if "," in cell else "."
        # Beside 955, the cell 1.360 looks like a thousand whatever the other columns do.
        looks_grouped = self.stacked.matches("^-?[1-9][0-9]{2}$").any()
        if written == "." and context.marks != {","}:
            is_usual = context.marks or context.applied.get("separator") not in (";", "\t")
            if is_usual or not looks_grouped:
                return "."
        where = f"Row {position + 1}, column {name!r}: {cell!r}"
        if len(context.marks) != 1 or (looks_grouped and written in context.marks):
            raise InputError(
                f"{where} could be a fraction or a number of thousands. Set `decimal` "
                f"to {written!r} for the first or {_OTHER[written]!r} for the second.",
                field="decimal",
                row=position + 1,
                column=name,
                value=cell,
            )
        (mark,) = context.marks
        context.warn(
            f"{where} was read as {cell.replace(_OTHER[mark], '').replace(',', '.')}, since other "
            f"columns have {mark!r} as their decimal mark. If that is wrong, set `decimal`."
        )
        return mark
