"""Choosing each term's length scales and penalty from the summed releases alone, by Mallows' Cp."""

from dataclasses import dataclass

import numpy as np

from fedrobust.coordinator.equations import Equations, Smoother
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.terms import Lengths, TermBasis
from fedrobust.public.threads import map_chunks

_STRETCHES = (8.0, 5.6, 4.0, 2.8, 2.0, 1.4, 1.0)
_PENALTIES = np.logspace(2, -11, 66)  # relative to the information in the whole prior
_SWEEPS = 3
_WORTH_THREADS = 64  # features
_CAUTION = 1.5  # plain Cp now and then picks a far too wiggly curve
_EXTRA = 0.5  # effective parameters that the bands allow beyond the tuned ones
_WIDEST_PRIOR = 0.5  # the spread of such a curve, as a share of the outcome's range
_ELSEWHERE = 0.01  # the share of future rows taken to fall anywhere in the ranges


@dataclass(frozen=True)
class Choice:
    lengths: Lengths
    penalty: float  # per row
    root: Floats  # of the term's prior, divided by the square root of the whole penalty
    wider_root: Floats  # of a slightly more flexible prior that the data could not rule out; for the bands
    noise_ratio: float  # noise variance over information, in this term's directions
    straightened: bool = False  # its bends were put down to drift


def tune(basis: Basis, equations: Equations) -> list[Choice]:
    """Tunes one term at a time, given the others, until none changes."""
    nothing = np.zeros((basis.size, 0))
    choices = [Choice((), 0.0, nothing, nothing, 0.0)] * len(basis.terms)
    curved = [i for i, term in enumerate(basis.terms) if not term.straight.all()]
    unchanged = 0
    for i in curved * _SWEEPS:
        others = Smoother(equations, basis.free, [choice.root for j, choice in enumerate(choices) if j != i])
        before, choices[i] = choices[i], _TermTuner(basis, basis.terms[i], others).best()
        unchanged = unchanged + 1 if (before.lengths, before.penalty) == (choices[i].lengths, choices[i].penalty) else 1
        if unchanged == len(curved):
            break
    return choices


@dataclass(frozen=True)
class _Path:
    """One prior under every penalty."""

    lengths: Lengths
    root: Floats
    penalties: Floats
    risks: Floats
    parameters: Floats
    noise_ratios: Floats


class _TermTuner:
    def __init__(self, basis: Basis, term: TermBasis, others: Smoother) -> None:
        self.basis, self.term, self.equations = basis, term, others.equations
        self.own = np.r_[0, term.features]
        information, fit = self.equations.information, self.equations.fit
        leftover = others.leftover(np.eye(basis.size)[:, self.own])
        self.information = leftover.T @ information[:, self.own]
        self.overlap = leftover.T @ information @ leftover
        self.fit, self.unexplained = fit @ leftover, (fit - information @ others(fit)) @ leftover
        self.noise = leftover.T @ self.equations.noise
        self.drowned = leftover.T @ (self.equations.density - information) @ leftover
        self.paths: dict[Lengths, _Path] = {}

    def best(self) -> Choice:
        options = [self.basis.lengths(self.term, stretch) for stretch in _STRETCHES]
        lengths = self._best_of(options)
        for i in range(len(lengths)):
            lengths = self._best_of([(*lengths[:i], option[i], *lengths[i + 1 :]) for option in options])
        path = self.paths[lengths]
        best = int(path.risks.argmin())
        plausible = np.sum(path.root**2) * path.noise_ratios / path.penalties <= _WIDEST_PRIOR**2
        wider = max(best, min(np.searchsorted(path.parameters, path.parameters[best] + _EXTRA), plausible.sum() - 1))
        root, wider_root = (path.root / np.sqrt(path.penalties[k]) for k in (best, wider))
        return Choice(lengths, path.penalties[best] / self.equations.weight, root, wider_root, path.noise_ratios[wider])

    def _best_of(self, options: list[Lengths]) -> Lengths:
        new = [lengths for lengths in dict.fromkeys(options) if lengths not in self.paths]
        at_once = 1 if self.term.size > _WORTH_THREADS else len(new)
        for paths in map_chunks(lambda some: [*map(self._path, new[some])], len(new), at_once):
            self.paths |= {path.lengths: path for path in paths}
        return min(options, key=lambda lengths: self.paths[lengths].risks.min())

    def _path(self, lengths: Lengths) -> _Path:
        root, fixed = self.basis.root(self.term, lengths), self.basis.settings.penalty
        size = self.equations.information[0, 0] * np.sum(root**2)
        penalties = np.array([fixed * self.equations.weight]) if fixed else size * _PENALTIES
        values, vectors = np.linalg.eigh(root[self.own].T @ self.information @ root[self.own])
        turn = root[self.own] @ vectors
        overlap = turn.T @ self.overlap @ turn
        keep = np.minimum(values, np.diag(overlap)) > 1e-13 * size  # the rest is rounding, or the lines' tiny penalty
        values, turn, overlap = values[keep], turn[:, keep], overlap[np.ix_(keep, keep)]
        gain = 1 / (values + penalties[:, None])
        # A direction that few blocks inform is fitted by them, and so shows too little noise.
        variances = np.maximum(
            np.sum((turn.T @ self.noise) ** 2, axis=1), self.equations.row_ratio * np.diag(overlap) / 2
        )
        fits, optimism = gain * (self.fit @ turn), gain @ variances
        risks = np.sum(fits * (fits @ overlap - 2 * self.unexplained @ turn), axis=1) + 2 * _CAUTION * optimism
        # Cp sees only where the data are. Features are orthonormal over the ranges, so this is the variance elsewhere.
        risks += _ELSEWHERE * self.equations.information[0, 0] * gain**2 @ (variances * np.sum(turn**2, axis=0))
        # Nor does it see the rows that the sites' noise drowns.
        risks += gain**2 @ (variances * np.sum(turn * (self.drowned @ turn), axis=0))
        ratios = np.maximum(optimism / (gain @ np.diag(overlap) + 1e-300), self.equations.row_ratio / 2)
        return _Path(lengths, root, penalties, risks, gain @ values, ratios)
