"""Minimising a robust loss plus a ridge penalty, with one Gram matrix that is never reweighted."""

from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.losses import Loss
from fedrobust.public.threads import fill_chunks, map_chunks
from fedrobust.site.design import Design, Held

MAX_STEPS = 2000
# Converged: the next step would move the fit by less than this share of the noise. Where each pass over the rows
# is dear, by less than the noise in their mean.
_TOLERANCE = 1e-4
_MIN_SLOPE = 0.02


@dataclass(frozen=True)
class Scaled:
    """A loss with its threshold."""

    loss: Loss
    threshold: float

    def score(self, residual: Floats) -> Floats:
        return fill_chunks(lambda c: self.threshold * self.loss.score(residual[c] / self.threshold), len(residual))

    def flatness(self, residual: Floats) -> Floats:
        """1 − ψ′, which is never negative."""
        return fill_chunks(lambda c: 1 - self.loss.slope(residual[c] / self.threshold), len(residual))

    def mean_slope(self, residual: Floats) -> float:
        total = sum(map_chunks(lambda c: self.loss.slope(residual[c] / self.threshold).sum(), len(residual)))
        return max(float(total) / len(residual), _MIN_SLOPE)

    def total(self, residual: Floats, change: Floats, length: float) -> float:
        """The loss once the fitted values have moved by `length` times `change`."""

        def work(c: slice) -> float:
            return self.loss.value((residual[c] - length * change[c]) / self.threshold).sum()

        return self.threshold**2 * sum(map_chunks(work, len(residual)))

    def bend(self, residual: Floats, change: Floats) -> float:
        """The second derivative of `total` in its length, at zero."""

        def work(c: slice) -> float:
            return float(self.loss.slope(residual[c] / self.threshold) @ change[c] ** 2)

        return sum(map_chunks(work, len(change)))


@dataclass(frozen=True)
class Ridge:
    """Coordinates a, with β = directions · a, in which the Gram matrix is diagonal and the penalty is λ|a|²/2."""

    directions: Floats
    information: Floats  # the diagonal

    @staticmethod
    def of(root: Floats, gram: Floats) -> "Ridge":
        values, vectors = np.linalg.eigh(root.T @ gram @ root)
        return Ridge(root @ vectors, values.clip(0))

    def solve(self, target: Floats, penalties: Floats) -> Floats:
        """Given Σ zφ, the coefficients of the least-squares ridge fit to z, in a column for each penalty."""
        return self.directions @ ((target @ self.directions)[:, None] / (self.information[:, None] + penalties))


@dataclass(frozen=True)
class Solution:
    point: Floats  # in the ridge's coordinates
    coefficients: Floats
    residual: Floats
    fold_scores: Floats  # Σ ψ(r)φ, a column per fold
    converged: bool


def minimise(
    design: Design, outcome: Floats, folds: Ints, loss: Scaled, ridge: Ridge, penalty: float, start: Floats
) -> Solution:
    """Conjugate gradients from the coordinates `start`, each step preconditioned as a ridge fit to pseudo-responses.

    `folds` says where each fold's rows begin.
    """
    point, residual = start, design.times(-ridge.directions @ start)
    residual += outcome
    gain = 1 / (loss.mean_slope(residual) * ridge.information + penalty)
    objective = loss.total(residual, residual, 0) + penalty * (point @ point) / 2
    tolerance = _TOLERANCE**2 if isinstance(design, Held) else 1 / len(outcome)
    direction, last_step, last_decrease = np.zeros_like(point), np.zeros_like(point), np.inf
    for steps in range(MAX_STEPS + 1):
        score = loss.score(residual)
        fold_scores, enough = design.sums(score, folds), tolerance * (score @ score) + 1e-24 * len(score)
        del score
        descent = fold_scores.sum(axis=1) @ ridge.directions - penalty * point
        step = gain * descent
        decrease = descent @ step
        if decrease <= enough or steps == MAX_STEPS:
            break
        direction = step + max(0, (decrease - descent @ last_step) / last_decrease) * direction
        if descent @ direction < decrease / 10:
            direction = step
        last_step, last_decrease = step, decrease

        change = design.times(ridge.directions @ direction)
        bend = loss.bend(residual, change) + penalty * (direction @ direction)
        length = descent @ direction / max(bend, direction @ (direction / gain) / 100)
        for _ in range(40):
            moved = point + length * direction
            reached = loss.total(residual, change, length) + penalty * (moved @ moved) / 2
            if reached <= objective * (1 + 1e-14) - length * (descent @ direction) / 4:
                break
            length /= 2
        else:
            break
        change *= length
        residual -= change
        point, objective = moved, reached
        del change
    return Solution(point, ridge.directions @ point, residual, fold_scores, bool(decrease <= enough))
