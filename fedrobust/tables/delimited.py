"""CSV and TSV text as a table. It is parsed block by block, so that the text is never all in memory."""

import io
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from fedrobust.public.arrays import Flags, Ints
from fedrobust.public.errors import InputError
from fedrobust.tables.limits import MAX_COLUMNS, MAX_ROW_BYTES, MAX_ROWS, MAX_TITLE_ROWS
from fedrobust.tables.reading import Reading
from fedrobust.tables.records import NOT_UTF8, QUOTING_FIX, find_layout, row_widths, whole_rows
from fedrobust.tables.table import Hints, Table, is_blank, is_summary

log = logging.getLogger(__name__)

_PLAIN_NUMBER = re.compile(r"\s*([-+]?\d*(\.\d*)?([eE][-+]?\d+)?|NA|NaN)")

_Types = dict[int, pl.DataType]


class _NotPlainNumbers(Exception):
    pass


class DelimitedTable(Table):
    where_header_is = f". The header must be within the first {MAX_TITLE_ROWS} rows"

    def __init__(self, content: bytes | Path, wanted: Collection[str], reading: Reading) -> None:
        self._content = content
        with self._open() as file:
            head = file.read(MAX_ROW_BYTES)
            if b"\r" in head and b"\n" not in head:  # as spreadsheets on a Mac end lines
                self._content = (head + file.read()).replace(b"\r", b"\n")
                head = self._content[:MAX_ROW_BYTES]
        self._layout = find_layout(head, wanted)
        self.header = self._layout.header
        if len(self.header) == 1 and reading.decimal == ",":
            self._layout = self._layout._replace(separator=";")
        self.usual_decimal = None if self._layout.separator == ";" else "."
        self._decimal_point = (reading.decimal or self.usual_decimal) == "."
        if len(self.header) > MAX_COLUMNS:
            raise InputError(f"the file is over the limit of {MAX_COLUMNS:,} columns")

    def read(self, positions: Sequence[int], hints: Hints) -> list[pl.Series]:
        first_row = dict(enumerate(self._layout.first_row))
        types: _Types = {}
        for at, hint in hints.items():
            if hint == "label":
                types[at] = pl.Categorical(pl.Categories.random())
            elif self._decimal_point and _PLAIN_NUMBER.fullmatch(first_row.get(at, "")):
                types[at] = pl.Float64()
        try:
            return self._read(positions, types)
        except _NotPlainNumbers:  # as text, the odd cell can be understood or named
            return self._read(positions, {})

    def _read(self, positions: Sequence[int], types: _Types) -> list[pl.Series]:
        most = sum(len(widths) for _, widths in self._blocks)
        numbers = {at: np.empty(most) for at in types if types[at] == pl.Float64}
        texts = {at: pl.Series(dtype=types.get(at, pl.String)) for at in positions if at not in numbers}
        count = 0
        for frame in self._frames(positions, types):
            for at, column in zip(positions, frame, strict=True):
                if at in numbers:
                    numbers[at][count : count + len(column)] = column.to_numpy()
                else:
                    texts[at].append(column)
            count += frame.height
        return [texts[at] if at in texts else pl.Series(numbers[at][:count]) for at in positions]

    def _frames(self, positions: Sequence[int], types: _Types) -> Iterator[pl.DataFrame]:
        rows_above = self._layout.lines
        with self._open(self._layout.start) as file:
            for size, widths in self._blocks:
                block = file.read(size)
                frame = self._parse(block, widths, positions, types)
                lone = self._lone(widths)
                suspect = lone.any() or (widths > len(self.header)).any() or _has_empty_row(frame)
                if suspect and len(self.header) > 1:
                    cells = self._parse(block, widths, range(len(self.header) + 1), {})
                    blank = cells.select(is_blank()).to_series().to_numpy()
                    overflows = ~cells.select(pl.last()).select(is_blank()).to_series().to_numpy()
                    self._refuse_ragged((lone & ~blank) | overflows, widths, rows_above)
                    frame = frame.filter(~blank)
                rows_above += len(widths)
                yield frame

    def _parse(self, block: bytes, widths: Ints, positions: Sequence[int], types: _Types) -> pl.DataFrame:
        query = pl.scan_csv(
            b"\n" + block,  # so that Polars takes no row for the start of compressed data
            has_header=False,
            skip_lines=1,
            separator=self._layout.separator,
            schema={str(at): types.get(at, pl.String) for at in range(len(self.header) + 1)},
            null_values={str(at): "NA" for at in types if types[at] == pl.Float64} or None,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )
        misquoted = f"a cell has text beside its quote marks; {QUOTING_FIX}"
        try:
            frame = query.select(map(str, positions)).collect()
        except pl.exceptions.ComputeError as error:
            if types:
                raise _NotPlainNumbers from None
            raise InputError(NOT_UTF8 if "invalid utf" in str(error).lower() else misquoted) from None
        if frame.height < len(widths):
            raise InputError(misquoted)
        return frame.head(len(widths))

    @cached_property
    def _blocks(self) -> list[tuple[int, Ints]]:
        """Each block's bytes and the widths of its rows. Polars would let a row of the wrong width shift its cells."""
        found, rows, tail = [], self._layout.lines, b""
        with self._open(self._layout.start) as file:
            for block in whole_rows(file):
                found.append((len(block), row_widths(block, self._layout.separator, rows)))
                rows, tail = rows + len(found[-1][1]), block[-(2**14) :]
                if rows > MAX_ROWS:
                    raise InputError(f"the file is over the limit of {MAX_ROWS:,} rows")
        if not found:
            return []
        found[-1] = found[-1][0], self._without_footer(found[-1][1], tail)
        # Either the header or every row may end in a separator.
        named = max(at for at, name in enumerate(self.header, 1) if name.strip())
        first = found[0][1][~self._lone(found[0][1])]
        usual = first[0] if len(first) and named <= first[0] <= len(self.header) + 1 else len(self.header)
        rows = self._layout.lines
        for _, widths in found:
            if usual != len(self.header) and (widths == len(self.header)).any():
                usual = len(self.header)
            self._refuse_ragged((widths != usual) & ~self._lone(widths), widths, rows)
            rows += len(widths)
        return found

    def _without_footer(self, widths: Ints, tail: bytes) -> Ints:
        """Leaves out the notes and the line of totals that may follow a table."""
        lines = tail.decode(errors="replace").removesuffix("\n").split("\n")[1 - (len(tail) < 2**14) :]
        rows = [[cell.strip('" \t\r') for cell in line.split(self._layout.separator)] for line in lines]
        count = len(widths)
        while count and rows and lines[len(rows) - 1].count('"') % 2 == 0:  # odd in a cell of several lines
            cells = rows.pop()
            if any(cells):
                is_note = widths[count - 1] == 1 and (widths[:count] > 1).any()
                if not (is_note or is_summary(cells, next(filter(any, reversed(rows)), []))):
                    break
                log.warning("The line that starts %.40r, below the table, is not read as data", cells[0])
            elif len(self.header) == 1 and '"' in lines[len(rows)]:  # an empty cell, not an empty line
                break
            count -= 1
        return widths[:count]

    def _lone(self, widths: Ints) -> Flags:
        """The rows with no separator, which must be blank."""
        return (widths == 1) & (len(self.header) > 1)

    def _refuse_ragged(self, ragged: Flags, widths: Ints, rows_above: int) -> None:
        if ragged.any():
            at = int(np.argmax(ragged))
            raise InputError(
                f"row {rows_above + at + 1} has {widths[at]} cells but the header has {len(self.header)}; "
                f"give every row as many, and {QUOTING_FIX}"
            )

    def _open(self, start: int = 0) -> BinaryIO:
        file = io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content.open("rb")
        file.seek(start)
        return file


def _has_empty_row(frame: pl.DataFrame) -> bool:
    """Whether some row has none of the cells that were read, and so may be blank."""
    numbers = [column for column in frame.get_columns() if column.dtype == pl.Float64]
    if not all(column.has_nulls() for column in numbers):
        return False
    if numbers:
        frame = frame.filter(pl.col(column.name).is_null() for column in numbers)
    return bool(frame.cast(pl.String).select(is_blank().any()).item())
