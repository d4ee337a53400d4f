"""A sheet of an xlsx workbook as a table."""

import logging
from collections.abc import Collection, Sequence

import fastexcel
import polars as pl

from fedrobust.public.errors import InputError
from fedrobust.public.settings import suggest
from fedrobust.tables.limits import MAX_TITLE_ROWS
from fedrobust.tables.reading import Reading, setting
from fedrobust.tables.table import Table, find_header, header_fit, is_blank, is_summary

log = logging.getLogger(__name__)


class WorkbookTable(Table):
    def __init__(self, content: bytes, wanted: Collection[str], reading: Reading) -> None:
        try:
            book = fastexcel.read_excel(content)
            sheet, cells, at = _choose_sheet(book, wanted, reading)
            numbers = pl.DataFrame(book.load_sheet(sheet, header_row=None, dtypes="float"))
        except fastexcel.FastExcelError as error:
            raise InputError(f"the workbook cannot be read ({str(error).splitlines()[0]}); save it again") from None
        self.header = _texts(cells.row(at))
        self._cells = pl.DataFrame(map(_unrounded, cells, numbers)).slice(at + 1).filter(~is_blank())
        if self._cells.height and is_summary(self._cells.row(-1)):
            log.warning("The last row holds totals and is not read as data")
            self._cells = self._cells.head(-1)

    def read(self, positions: Sequence[int], numeric: Collection[int] = ()) -> list[pl.Series]:
        columns = {at: self._cells.to_series(at) for at in positions}
        for at in numeric:
            if (numbers := columns[at].cast(pl.Float64, strict=False)).null_count() == columns[at].null_count():
                columns[at] = numbers
        return list(columns.values())


def _choose_sheet(
    book: fastexcel.ExcelReader, wanted: Collection[str], reading: Reading
) -> tuple[str, pl.DataFrame, int]:
    """The one sheet with the most wanted names: its name, its cells as text, and the row of its header."""
    if reading.sheet is not None and reading.sheet not in book.sheet_names:
        raise InputError(f"sheet: the workbook has no {reading.sheet!r}; {suggest(reading.sheet, book.sheet_names)}")
    found: dict[int, list[tuple[str, pl.DataFrame, int]]] = {}
    for name in [reading.sheet] if reading.sheet else book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.height and sheet.width:
            cells = pl.DataFrame(sheet)
            rows = [_texts(row) for row in cells.head(MAX_TITLE_ROWS + 1).rows()]
            at = find_header(rows, wanted)
            found.setdefault(header_fit(rows[at], wanted)[0], []).append((name, cells, at))
    if not found:
        raise InputError("the workbook is empty")
    best = found[max(found)]
    if len(best) > 1 and (max(found) or not wanted):
        names = ", ".join(repr(name) for name, _, _ in best)
        raise InputError(f"the data could be on any of the sheets {names}; {setting(f'sheet = {best[0][0]!r}')}")
    return best[0]


def _texts(row: Sequence[str | None]) -> list[str]:
    return [cell or "" for cell in row]


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals when it gives it as text."""
    rounded = text.cast(pl.Float64, strict=False) != numbers
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text).alias(text.name)
