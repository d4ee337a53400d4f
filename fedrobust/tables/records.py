"""The rows of delimited text, found without parsing their cells."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np

from fedrobust.public.arrays import Ints
from fedrobust.public.errors import InputError
from fedrobust.tables.limits import MAX_ROW_BYTES, MAX_TITLE_ROWS
from fedrobust.tables.reading import setting
from fedrobust.tables.table import find_header, header_fit

BLOCK_BYTES = 2**22
QUOTING_FIX = 'put each cell that holds the separator or a " in quotes, and double every " inside it'
NOT_UTF8 = "the file is not UTF-8 text; save it as UTF-8, or " + setting('encoding = "cp1252" (or "utf-16", ...)')


class Layout(NamedTuple):
    separator: str
    header: list[str]
    lines: int  # up to the end of the header
    start: int  # the same in bytes
    first_row: list[str]


def find_layout(head: bytes, wanted: Collection[str]) -> Layout:
    """The separator and the header row that show the most wanted names."""
    raw = head.split(b"\n", MAX_TITLE_ROWS + 2)
    if len(raw) > MAX_TITLE_ROWS + 2 or len(head) == MAX_ROW_BYTES:
        raw.pop()  # not one whole line
    if raw and b"\0" in raw[0]:
        raise InputError(NOT_UTF8)
    try:
        lines = [line.decode("utf-8-sig").replace("\r", "") + "\n" for line in raw]
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    layouts = []
    for separator in [mark for mark in ",;\t|" if mark.encode() in head] or ",":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, ends = [], []
        with suppress(csv.Error):  # a cell longer than the module's limit ends the search
            for row in itertools.islice(reader, MAX_TITLE_ROWS + 1):
                rows.append(row)
                ends.append(reader.line_num)
        if any(cell.strip() for row in rows for cell in row):
            at = find_header(rows, wanted)
            start = sum(len(line) + 1 for line in raw[: ends[at]])
            layouts.append(Layout(separator, rows[at], ends[at], start, next(iter(rows[at + 1 :]), [])))
    if not layouts:
        raise InputError(f"there is no header in the file's first {MAX_TITLE_ROWS} rows or {MAX_ROW_BYTES >> 20} MiB")
    return max(layouts, key=lambda layout: header_fit(layout.header, wanted))


def whole_rows(file: BinaryIO) -> Iterator[bytes]:
    """The rest of a file in blocks that end with a row, which a line break between quotes does not end."""
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    file.seek(start)
    while block := file.read(BLOCK_BYTES if end - file.tell() > 2 * BLOCK_BYTES else -1):  # a footer stays in one piece
        pieces, quotes, room = [block], block.count(b'"') if b'"' in block else 0, MAX_ROW_BYTES
        while (quotes % 2 or not pieces[-1].endswith(b"\n")) and (line := file.readline(room)):
            pieces.append(line)
            quotes, room = quotes + line.count(b'"'), room - len(line)
        if not (room or quotes % 2):
            raise InputError(f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB; is it the right file?")
        yield b"".join(pieces)


def row_widths(block: bytes, separator: str, rows_above: int) -> Ints:
    """The number of cells in each row of a block."""
    codes = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    marks = (codes == ord(separator)) | (codes == ord("\n"))
    if b'"' in block:
        quotes = np.flatnonzero(codes == ord('"'))
        stretches = np.diff(quotes, prepend=0, append=len(codes))
        hidden = marks & np.repeat(np.arange(len(stretches)) % 2 == 1, stretches)
        marks ^= hidden
        # Only a quote mark that starts a cell may hide anything; the one in 5'11" may not.
        openings = quotes[np.searchsorted(quotes, np.flatnonzero(hidden)) - 1]
        stray = openings[~np.isin(codes[openings - 1], list(f'{separator}\n"'.encode()))]
        if len(stray) or len(quotes) % 2:
            row = rows_above + 1 + np.count_nonzero((marks & (codes == ord("\n")))[: stray.min(initial=quotes[-1])])
            raise InputError(f"row {row} has a stray quote mark; {QUOTING_FIX}")
    return np.diff(np.flatnonzero(codes.compress(marks) == ord("\n")), prepend=-1).astype(np.int32)
