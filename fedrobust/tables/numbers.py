"""Cells into numbers."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from fedrobust.public.arrays import Floats
from fedrobust.public.errors import InputError
from fedrobust.tables.cells import blank_where, filled_text, first_cell
from fedrobust.tables.reading import Reading, column_setting, setting

TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 may be a thousand and more
_OTHER_MARK = {".": ",", ",": "."}
_GROUPING = " \u00a0\u202f\u2009'’"


class AmbiguousMark(InputError):
    """Numbers whose size depends on a setting that is not given."""


def _spelling(decimal: str) -> str:
    """The pattern of a number with this decimal mark, and perhaps thousands in groups."""
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}{_GROUPING}]\d{{3}})+"
    return rf"^[-+]?({grouped}|\d*)([{decimal}]\d*)?([eE][-+]?\d+)?$"


def is_number(text: pl.Series) -> pl.Series:
    text = text.str.replace("−", "-", literal=True)
    return text.str.contains(f"{_spelling('.')}|{_spelling(',')}") & text.str.contains(r"^[-+]?[.,]?\d")


def decimal_marks(columns: Iterable[pl.Series]) -> set[str]:
    """The marks that some cell shows to be decimal, by being a number under that mark only."""
    texts = [column for column in columns if column.dtype == pl.String]
    samples = [text.head(100) for text in texts] + texts  # the first rows usually tell
    return {mark for mark in ".," if any(_shows_decimal(sample, mark) for sample in samples)}


def _shows_decimal(text: pl.Series, mark: str) -> bool:
    text = text.filter(text.str.contains(mark, literal=True)).str.strip_chars()
    only = text.str.contains(_spelling(mark)) & ~text.str.contains(_spelling(_OTHER_MARK[mark]))
    return bool((only & text.str.contains(r"^[-+]?[.,]?\d")).any())


def has_marks_in_doubt(column: pl.Series) -> bool:
    return column.dtype == pl.String and bool(column.str.contains(r"\d[.,]\d{3}(\D|$)").any())


def read_numbers(
    name: str, column: pl.Series, reading: Reading, marks: set[str], usual: str | None, unit: str = ""
) -> Floats:
    """In the file's own units, with NaN for a missing value. `marks` are the table's `decimal_marks`."""
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        column = _parse(name, filled_text(name, column, reading.markers(name)), reading, marks, usual, unit)
    values = column.cast(pl.Float64).to_numpy()
    missing = np.isinf(values)
    for marker in reading.markers(name):
        if re.fullmatch(r"[-+]?\d+([.,]\d+)?", marker.strip()):
            number = float(marker.replace(",", "."))
            missing |= values == (np.float32(number) if column.dtype == pl.Float32 else number)
    return np.where(missing, np.nan, values) if missing.any() else values


def _parse(name: str, text: pl.Series, reading: Reading, marks: set[str], usual: str | None, unit: str) -> pl.Series:
    decimal = reading.decimal or (min(marks) if len(marks) == 1 else None)
    values = _parse_plain(text, decimal or ("." if usual and not marks else None))
    if values.null_count() == text.null_count():
        return values
    tidy = text.str.normalize("NFKC").str.replace("−", "-", literal=True).str.to_lowercase().replace(TRUTH)
    if unit and not reading.column(name).converts:
        tidy = tidy.str.replace(rf"(\d)\s*{pl.escape_regex(unit.lower())}$", "${1}")
    doubtful = tidy.str.contains(_EITHER_WAY)
    if usual and not marks:
        doubtful &= tidy.str.contains(",", literal=True)
    if decimal is None and doubtful.any():
        raise AmbiguousMark(
            f"{first_cell(name, text, doubtful)}, where the mark may set off decimals or thousands; "
            + setting('decimal = "." or decimal = ","')
        )
    values = _parse_with(tidy, decimal or ".")
    if decimal is None:
        values = values.fill_null(_parse_with(tidy, ","))
    if (unread := values.is_null() & text.is_not_null()).any():
        under = f" with the decimal mark {reading.decimal!r}" if reading.decimal else ""
        raise InputError(
            f"{first_cell(name, text, unread)}, which is not a number{under}; correct it or, if it means "
            f"no value, {column_setting(name, f'missing = [{text.filter(unread)[0][:40]!r}]')}"
        )
    return values


def _parse_plain(text: pl.Series, decimal: str | None) -> pl.Series:
    """Quickly, leaving null what has groups or words, or needs the decimal mark to be known."""
    if decimal != ".":
        hard = text.str.contains(".", literal=True) if decimal else text.str.contains(_EITHER_WAY)
        text = blank_where(text, hard).str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _parse_with(text: pl.Series, decimal: str) -> pl.Series:
    plain = text.str.replace_all(f"[{_OTHER_MARK[decimal]}{_GROUPING}]", "").str.replace(",", ".", literal=True)
    valid = text.str.contains(f"{_spelling(decimal)}|^[-+]?(inf|infinity|nan)$")
    return blank_where(plain, ~valid).cast(pl.Float64, strict=False)


def convert(name: str, values: Floats, reading: Reading) -> Floats:
    """Into the study's units."""
    how = reading.column(name)
    if not how.converts:
        return values
    with np.errstate(over="ignore", invalid="ignore"):
        values = values * how.factor + how.offset
        values[np.isinf(values)] = np.nan
    return pl.Series(values).round_sig_figs(14).to_numpy()  # so that 107.6 °F is 42 °C, not a hair above
