"""Products with the matrix Φ of all rows' features, which a large site never holds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from fedrobust.public import products
from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.basis import Basis
from fedrobust.public.threads import fill_chunks, map_chunks

_FEW_RUNS = 8
_WORTH_COUNTING = 30_000  # rows; for fewer, clearing the lattices costs more than forming the features


class Design(Protocol):
    def gram(self) -> Floats:
        """Σ φφᵀ"""

    def times(self, coefficients: Floats) -> Floats:
        """Each row's φᵀβ."""

    def sums(self, values: Floats, starts: Ints) -> Floats:
        """Σ value · φ, in a column for each run of rows that begins at one of `starts`."""

    def part(self, rows: slice) -> "Design": ...


class Held:
    """Few enough rows for their features to be kept."""

    def __init__(self, features: Floats) -> None:
        self.features = features

    def gram(self) -> Floats:
        return self.features @ self.features.T

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.features

    def sums(self, values: Floats, starts: Ints) -> Floats:
        if len(starts) > _FEW_RUNS:
            return np.add.reduceat(self.features * values, starts, axis=1)
        return np.array([self.features[:, a:b] @ values[a:b] for a, b in pairwise([*starts, len(values)])]).T

    def part(self, rows: slice) -> "Held":
        return Held(self.features[:, rows])


class Streamed:
    """Rows taken a chunk at a time."""

    def __init__(self, basis: Basis, unit: Floats) -> None:
        self.basis, self.unit = basis, unit
        self.rows, self.chunk = unit.shape[1], products.chunk_rows(basis)

    def gram(self) -> Floats:
        if self.rows >= _WORTH_COUNTING and len(self.unit) == len(self.basis.terms):
            parts = map_chunks(lambda c: products.additive_gram(self.basis, self.unit[:, c]), self.rows, 1 << 18)
        else:
            parts = map_chunks(lambda c: Held(self.basis(self.unit[:, c])).gram(), self.rows, self.basis.chunk)
        return np.asarray(sum(parts))

    def times(self, coefficients: Floats) -> Floats:
        return fill_chunks(lambda c: products.times(self.basis, self.unit[:, c], coefficients), self.rows, self.chunk)

    def sums(self, values: Floats, starts: Ints) -> Floats:
        def work(chunk: slice) -> tuple[slice, Floats]:
            touched = slice(starts.searchsorted(chunk.start, "right") - 1, starts.searchsorted(chunk.stop))
            own = np.maximum(starts[touched] - chunk.start, 0)
            return touched, products.sums(self.basis, self.unit[:, chunk], values[chunk], own)

        total = np.zeros((self.basis.size, len(starts)))
        for touched, part in map_chunks(work, self.rows, self.chunk):
            total[:, touched] += part
        return total

    def part(self, rows: slice) -> "Streamed":
        return Streamed(self.basis, self.unit[:, rows])


def grams_of(design: Design, parts: Sequence[slice]) -> list[Floats]:
    return [design.part(rows).gram() for rows in parts]
