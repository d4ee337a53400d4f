"""Cells into levels, people and sites."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.errors import InputError
from fedrobust.public.limits import MAX_SITES
from fedrobust.tables.cells import MISSING, as_text, blank_where, filled_text, first_cell, fold
from fedrobust.tables.numbers import TRUTH
from fedrobust.tables.reading import Reading, column_setting

_ROUNDED_ID = r"^\d(\.\d+)?[eE]\+0*(1[1-9]|[2-9]\d)$"  # how a spreadsheet saves a long number


def _distinct(name: str, column: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct cells as text, and each row's place among them. An empty cell's place is past the end."""
    if column.dtype not in (pl.Categorical, pl.Enum):
        column = as_text(name, column).cast(pl.Categorical(pl.Categories.random()))
    cells = column.unique().drop_nulls()
    codes = cells.to_physical().to_numpy()
    empty = int(codes.max(initial=0)) + 1
    places = np.full(empty + 1, len(cells), np.int32)
    places[codes] = np.arange(len(cells))
    return cells.cast(pl.String), places[column.to_physical().cast(pl.UInt32).fill_null(empty).to_numpy()]


def _whole_numbers(name: str, column: pl.Series) -> pl.Series:
    """Floats that are all whole, as integers."""
    if not column.dtype.is_float():
        return column
    column = column.fill_nan(None)
    if (lossy := column.abs() >= (2**53 if column.dtype == pl.Float64 else 2**24)).any():
        raise InputError(f"{first_cell(name, column, lossy)}, too long for a float to keep ids apart; store it as text")
    return column.cast(pl.Int64) if (column == column.floor()).all() else column


def _without_zero_decimals(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^(-?\d+)[.,]0{1,2}$", "${1}")


def read_people(name: str, column: pl.Series, reading: Reading) -> Ints:
    """Each row's rank among the ids, in numeric order where they are numbers, and −1 for no id."""
    cells, places = _distinct(name, _whole_numbers(name, column))
    ids = _without_zero_decimals(filled_text(name, cells, reading.markers(name)))
    if (rounded := ids.str.contains(_ROUNDED_ID)).any():
        raise InputError(
            f"column {name!r} has {ids.filter(rounded)[0]!r}, an id that has lost its last digits; "
            "export the file again with this column as text"
        )
    order = pl.DataFrame({"number": ids.cast(pl.Float64, strict=False), "id": ids}).drop_nulls("id").unique("id")
    ranks = ids.cast(pl.Enum(order.sort("number", "id")["id"])).to_physical().cast(pl.Int32).fill_null(-1)
    return np.append(ranks.to_numpy(), np.int32(-1))[places]


def read_sites(name: str, column: pl.Series, reading: Reading) -> tuple[list[str], Ints]:
    """The sites' names, sorted, and each row's place among them, or −1. "NA" can name a site."""
    cells, places = _distinct(name, _whole_numbers(name, column))
    cells = _without_zero_decimals(cells.str.strip_chars().str.normalize("NFC"))
    cells = blank_where(cells, cells.str.to_lowercase().is_in(["", *map(fold, reading.markers(name))]))
    names = cells.drop_nulls().unique().sort()
    if len(names) > MAX_SITES:
        raise InputError(f"column {name!r} names {len(names):,} sites, over the limit of {MAX_SITES:,}")
    ranks = cells.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(-1)
    return names.to_list(), np.append(ranks.to_numpy(), np.int32(-1))[places]


def spelling(text: str) -> str:
    """Two labels with the same spelling are one level."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _number(text: str) -> float | None:
    try:
        return float(TRUTH.get(text, text).replace(",", "."))
    except ValueError:
        return None


def _match(cell: str, labels: Sequence[str]) -> int | None:
    """The label with this spelling, else the only one with this value, as 1 for 1.0 and True."""
    if cell in labels:
        return labels.index(cell)
    numbers = [_number(label) for label in labels]
    if any(word in TRUTH for word in (cell, *labels)) and not set(numbers) <= {0, 1, None}:
        return None  # among 1 and 2, "yes" need not be 1
    number = _number(cell)
    return numbers.index(number) if number is not None and numbers.count(number) == 1 else None


def read_levels(name: str, column: pl.Series, levels: Sequence[str], reading: Reading) -> Floats:
    """Each row's position in `levels`, with NaN for a missing value."""
    known = [spelling(level) for level in levels]
    own = {spelling(cell): spelling(level) for cell, level in reading.column(name).levels.items()}
    markers = [spelling(marker) for marker in reading.markers(name)]
    cells, places = _distinct(name, column)
    positions = np.full(len(cells) + 1, np.nan)
    for text, place in sorted(zip(cells, range(len(cells)), strict=True)):
        cell = spelling(text)
        if _match(cell, markers) is not None:
            continue
        if (at := _match(cell, [*own])) is not None:
            cell = [*own.values()][at]
        if (position := _match(cell, known)) is not None:
            positions[place] = position
        elif cell not in MISSING:
            raise InputError(
                f"{first_cell(name, column, pl.Series(places == place))}, which is not one of its levels "
                f"({', '.join(levels)}); add it to the study, or "
                + column_setting(name, f"levels = {{ {text[:40]!r} = {levels[0]!r} }} or missing = [{text[:40]!r}]")
            )
    return positions[places]
