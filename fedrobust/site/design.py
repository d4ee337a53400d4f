"""Products with the matrix Φ of all rows' features, which a large site never holds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from fedrobust.public import products
from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.basis import Basis
from fedrobust.public.threads import fill_chunks, map_chunks

HELD_ROWS = 16_384
_FEW_RUNS = 8
_COUNTED_AT_ONCE = 150_000
_WORTH_COUNTING = 30_000  # rows; for fewer, clearing the lattices costs more than forming the features


class Design(Protocol):
    def gram(self, weights: Floats | None = None) -> Floats:
        """Σ weight · φφᵀ. No weight is negative, and rows of weight zero cost nothing."""

    def times(self, coefficients: Floats) -> Floats:
        """Each row's φᵀβ."""

    def times_by_run(self, coefficients: Floats, starts: Ints) -> Floats:
        """The same, with a column of coefficients for each run of rows that begins at one of `starts`."""

    def quadratic(self, matrix: Floats) -> Floats:
        """Each row's φᵀMφ."""

    def sums(self, values: Floats, starts: Ints) -> Floats:
        """Σ value · φ, in a column for each run of rows that begins at one of `starts`."""

    def part(self, rows: slice) -> "Design": ...


class Held:
    """Few enough rows for their features to be kept."""

    def __init__(self, features: Floats) -> None:
        self.features = features

    def gram(self, weights: Floats | None = None) -> Floats:
        features = self.features if weights is None else self.features[:, weights > 0] * np.sqrt(weights[weights > 0])
        return features @ features.T

    def times(self, coefficients: Floats) -> Floats:
        return coefficients @ self.features

    def times_by_run(self, coefficients: Floats, starts: Ints) -> Floats:
        sizes = np.diff(starts, append=self.features.shape[1])
        return np.einsum("ij,ij->j", coefficients.repeat(sizes, axis=1), self.features)

    def quadratic(self, matrix: Floats) -> Floats:
        return np.einsum("ij,ij->j", matrix @ self.features, self.features)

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

    def gram(self, weights: Floats | None = None) -> Floats:
        unit = self.unit
        if weights is not None:
            used = np.flatnonzero(weights > 0)
            unit, weights = np.array([line[used] for line in unit]), weights[used]
        counting = unit.shape[1] >= _WORTH_COUNTING and len(unit) == len(self.basis.terms)

        def work(chunk: slice) -> Floats:
            own = None if weights is None else weights[chunk]
            if counting:
                return products.additive_gram(self.basis, unit[:, chunk], own)
            features = self.basis(unit[:, chunk])
            if own is not None:
                features *= np.sqrt(own)
            return Held(features).gram()

        return np.asarray(sum(map_chunks(work, unit.shape[1], _COUNTED_AT_ONCE if counting else self.basis.chunk)))

    def times(self, coefficients: Floats) -> Floats:
        return fill_chunks(lambda c: products.times(self.basis, self.unit[:, c], coefficients), self.rows, self.chunk)

    def times_by_run(self, coefficients: Floats, starts: Ints) -> Floats:
        runs = zip(pairwise([*starts, self.rows]), coefficients.T, strict=True)
        return np.concatenate([self.part(slice(*ends)).times(own) for ends, own in runs])

    def quadratic(self, matrix: Floats) -> Floats:
        return fill_chunks(lambda c: Held(self.basis(self.unit[:, c])).quadratic(matrix), self.rows, self.basis.chunk)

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


def design_for(basis: Basis, unit: Floats) -> Design:
    return Held(basis(unit)) if unit.shape[1] <= HELD_ROWS else Streamed(basis, unit)


def grams_of(design: Design, parts: Sequence[slice]) -> list[Floats]:
    return [design.part(rows).gram() for rows in parts]
