"""Minimising a robust loss plus a ridge penalty, with one Gram matrix that is never reweighted."""

from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.losses import Loss
from fedrobust.site.design import Design

MAX_STEPS = 2000
_TOLERANCE = 1e-4  # converged: the next step would move the fit by less than this share of the noise
_MIN_SLOPE = 0.02


@dataclass(frozen=True)
class Scaled:
    """A loss with its threshold."""

    loss: Loss
    threshold: float

    def total(self, residual: Floats) -> float:
        return self.threshold**2 * float(self.loss.value(residual / self.threshold).sum())

    def score(self, residual: Floats) -> Floats:
        return self.threshold * self.loss.score(residual / self.threshold)

    def mean_slope(self, residual: Floats) -> float:
        return max(float(self.loss.slope(residual / self.threshold).mean()), _MIN_SLOPE)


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
    score_sum: Floats  # Σ ψ(r)φ
    converged: bool


def minimise(design: Design, outcome: Floats, loss: Scaled, ridge: Ridge, penalty: float, start: Floats) -> Solution:
    """Conjugate gradients from the coordinates `start`, each step preconditioned as a ridge fit to pseudo-responses."""
    point, residual = start, outcome - design.times(ridge.directions @ start)
    gain = 1 / (loss.mean_slope(residual) * ridge.information + penalty)
    objective = loss.total(residual) + penalty * (point @ point) / 2
    direction, last_step, last_decrease, converged = np.zeros_like(point), np.zeros_like(point), np.inf, False
    for _ in range(MAX_STEPS):
        score = loss.score(residual)
        score_sum = design.sums(score)
        descent = ridge.directions.T @ score_sum - penalty * point
        step = gain * descent
        decrease = descent @ step
        if converged := bool(decrease <= _TOLERANCE**2 * (score @ score) + 1e-24 * len(score)):
            break
        direction = step + max(0, (decrease - descent @ last_step) / last_decrease) * direction
        if descent @ direction < decrease / 10:
            direction = step
        last_step, last_decrease = step, decrease

        change = design.times(ridge.directions @ direction)
        bend = loss.loss.slope(residual / loss.threshold) @ change**2 + penalty * (direction @ direction)
        length = descent @ direction / max(bend, direction @ (direction / gain) / 100)
        for _ in range(40):
            moved, left = point + length * direction, residual - length * change
            reached = loss.total(left) + penalty * (moved @ moved) / 2
            if reached <= objective * (1 + 1e-14) - length * (descent @ direction) / 4:
                break
            length /= 2
        else:
            break
        point, residual, objective = moved, left, reached
    return Solution(point, ridge.directions @ point, residual, score_sum, converged)
