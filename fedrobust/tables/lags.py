"""Earlier readings, by time and within person."""

import numpy as np
from numpy.typing import NDArray

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.columns import Column, span

_CHUNK_ROWS = 2**16

_Keys = NDArray[np.complex128]


class Timeline:
    """The rows that have a person and a time, in order. Complex numbers sort by person (real), then time."""

    def __init__(self, person: Ints, time: Floats, *, single_precision: bool = False, strict: bool = False) -> None:
        """If `strict`, one person's times have no bearing on how much rounding is forgiven in another's."""
        self._strict = strict
        self._precision = 1.2e-7 if single_precision else 2e-15
        self._size = len(time)
        known = np.flatnonzero((person >= 0) & ~np.isnan(time))
        keys = person[known] + 1j * time[known]
        order = np.argsort(keys, kind="stable")
        self._rows, self._keys = known[order], keys[order]

    @property
    def repeated_times(self) -> Floats:
        """The times at which one person has a second row."""
        return self._keys[1:][self._keys[1:] == self._keys[:-1]].imag

    @np.errstate(over="ignore")  # times too far apart to subtract are no match
    def lag(self, source: Floats, column: Column) -> Floats:
        """Each row's reading of `source` nearest to one lag before it (the earlier of two), or NaN."""
        lagged = np.full(self._size, np.nan)
        keys, readings = self._readings(source, column)
        if not len(keys):
            return lagged
        lag, within = span(column.lag or 0), span(column.within or 0)
        slack = self._slack(lag)
        for start in range(0, len(self._rows), _CHUNK_ROWS):
            part = slice(start, start + _CHUNK_ROWS)
            nearest, distance = _nearest(keys, self._keys[part], lag, slack[part])
            lagged[self._rows[part]] = np.where(distance <= within + slack[part], readings[nearest], np.nan)
        return lagged

    def _slack(self, lag: float) -> Floats:
        """How far times may differ by rounding alone, in memory or when they were written to a few decimals."""
        time = self._keys.imag
        rounding = self._precision * (np.abs(time) + lag)
        if self._strict or (time == np.floor(time)).all():
            return np.minimum(rounding, 0.25)
        steps = np.diff(time)
        steps = steps[(np.diff(self._keys.real) == 0) & (steps > rounding[1:])]
        return np.maximum(rounding, min(1e-5 * lag, 1e-2 * steps.min(initial=np.inf)))

    def _readings(self, source: Floats, column: Column) -> tuple[_Keys, Floats]:
        """One reading for each person and time: the mean of those in range, whatever the order of the rows."""
        values = source[self._rows]
        present = ~np.isnan(values)
        keys, values = (self._keys, values) if present.all() else (self._keys[present], values[present])
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        if len(starts) >= len(keys):
            return keys, values
        values = values[np.lexsort((values, np.repeat(starts, np.diff(starts, append=len(keys)))))]  # sums round alike
        low, high = column.ends
        usable = np.where((low <= values) & (values <= high), values, np.nan)
        least, most = np.fmin.reduceat(usable, starts), np.fmax.reduceat(usable, starts)
        counts = np.add.reduceat(~np.isnan(usable), starts, dtype=np.int64)
        means = np.clip(np.add.reduceat(np.nan_to_num(usable), starts) / np.maximum(counts, 1), least, most)
        if column.levels or column.cyclic:  # these have no mean
            means[least != most] = np.nan
        return keys[starts], np.where(counts > 0, means, values[starts])


def _nearest(readings: _Keys, rows: _Keys, lag: float, slack: Floats) -> tuple[Ints, Floats]:
    """For each row, the same person's past reading that is nearest to one lag before it, and how near it is."""
    targets = rows - 1j * lag
    after = np.searchsorted(readings, targets)
    either = np.clip([after - 1, after], 0, len(readings) - 1)
    found = readings[either]
    early, late = np.where(
        (found.real == rows.real) & (found.imag < rows.imag), np.abs(found.imag - targets.imag), np.inf
    )
    return np.where(early <= late + slack, *either), np.minimum(early, late)
