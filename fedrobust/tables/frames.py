"""Data frames and Parquet files as tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fedrobust.public.errors import InputError
from fedrobust.tables.limits import MAX_ROWS
from fedrobust.tables.table import Hints, Table


class PolarsTable(Table):
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame
        self.header = frame.collect_schema().names()

    def read(self, positions: Sequence[int], hints: Hints) -> list[pl.Series]:
        if isinstance(self._frame, pl.DataFrame):
            return [self._frame.to_series(at) for at in positions]
        if self._frame.select(pl.len()).collect().item() > MAX_ROWS:
            raise InputError(f"the table is over the limit of {MAX_ROWS:,} rows")
        return self._frame.select(pl.nth(list(positions))).collect().get_columns()


class PandasTable(Table):
    """Goes through numpy, because Polars' own conversion needs pyarrow."""

    def __init__(self, frame: Any) -> None:
        index = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self._frame = frame.reset_index(index) if index else frame
        self.header = [str(name) for name in self._frame.columns]

    def read(self, positions: Sequence[int], hints: Hints) -> list[pl.Series]:
        return [_from_pandas(self._frame.iloc[:, at]) for at in positions]


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        return _from_pandas(dtype.categories.to_series()).gather(codes)
    if dtype.kind == "M":
        series = pl.Series(column.to_numpy(dtype="datetime64[us]"))
        return series.dt.replace_time_zone("UTC") if column.dt.tz else series
    if dtype.kind == "m":
        return pl.Series(column.to_numpy(dtype="timedelta64[us]"))
    if dtype.kind in "biuf" and isinstance(dtype, np.dtype):
        return pl.Series(column.to_numpy(dtype=dtype.newbyteorder("=")), nan_to_null=True)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        series = pl.Series(column.to_numpy(dtype=dtype.numpy_dtype, na_value=0))
    else:
        series = pl.Series(column.astype(object).astype(str).fillna("").tolist(), dtype=pl.String)
    return series.scatter(np.flatnonzero(column.isna().to_numpy()), None)
