"""What the readers of numbers, times and labels share."""

from collections.abc import Iterable

import polars as pl

from fedrobust.public.errors import InputError

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_DASHES = {"-", "--", "–", "—"}
MISSING = (
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "\\n", ".", "?"} | _DASHES | _SPREADSHEET_ERRORS
)


def fold(text: str) -> str:
    return text.strip().lower()


def as_text(name: str, column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"column {name!r} holds {column.dtype} values; give it one number or text in each row")
    return column.cast(pl.String)


def filled_text(name: str, column: pl.Series, markers: Iterable[str]) -> pl.Series:
    """The cells without outer spaces, and null where they mark a missing value."""
    text = as_text(name, column).str.strip_chars()
    return blank_where(text, text.str.to_lowercase().is_in([*MISSING, *map(fold, markers)]))


def blank_where(column: pl.Series, flags: pl.Series) -> pl.Series:
    return column.set(flags.fill_null(False), None) if flags.any() else column


def first_cell(name: str, column: pl.Series, flags: pl.Series) -> str:
    """The start of a message about the first flagged cell."""
    row = flags.arg_true()[0]
    return f"column {name!r} has {str(column[row])[:40]!r} in data row {row + 1}"
