"""A sheet of an xlsx workbook as a table."""

import io
import logging
import re
import zipfile
from collections.abc import Collection, Sequence

import fastexcel
import polars as pl

from fedrobust.public.errors import InputError
from fedrobust.public.settings import suggest
from fedrobust.tables.limits import MAX_SHEET_CELLS, MAX_TITLE_ROWS, MAX_WORKBOOK_BYTES
from fedrobust.tables.reading import Reading, setting
from fedrobust.tables.table import Hints, Table, find_header, header_fit, is_blank, is_summary

log = logging.getLogger(__name__)


class WorkbookTable(Table):
    def __init__(self, content: bytes, wanted: Collection[str], reading: Reading) -> None:
        _check_size(content)
        try:
            book = fastexcel.read_excel(content)
            sheet, cells, at = _choose_sheet(book, wanted, reading)
            numbers = pl.DataFrame(book.load_sheet(sheet, header_row=None, dtypes="float"))
        except fastexcel.FastExcelError as error:
            raise InputError(f"the workbook cannot be read ({str(error).splitlines()[0]}); save it again") from None
        self.header = _texts(cells.row(at))
        self._cells = pl.DataFrame(map(_unrounded, cells, numbers)).slice(at + 1).filter(~is_blank())
        if self._cells.height > 1 and is_summary(_texts(self._cells.row(-1)), _texts(self._cells.row(-2))):
            log.warning("The last row holds totals and is not read as data")
            self._cells = self._cells.head(-1)

    def read(self, positions: Sequence[int], hints: Hints) -> list[pl.Series]:
        columns = {at: self._cells.to_series(at) for at in positions}
        for at in (at for at in hints if hints[at] == "number"):
            if (numbers := columns[at].cast(pl.Float64, strict=False)).null_count() == columns[at].null_count():
                columns[at] = numbers
        return list(columns.values())


def _check_size(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        if sum(member.file_size for member in book.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"the workbook unpacks to over the limit of {MAX_WORKBOOK_BYTES >> 20} MiB; save it as CSV"
            )
        for member in book.infolist():
            with book.open(member) as file:
                xml = file.read(member.file_size + 1)  # fails if the declared size is false
            last_row = re.match(rb'<row r="(\d{1,12})', xml[max(xml.rfind(b'<row r="'), 0) :][:32])
            # Columns past Z that hold a value, and not a format alone.
            far = set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', xml))
            width = max((sum((code - 64) * 26**at for at, code in enumerate(name[::-1])) for name in far), default=26)
            if last_row and int(last_row[1]) * width > MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet spans over the limit of {MAX_SHEET_CELLS:,} cells; delete stray cells, or save it as CSV"
                )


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
