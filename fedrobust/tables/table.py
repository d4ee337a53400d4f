"""What every kind of source offers: a header, and columns on request."""

import re
import statistics
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import polars as pl

from fedrobust.public.errors import InputError
from fedrobust.public.settings import suggest
from fedrobust.tables.reading import column_setting

_NOT_PART_OF_A_NAME = re.compile(r"[\s_\ufeff\u200b]+")
_LETTER = re.compile(r"[^\W\d_]")
_SUMMARY_LABEL = re.compile(r"(grand total|totals?|sum|average|mean) ?:?", re.IGNORECASE)

Hints = Mapping[int, Literal["number", "label"]]  # by position


class Table(ABC):
    header: list[str]
    where_header_is = ""  # for a message about a missing column
    usual_decimal: str | None = "."  # how to read 1.234 where no other cell tells

    @abstractmethod
    def read(self, positions: Sequence[int], hints: Hints) -> list[pl.Series]:
        """The data rows of some columns. A hint lets text come parsed or coded, which is faster and smaller."""

    def read_all(self) -> list[pl.Series]:
        return self.read(range(len(self.header)), {})

    def find(self, name: str, header: str, taken: Collection[str]) -> int:
        """Where the study's column `name` is. A header in `taken` is another column's and matches no other name."""
        found = [at for at, cell in enumerate(self.header) if cell.strip() == header] or [
            at for at, cell in enumerate(self.header) if _bare(cell) == _bare(header) and cell.strip() not in taken
        ]
        if len(found) > 1:
            raise InputError(f"columns {found[0] + 1} and {found[1] + 1} are both named {header!r}; rename one")
        if not found:
            known = [cell[:40] for cell in self.header[:50] if cell.strip()]
            raise InputError(
                f"there is no column {header!r} ({suggest(header, known) if known else 'there are none'}); "
                f"if it has another name here, {column_setting(name, 'name = ' + repr('...'))}{self.where_header_is}"
            )
        return found[0]


def _bare(name: str) -> str:
    return _NOT_PART_OF_A_NAME.sub("", unicodedata.normalize("NFKC", name)).casefold()


def header_fit(cells: Sequence[str], wanted: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: the wanted names in it, then its cells that hold a word."""
    names = set(map(_bare, cells))
    return sum(_bare(name) in names for name in wanted), sum(bool(_LETTER.search(cell)) for cell in cells)


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The first row with the most wanted names, and if possible as wide as the table, which a title is not."""
    filled = [[at for at, cell in enumerate(row, 1) if cell.strip()] for row in rows]
    extents = [places[-1] for places in filled if places] or [0]
    width = statistics.median_high(extents[len(extents) // 2 :])
    best = (-1, False), 0
    for at, (row, places) in enumerate(zip(rows, filled, strict=True)):
        wide = 2 * len(places) >= width and max(places, default=0) >= width
        if places and (rank := (header_fit(row, wanted)[0] if wanted else 0, wide)) > best[0]:
            best = rank, at
            if rank == (len(wanted), True):
                break
    return best[1]


def is_blank() -> pl.Expr:
    """Of a frame of text: whether a row holds nothing."""
    return pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")


def is_summary(cells: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a last row is a line of totals. A row whose level is "total" looks like the row above it."""
    pairs = list(zip(cells, above, strict=False))
    label, replaced = next((pair for pair in pairs if pair[0]), ("", ""))
    unlike = any(map(str.isdigit, replaced)) or any(before and not cell for cell, before in pairs)
    return unlike and bool(_SUMMARY_LABEL.fullmatch(label.strip()))
