"""A study's features and grid. Both follow from the study alone, never from data."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.points import latin_hypercube, towards_edges
from fedrobust.public.study import Study
from fedrobust.public.terms import Lengths, TermBasis, square_root

_FREE = 1e4  # the prior standard deviation of what is not penalised, in units of 1/√penalty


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
        self._lows, self._highs = np.array([column.ends for column in self.columns], dtype=float).T[:, :, None]
        low, high = study.columns[study.outcome].ends
        self.outcome_width = high - low
        self.outcome_origin = (low + high) / 2 if study.model.free_trend else 0.0
        self.grid_size = 2 * self.size + 32

    def scale(self, inputs: Floats, lines: slice = slice(None)) -> Floats:
        """From the study's units to the unit cube."""
        return (inputs - self._lows[lines]) / (self._highs[lines] - self._lows[lines])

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
    def grid(self) -> Floats:
        """The public points, scaled, as columns."""
        points = latin_hypercube(self.grid_size, len(self.columns))
        for line, column in zip(points, self.columns, strict=True):
            if column.levels:
                line[:] = np.floor(line * len(column.levels)) / (len(column.levels) - 1)
            elif not column.cyclic:
                line[:] = towards_edges(line)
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

    def fixed_root(self, lengths: Sequence[Lengths], penalty: float) -> Floats:
        """R such that the study's penalty on coefficients R·a is `penalty` · |a|²."""
        parts = []
        for term, own in zip(self.terms, lengths, strict=True):
            if self.settings.free_trend:
                parts.append(self.embed(term, term.curve_root(own)))
            else:
                root = square_root(term.prior(own))
                parts.append(self.embed(term, root[1:]))
                parts[-1][0] = root[0]
        if self.settings.free_trend:
            parts.append(np.eye(self.size)[:, self.straight] * _FREE * np.sqrt(penalty))
        return np.hstack(parts)

    def embed(self, term: TermBasis, coefficients: Floats) -> Floats:
        """Columns of one term's coefficients as columns of the whole model's."""
        whole = np.zeros((self.size, coefficients.shape[1]))
        whole[term.features] = coefficients
        return whole


@lru_cache(maxsize=4)
def basis_for(study: Study) -> Basis:
    """Simulated sites share one basis, and with it every public factorisation."""
    return Basis(study)
