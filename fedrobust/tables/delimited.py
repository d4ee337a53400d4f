"""CSV and TSV text as a table."""

import contextlib
import csv
import io
import itertools
import logging
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from fedrobust.public.arrays import Flags, Ints
from fedrobust.public.errors import InputError
from fedrobust.tables.limits import MAX_COLUMNS, MAX_HEAD_BYTES, MAX_ROWS, MAX_TITLE_ROWS
from fedrobust.tables.reading import Reading, setting
from fedrobust.tables.table import Table, find_header, header_fit, is_blank, is_summary

log = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
_PLAIN_NUMBER = re.compile(r"\s*([-+]?\d*\.?\d*([eE][-+]?\d+)?|NA|NaN)")
_CHUNK_BYTES = 2**18
_QUOTE = ord('"')
_QUOTING_FIX = 'put a cell that holds the separator or a quote mark in quotes, with each " inside it doubled'
NOT_UTF8 = "the file is not UTF-8 text; save it as UTF-8, or " + setting('encoding = "cp1252" (or "utf-16", ...)')


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    lines: int  # up to the end of the header
    first_row: list[str]


class DelimitedTable(Table):
    def __init__(self, content: bytes | Path, wanted: Collection[str], reading: Reading) -> None:
        self._content = content
        with self._open() as file:
            head = file.read(MAX_HEAD_BYTES)
        self._line_end = b"\n" if b"\n" in head or b"\r" not in head else b"\r"
        lines = head.split(self._line_end, 2 * MAX_TITLE_ROWS)
        if len(lines) > 2 * MAX_TITLE_ROWS or len(head) == MAX_HEAD_BYTES:
            lines.pop()  # not one whole line
        self._layout = _find_layout(_decode(lines), wanted)
        self._start = sum(len(line) + 1 for line in lines[: self._layout.lines])
        self.header = self._layout.header
        self.usual_decimal = None if self._layout.separator == ";" else "."
        self._decimal_point = (reading.decimal or self.usual_decimal) == "."
        if len(self.header) > MAX_COLUMNS:
            raise InputError(f"the file is over the limit of {MAX_COLUMNS:,} columns")

    def read(self, positions: Sequence[int], numeric: Collection[int] = ()) -> list[pl.Series]:
        if not len(self._lone_cells):
            return [pl.Series(dtype=pl.String) for _ in positions]
        first_row = dict(enumerate(self._layout.first_row))
        plain = [at for at in numeric if self._decimal_point and _PLAIN_NUMBER.fullmatch(first_row.get(at, ""))]
        frame = None
        if plain:
            with contextlib.suppress(pl.exceptions.ComputeError):  # as text, the odd cell can be understood or named
                frame = self._scan(plain).select(pl.nth(list(positions))).collect()
        if frame is None:
            frame = self._collect(self._scan().select(pl.nth(list(positions))))
        if frame.height != len(self._lone_cells):
            raise InputError(f"the file's quote marks do not pair up; {_QUOTING_FIX}")
        return self._without_blank_rows(frame).get_columns()

    def _without_blank_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        lone = self._lone_cells if len(self.header) > 1 else np.zeros(1, bool)
        if not lone.any() and not (len(self.header) > 1 and _has_empty_row(frame)):
            return frame
        blank = self._collect(self._scan().select(is_blank())).to_series()
        if (stray := np.flatnonzero(lone & ~blank.to_numpy())).size:
            raise self._ragged(int(stray[0]), 1)
        return frame.filter(~blank)

    @cached_property
    def _lone_cells(self) -> Flags:
        """For each row, whether it has no separator. Polars would let a row of the wrong width shift its cells."""
        with self._open() as file:
            file.seek(self._start)
            widths = _row_widths(file, ord(self._layout.separator), ord(self._line_end))
        if len(self.header) == 1 and (widths == 1).all():
            return widths == 1
        lone = widths == 1
        count = 0 if lone.all() else len(lone) - int(np.argmin(lone[::-1]))  # notes may follow the table
        if last_line := self._last_line():
            if not count:
                raise self._ragged(0, 1)
            if count < len(lone) or is_summary(last_line):
                count -= count == len(lone)
                log.warning("The text below the table is not read as data: %.40r", last_line[0])
        widths, lone = widths[:count], lone[:count]
        named = max(at for at, name in enumerate(self.header, 1) if name.strip())
        usual = widths[np.argmin(lone)] if count else 0
        if usual != len(self.header) and not named <= usual <= len(self.header) + self._ends_in_separator(widths):
            usual = len(self.header)
        if (wrong := np.flatnonzero((widths != usual) & ~lone)).size:
            raise self._ragged(int(wrong[0]), int(widths[wrong[0]]))
        return lone

    def _ends_in_separator(self, widths: Ints) -> bool:
        """Whether the cell after the last column is empty on every row."""
        beyond = self._scan(extra=1, rows=len(widths)).select(pl.last().str.strip_chars().fill_null("").eq("").all())
        return bool(self._collect(beyond).item())

    def _last_line(self) -> list[str]:
        with self._open() as file:
            file.seek(max(file.seek(0, io.SEEK_END) - 2**12, self._start))
            lines = file.read().rstrip().decode(errors="replace").splitlines()
        return [cell.strip('"') for cell in lines[-1].split(self._layout.separator)] if lines else []

    def _ragged(self, row: int, width: int) -> InputError:
        line = self._layout.lines + row + 1
        return InputError(f"row {line} has {width} cells but the header has {len(self.header)}; {_QUOTING_FIX}")

    def _open(self) -> BinaryIO:
        return io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content.open("rb")

    def _scan(self, numeric: Collection[int] = (), extra: int = 0, rows: int | None = None) -> pl.LazyFrame:
        return pl.scan_csv(
            self._content,
            has_header=False,
            skip_lines=self._layout.lines,
            n_rows=len(self._lone_cells) if rows is None else rows,
            separator=self._layout.separator,
            eol_char=self._line_end.decode(),
            schema={str(at): pl.Float64 if at in numeric else pl.String for at in range(len(self.header) + extra)},
            null_values={str(at): "NA" for at in numeric} or None,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            glob=False,
            credential_provider=None,
        )

    @staticmethod
    def _collect(query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except pl.exceptions.ComputeError as error:
            malformed = f"the file's quote marks do not pair up; {_QUOTING_FIX}"
            raise InputError(NOT_UTF8 if "utf" in str(error).lower() else malformed) from None


def _has_empty_row(frame: pl.DataFrame) -> bool:
    numbers = [column for column in frame.get_columns() if column.dtype != pl.String]
    if not all(column.has_nulls() for column in numbers):
        return False
    if numbers:
        frame = frame.filter(pl.col(column.name).is_null() for column in numbers)
    return bool(frame.cast(pl.String).select(is_blank().any()).item())


def _decode(lines: list[bytes]) -> list[str]:
    if any(b"\0" in line for line in lines[:1]):
        raise InputError(NOT_UTF8)
    try:
        return [line.decode().removeprefix("\ufeff").replace("\r", "") + "\n" for line in lines]
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None


def _find_layout(lines: list[str], wanted: Collection[str]) -> _Layout:
    """The separator and header row that show the most wanted names."""
    text = "".join(lines)
    layouts = []
    for separator in [mark for mark in _SEPARATORS if mark in text] or ",":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = [], []
        with contextlib.suppress(csv.Error):  # a cell longer than the module's limit ends the search
            for row in itertools.islice(reader, MAX_TITLE_ROWS + 1):
                rows.append(row)
                ends.append(reader.line_num)
        if any(cell.strip() for row in rows for cell in row):
            at = find_header(rows, wanted)
            layouts.append(_Layout(separator, rows[at], ends[at], next(iter(rows[at + 1 :]), [])))
    if not layouts:
        raise InputError(f"there is no header in the first {MAX_TITLE_ROWS} rows or {MAX_HEAD_BYTES >> 20} MiB")
    return max(layouts, key=lambda layout: header_fit(layout.header, wanted))


def _row_widths(file: BinaryIO, separator: int, line_end: int) -> Ints:
    """The number of cells in each row. Separators and line ends between quotes do not count."""
    widths, rows, carried, quoted, last = [np.empty(0, np.int32)], 0, 0, False, line_end
    while chunk := file.read(_CHUNK_BYTES) or (b"" if last == line_end else bytes([line_end])):
        codes, last = np.frombuffer(chunk, np.uint8), chunk[-1]
        marks = (codes == separator) | (codes == line_end)
        if quoted or _QUOTE in chunk:
            inside = np.logical_xor.accumulate(codes == _QUOTE) ^ quoted
            marks &= ~inside
            quoted = bool(inside[-1])
        kinds = codes.compress(marks)
        ends = np.flatnonzero(kinds == line_end)
        widths.append(np.diff(ends, prepend=-1 - carried).astype(np.int32))
        carried = len(kinds) - 1 - int(ends[-1]) if len(ends) else carried + len(kinds)
        if (rows := rows + len(ends)) > MAX_ROWS:
            raise InputError(f"the file is over the limit of {MAX_ROWS:,} rows")
    if quoted:
        raise InputError(f"a quote mark in data row {rows + 1} is never closed; {_QUOTING_FIX}")
    return np.concatenate(widths)
