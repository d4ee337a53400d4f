"""What every kind of source offers: a header, and columns on request."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import polars as pl

from fedrobust.public.errors import InputError
from fedrobust.public.settings import suggest
from fedrobust.tables.reading import column_setting

_NOT_PART_OF_A_NAME = re.compile(r"[\s_\ufeff\u200b]+")
_SUMMARY_LABEL = re.compile(r"\s*(grand total|totals?|sum|average|mean)\s*:?\s*", re.IGNORECASE)


class Table(ABC):
    header: list[str]
    usual_decimal: str | None = "."  # how to read 1.234 where no other cell tells

    @abstractmethod
    def read(self, positions: Sequence[int], numeric: Collection[int] = ()) -> list[pl.Series]:
        """The data rows of some columns. Those in `numeric` may come parsed, if all their cells are plain numbers."""

    def read_all(self) -> list[pl.Series]:
        return self.read(range(len(self.header)))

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
                f"if it has another name here, {column_setting(name, 'name = ' + repr('...'))}"
            )
        return found[0]


def _bare(name: str) -> str:
    return _NOT_PART_OF_A_NAME.sub("", unicodedata.normalize("NFKC", name)).casefold()


def header_fit(cells: Sequence[str], wanted: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: the wanted names in it, then its filled cells."""
    names = {_bare(cell) for cell in cells}
    return sum(_bare(name) in names for name in wanted), sum(bool(cell.strip()) for cell in cells)


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The first row with the most wanted names or, with none of them anywhere, the first that is about full."""
    fits = [header_fit(row, wanted) for row in rows]
    names, filled = max(fits)
    if names:
        return next(at for at, fit in enumerate(fits) if fit[0] == names and 2 * fit[1] > filled)
    return next(at for at, fit in enumerate(fits) if fit[1] >= max(0.7 * filled, min(filled, 2)))


def is_blank() -> pl.Expr:
    """Of a frame of text: whether a row holds nothing."""
    return pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")


def is_summary(cells: Sequence[str | None]) -> bool:
    """Whether a last row is a spreadsheet's line of totals."""
    return bool(_SUMMARY_LABEL.fullmatch(next((cell for cell in cells if cell), "")))
