"""Products with the matrix Φ of all rows' features, which a large site never holds."""

from typing import Protocol

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.basis import Basis
from fedrobust.public.threads import map_chunks

_WHOLE = np.zeros(1, dtype=np.intp)


class Design(Protocol):
    def gram(self) -> Floats:
        """Σ φφᵀ"""

    def times(self, coefficients: Floats) -> Floats:
        """Each row's φᵀβ."""

    def sums(self, values: Floats, starts: Ints | None = None) -> Floats:
        """Σ value · φ: over all rows, or in a column for each run of rows that begins at one of `starts`."""

    def part(self, rows: slice) -> "Design": ...


class Held:
    """Few enough rows for their features to be kept."""

    def __init__(self, features: Floats) -> None:
        self.features = features

    def gram(self) -> Floats:
        return self.features @ self.features.T

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.features

    def sums(self, values: Floats, starts: Ints | None = None) -> Floats:
        return self.features @ values if starts is None else np.add.reduceat(self.features * values, starts, axis=1)

    def part(self, rows: slice) -> "Held":
        return Held(self.features[:, rows])


class Streamed:
    """Features made afresh for each chunk of rows."""

    def __init__(self, basis: Basis, unit: Floats) -> None:
        self.basis, self.unit = basis, unit
        self.rows = unit.shape[1]
        self.chunk = basis.chunk

    def _held(self, chunk: slice) -> Held:
        return Held(self.basis(self.unit[:, chunk]))

    def gram(self) -> Floats:
        return np.asarray(sum(map_chunks(lambda chunk: self._held(chunk).gram(), self.rows, self.chunk)))

    def times(self, coefficients: Floats) -> Floats:
        return np.concatenate(list(map_chunks(lambda c: self._held(c).times(coefficients), self.rows, self.chunk)))

    def sums(self, values: Floats, starts: Ints | None = None) -> Floats:
        runs = _WHOLE if starts is None else starts

        def work(chunk: slice) -> tuple[slice, Floats]:
            touched = slice(runs.searchsorted(chunk.start, "right") - 1, runs.searchsorted(chunk.stop))
            return touched, self._held(chunk).sums(values[chunk], np.maximum(runs[touched] - chunk.start, 0))

        total = np.zeros((self.basis.size, len(runs)))
        for touched, part in map_chunks(work, self.rows, self.chunk):
            total[:, touched] += part
        return total[:, 0] if starts is None else total

    def part(self, rows: slice) -> "Streamed":
        return Streamed(self.basis, self.unit[:, rows])
