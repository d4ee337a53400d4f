"""Tables out, as CSV that is safe to open in a spreadsheet."""

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import polars as pl

from fedrobust.public.arrays import Floats
from fedrobust.public.study import Study
from fedrobust.tables.cells import as_text
from fedrobust.tables.load import inputs_in_range
from fedrobust.tables.reading import Reading
from fedrobust.tables.sources import Source, describe, reporting
from fedrobust.tables.values import Values

log = logging.getLogger(__name__)

_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*[-+]([\d., ]*\d[.,]?([eE][-+]?\d+)?|-*|(?i:inf))\s*$"  # a signed number, or dashes for no value


def write_predictions(
    source: Source,
    study: Study,
    predict: Callable[[Floats], Mapping[str, Floats]],
    stream: BinaryIO,
    *,
    reading: Reading | None = None,
) -> None:
    """The source's rows with their cells as typed, and then the columns that `predict` gives for their inputs."""
    with reporting(describe(source)):
        values = Values(study, source, reading, fitting=False)
        inputs, header = inputs_in_range(study, values), list(values.table.header)
        columns = [_writable(name, cells) for name, cells in zip(header, values.table.read_all(), strict=True)]
    results = predict(inputs)
    for at, name in enumerate(header):
        if name.strip() in results:
            while header[at].strip() in results or header.count(header[at]) > 1:
                header[at] = f"input_{header[at].strip()}"
            log.warning("The file's own column %r is written as %r", name, header[at])
    _write([*header, *results], [*columns, *(pl.Series(line).fill_nan(None) for line in results.values())], stream)


def write_csv(frame: pl.DataFrame, path_or_stream: str | PathLike[str] | BinaryIO) -> None:
    """NaN is written as an empty cell."""
    if isinstance(path_or_stream, str | PathLike):
        with Path(path_or_stream).open("wb") as file:
            write_csv(frame, file)
    else:
        _write(frame.columns, frame.fill_nan(None).get_columns(), path_or_stream)


def _writable(name: str, cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    return cells if cells.dtype.is_numeric() or cells.dtype.is_temporal() else as_text(name, cells)


def _write(header: Sequence[str], columns: Sequence[pl.Series], stream: BinaryIO) -> None:
    """The header goes out as a row, because a file's own may repeat a name."""
    names = _defused(pl.Series(header, dtype=pl.String).replace("", None))
    body = pl.DataFrame({str(at): _defused(column) for at, column in enumerate(columns)})
    for frame in (names.to_frame().transpose(), *body.iter_slices(100_000)):
        stream.write(frame.write_csv(include_header=False).encode())


def _defused(column: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show a formula, not run it."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    formula = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(formula, text) if formula.any() else text
