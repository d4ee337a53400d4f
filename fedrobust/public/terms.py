"""One term's features, products of its inputs' features, and the kernel as a prior on their coefficients."""

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.axes import LATTICE, axis_for, degrees
from fedrobust.public.kernels import KERNELS, Radial
from fedrobust.public.points import latin_hypercube, towards_edges
from fedrobust.public.study import Study, Term, term_name

Lengths = tuple[float, ...]  # one per smooth input, as shares of the ranges


class TermBasis:
    def __init__(self, study: Study, term: Term, first_input: int, first_feature: int) -> None:
        self.name, self.inputs = term_name(term), term
        self.columns = [study.columns[name] for name in term]
        self.kernel = KERNELS[study.model.kernel]
        self.smooth = [i for i, column in enumerate(self.columns) if column.smooth]
        self.plain = [i for i, column in enumerate(self.columns) if not column.smooth]
        curves = _lowest_products([degrees(self.columns[i]) for i in self.smooth], study.curve_features(term))
        counts = dict(zip(self.smooth, map(int, curves.max(axis=0) + 1), strict=True))
        self.axes = [axis_for(column, self.kernel, counts.get(i, 0)) for i, column in enumerate(self.columns)]

        plain = itertools.product(*(range(len(self.axes[i].table)) for i in self.plain))
        products = np.array([(*curve, *rest) for rest in plain for curve in curves])
        # Which feature of each input goes into each product. The first is the constant, which all terms share.
        self.factors = np.unique(products[:, np.argsort(self.smooth + self.plain)], axis=0)
        self.size = len(self.factors) - 1
        self.run_of = np.cumsum(self.factors[:, -1] == 0) - 1  # a run's products differ in the last input alone
        self.input_lines = slice(first_input, first_input + len(term))
        self.features = slice(first_feature, first_feature + self.size)

        self.order = sum((degrees(self.columns[i])[self.factors[1:, i]] for i in self.smooth), np.zeros(self.size))
        self.straight = self.order <= 1  # lines and levels, which are not penalised
        self.finest: Lengths = tuple(2 / counts[i] for i in self.smooth)  # that the features resolve
        self._axis_priors: dict[tuple[int, float], Floats] = {}

    def __call__(self, unit: Floats, out: Floats | None = None) -> Floats:
        """A line per feature, from a line per input of this term."""
        out = np.empty((self.size, unit.shape[1])) if out is None else out
        values = [axis(line, out.dtype) for axis, line in zip(self.axes, unit, strict=True)]
        for prefix, start, stop in self._runs:
            if start == 0:
                out[: stop - 1] = values[-1][1:stop]
                continue
            lead, *others = (line[k] for line, k in zip(values, prefix, strict=False) if k)
            for other in others:
                lead = lead * other
            np.multiply(values[-1][: stop - start], lead, out=out[start - 1 : stop - 1])
        return out

    @cached_property
    def _runs(self) -> list[tuple[list[int], int, int]]:
        """Each run's other factors, and where it starts and stops. It takes one multiplication."""
        starts = np.flatnonzero(self.factors[:, -1] == 0).tolist()
        return [(self.factors[a, :-1].tolist(), a, b) for a, b in itertools.pairwise([*starts, len(self.factors)])]

    def prior(self, lengths: Lengths) -> Floats:
        """The kernel as a covariance of coefficients, the constant's first."""
        prior = np.ones((len(self.factors), len(self.factors)))
        for i in self.plain:
            prior *= self.factors[:, i, None] == self.factors[:, i]
        if isinstance(self.kernel, Radial) and len(self.smooth) > 1:
            return prior * self._radial_prior(self.kernel)
        for i, length in zip(self.smooth, lengths, strict=True):
            prior *= self._axis_prior(i, length)[np.ix_(self.factors[:, i], self.factors[:, i])]
        return prior

    def curve_root(self, lengths: Lengths, cutoff: float = 1e-14) -> Floats:
        """R such that coefficients R·a have kernel norm |a|, lines and levels aside."""
        bent = np.flatnonzero(~self.straight)
        if not len(bent):
            return np.zeros((self.size, 0))
        block = square_root(self.prior(lengths)[np.ix_(bent + 1, bent + 1)], cutoff)
        root = np.zeros((self.size, block.shape[1]))
        root[bent] = block
        return root

    def _axis_prior(self, i: int, length: float) -> Floats:
        if (i, length) not in self._axis_priors:
            table = self.axes[i].table
            nodes = slice(None, None, 2 if len(table) <= 64 and length > 0.02 else 1)
            kernel = self.kernel(LATTICE[nodes], LATTICE[nodes], length, self.columns[i].cyclic)
            self._axis_priors[i, length] = _project(table[:, nodes], kernel)
        return self._axis_priors[i, length]

    def _radial_prior(self, kernel: Radial) -> Floats:
        curves, position = np.unique(self.factors[:, self.smooth], axis=0, return_inverse=True)
        points = towards_edges(latin_hypercube(4 * len(curves), len(self.smooth)))
        values = np.prod([self.axes[i](points[j])[curves[:, j]] for j, i in enumerate(self.smooth)], axis=0)
        return _project(values, kernel.joint(points))[np.ix_(position.ravel(), position.ravel())]


def square_root(covariance: Floats, cutoff: float = 1e-14) -> Floats:
    """R with R·Rᵀ = covariance, without the directions whose variance is below `cutoff` times the largest."""
    values, vectors = np.linalg.eigh(covariance)
    keep = values > cutoff * max(values[-1], 0)
    return vectors[:, keep] * np.sqrt(values[keep])


def _project(features: Floats, kernel: Floats) -> Floats:
    """The covariance of the features' least-squares coefficients for a process with this kernel."""
    fit = np.linalg.solve(features @ features.T, features)
    return fit @ kernel @ fit.T


def _lowest_products(by_input: Sequence[Ints], count: int) -> Ints:
    """At most `count` products, those of lowest frequency. Ties stay or go together, so inputs are treated alike."""
    products, frequency = np.zeros((1, 0), dtype=np.intp), np.zeros(1, dtype=np.intp)
    for waves in by_input:
        extended = frequency[:, None] + waves**2
        limit = np.sort(extended, axis=None)[count] if extended.size > count else np.inf
        old, new = np.nonzero(extended < limit)
        products, frequency = np.column_stack([products[old], new]), extended[old, new]
    return products
