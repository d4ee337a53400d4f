"""Earlier readings, by time and within person."""

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.columns import Column, span


class Timeline:
    """The rows that have a person and a time, in order. Complex numbers sort by person (real), then time."""

    def __init__(self, person: Ints, time: Floats, *, single_precision: bool = False) -> None:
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

    def lag(self, source: Floats, column: Column) -> Floats:
        """Each row's reading of `source` nearest to one lag before it (the earlier of two), or NaN."""
        lagged = np.full(self._size, np.nan)
        keys, readings = self._readings(source, column)
        if not len(keys):
            return lagged
        lag, within = span(column.lag or 0), span(column.within or 0)
        slack = self._slack(lag)
        targets = self._keys - 1j * lag
        after = np.searchsorted(keys, targets)
        candidates = [np.maximum(after - 1, 0), np.minimum(after, len(keys) - 1)]
        early, late = (
            np.where(
                (keys.real[at] == targets.real) & (keys.imag[at] < self._keys.imag),
                np.abs(keys.imag[at] - targets.imag),
                np.inf,
            )
            for at in candidates
        )
        nearest = np.where(early <= late + slack, *candidates)
        lagged[self._rows] = np.where(np.minimum(early, late) <= within + slack, readings[nearest], np.nan)
        return lagged

    def _slack(self, lag: float) -> Floats:
        """How far times may differ by rounding alone, in memory or when they were written to a few decimals."""
        time = self._keys.imag
        rounding = self._precision * (np.abs(time) + lag)
        if (time == np.floor(time)).all():
            return np.minimum(rounding, 0.25)
        steps = np.diff(time)
        steps = steps[(np.diff(self._keys.real) == 0) & (steps > rounding[1:])]
        return np.maximum(rounding, min(1e-5 * lag, 1e-2 * steps.min(initial=np.inf)))

    def _readings(self, source: Floats, column: Column) -> tuple[np.ndarray, Floats]:
        """One reading for each person and time: the mean of those in range, whatever the order of the rows."""
        values = source[self._rows]
        present = ~np.isnan(values)
        keys, values = self._keys[present], values[present]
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
