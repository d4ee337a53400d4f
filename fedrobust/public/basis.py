"""A study's features and grid. Both follow from the study alone, never from data."""

from functools import cached_property, lru_cache

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.points import latin_hypercube, towards_edges
from fedrobust.public.study import Study
from fedrobust.public.terms import Lengths, TermBasis, square_root
from fedrobust.public.threads import serial_blas

_COARSE = 32
FREE_PENALTY = 1e-8  # per row, on what is otherwise not penalised: enough to settle what the data leave open


class Basis:
    """An intercept, then each term's features. Inputs and outcome are scaled by their public ranges."""

    def __init__(self, study: Study) -> None:
        self.settings = study.model
        self.columns = [study.columns[name] for name in study.inputs]
        self.terms: list[TermBasis] = []
        self.size = 1
        for term in study.terms:
            self.terms.append(TermBasis(study, term, study.inputs.index(term[0]), self.size))
            self.size += self.terms[-1].size
        self.straight = np.concatenate([[True], *(term.straight for term in self.terms)])
        self.order = np.concatenate([[-1], *(term.order for term in self.terms)])  # how fine each feature is
        self.free = np.eye(self.size)[:, self.straight & study.model.free_trend]  # a column per free coefficient
        self._lows, self._highs = np.array([column.ends for column in self.columns], dtype=float).T[:, :, None]
        low, high = study.columns[study.outcome].ends
        self.outcome_width = high - low
        self.outcome_origin = (low + high) / 2 if study.model.free_trend else 0.0
        self.grid_size = 2 * self.size + 32
        self.chunk = max(1024, 2**20 // self.size)  # rows whose features are held at once

    def scale(self, inputs: Floats, lines: slice = slice(None)) -> Floats:
        """From the study's units to the unit cube."""
        return (inputs - self._lows[lines]) / (self._highs[lines] - self._lows[lines])

    def unscale(self, unit: Floats, lines: slice = slice(None)) -> Floats:
        return self._lows[lines] + unit * (self._highs[lines] - self._lows[lines])

    def unscale_outcome(self, scaled: Floats) -> Floats:
        return self.outcome_origin + scaled * self.outcome_width

    def scale_outcome(self, outcome: Floats) -> Floats:
        return (outcome - self.outcome_origin) / self.outcome_width

    def __call__(self, unit: Floats, dtype: type[np.floating] = np.float64) -> Floats:
        """A line per feature, from a line per scaled input."""
        features = np.empty((self.size, unit.shape[1]), dtype)
        features[0] = 1
        for term in self.terms:
            term(unit[term.input_lines], out=features[term.features])
        return features

    @cached_property
    def coarse(self) -> Ints:
        """The few features on which sites are compared: the intercept, lines and levels, then the broadest bends."""
        allowed = np.concatenate([[True], *(t.order <= (8 if len(t.inputs) == 1 else 3) for t in self.terms)])
        ranked = self.order.argsort(kind="stable")
        return ranked[allowed[ranked]][int(self.settings.site_intercepts) : _COARSE]

    @cached_property
    def longest_square(self) -> float:
        """A bound on |φ|² over all inputs."""
        total = 1.0
        for term in self.terms:
            peaks = [np.max(axis.table**2, axis=1)[term.factors[1:, i]] for i, axis in enumerate(term.axes)]
            total += np.prod(peaks, axis=0).sum()
        return total

    @cached_property
    def grid(self) -> Floats:
        """The public points, scaled, as columns."""
        points = latin_hypercube(self.grid_size, len(self.columns))
        edged = np.array([[column.smooth and not column.cyclic] for column in self.columns])
        return self.snap_to_levels(np.where(edged, towards_edges(points), points))

    def snap_to_levels(self, points: Floats) -> Floats:
        """Points inside the unit cube, with each categorical input moved to a level, in place."""
        for line, column in zip(points, self.columns, strict=True):
            if column.levels:
                line[:] = np.floor(line * len(column.levels)) / (len(column.levels) - 1)
        return points

    @cached_property
    def on_grid(self) -> Floats:
        """Takes coefficients to values on the grid."""
        return self(self.grid).T

    def from_grid(self, values: Floats) -> Floats:
        """The coefficients of functions that are given by their values on the grid."""
        q, r = np.linalg.qr(self.on_grid)
        return np.linalg.solve(r, q.T @ values)

    def lengths(self, term: TermBasis, stretch: float) -> Lengths:
        """The study's length scale if it has one, else `stretch` times the finest that the features resolve."""
        fixed = self.settings.length_scale
        if not term.kernel.has_length and (self.settings.penalty or len(term.smooth) == 1):
            fixed = fixed or 1.0
        return tuple(fixed or stretch * finest for finest in term.finest)

    def root(self, term: TermBasis, lengths: Lengths, cutoff: float = 1e-14) -> Floats:
        """R such that the model's coefficients R·a are a curve of this term with kernel norm |a|."""
        if self.settings.free_trend:
            return self.embed(term, term.curve_root(lengths, cutoff))
        root = square_root(term.prior(lengths), cutoff)
        whole = self.embed(term, root[1:])
        whole[0] = root[0]
        return whole

    def embed(self, term: TermBasis, coefficients: Floats) -> Floats:
        """Columns of one term's coefficients as columns of the whole model's."""
        whole = np.zeros((self.size, coefficients.shape[1]))
        whole[term.features] = coefficients
        return whole


@lru_cache(maxsize=4)
def basis_for(study: Study) -> Basis:
    """Simulated sites share one basis, and with it every public factorisation."""
    with serial_blas():
        return Basis(study)
