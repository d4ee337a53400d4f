"""A site's own robust kernel regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.errors import Reason, Refusal
from fedrobust.public.losses import LOSSES
from fedrobust.public.study import ModelSettings
from fedrobust.site.blocks import Arranged
from fedrobust.site.design import Design, Held, Streamed
from fedrobust.site.solver import Ridge, Scaled, Solution, minimise
from fedrobust.site.tuning import tune

SAMPLE_ROWS = 16_384  # a larger site tunes on about this many
TIED_NOISE = 1e-3  # as a share of the outcome's range: stands in for the noise, which mostly tied outcomes hide
_FEW_ROWS = 20  # per effective parameter
_TIE_WINDOW = 5e-4  # outcomes closer than this share of their range count as tied


@dataclass(frozen=True)
class LocalFit:
    design: Design
    folds: list[slice]
    grams: list[Floats]  # one per fold
    loss: Scaled  # the study's
    solved: Scaled  # the one that `solution` minimises
    ridge: Ridge
    penalty: float
    level: float  # taken off the outcome before solving
    solution: Solution
    score_sum: Floats  # Σ ψ(r)φ
    tied: float  # the largest share of outcomes that are tied

    @property
    def coefficients(self) -> Floats:
        return np.r_[self.solution.coefficients[0] + self.level, self.solution.coefficients[1:]]

    @cached_property
    def slope(self) -> float:
        """Mean ψ′."""
        return self.loss.mean_slope(self.solution.residual)

    @cached_property
    def information(self) -> Floats:
        """H."""
        return self.slope * np.sum(self.grams, axis=0)

    @property
    def damping(self) -> Floats:
        """H plus the penalty, a diagonal in the ridge's coordinates."""
        return self.slope * self.ridge.information + self.penalty

    @property
    def gain(self) -> Floats:
        """Takes an error in the scores' sum to the error in the coefficients."""
        return (self.ridge.directions / self.damping) @ self.ridge.directions.T

    def left_out_shifts(self) -> Floats:
        """How much each row's residual would grow if its fold were left out, by one Newton step."""
        shifts, directions = np.empty_like(self.solution.residual), self.ridge.directions
        whole = np.diag(self.damping)
        for fold, gram in zip(self.folds, self.grams, strict=True):
            part = self.design.part(fold)
            pull = directions.T @ part.sums(self.solved.score(self.solution.residual[fold]))
            step = np.linalg.solve(whole - self.slope * directions.T @ gram @ directions, pull)
            shifts[fold] = part.times(directions @ step)
        return shifts


def fit_site(basis: Basis, rows: Arranged) -> LocalFit:
    """Refuses if the fit does not converge."""
    settings, stride = basis.settings, -(-len(rows.outcome) // SAMPLE_ROWS)
    unit, sample, folds = rows.thinned(stride)
    level, tied = float(np.median(sample)) if settings.free_trend else 0.0, _tied_share(sample)
    held = Held(basis(unit))
    grams = [held.part(fold).gram() for fold in folds]
    tuned = tune(basis, held.features, sample - level, folds, grams, TIED_NOISE if tied > 0.4 else 1e-6)
    ridge = Ridge.of(tuned.root, np.sum(grams, axis=0))
    coefficients = ridge.solve(tuned.target, np.array([tuned.penalty]))[:, 0]

    design: Design = held
    if stride > 1:
        design, folds = Streamed(basis, rows.unit), rows.folds
        grams = [design.part(fold).gram() for fold in folds]
        ridge = Ridge.of(tuned.root, np.sum(grams, axis=0))
    point, outcome = np.linalg.lstsq(ridge.directions, coefficients)[0], rows.outcome - level

    def scaled(name: str) -> Scaled:
        fixed = settings.threshold and settings.threshold / basis.outcome_width
        return Scaled(LOSSES[name], fixed or LOSSES[name].efficient_threshold * tuned.noise)

    loss = scaled(settings.loss)
    slope = loss.mean_slope(sample - level - held.times(coefficients))
    penalty = settings.penalty * len(outcome) if settings.penalty else slope * tuned.penalty
    parameters = np.sum(ridge.information / (ridge.information + tuned.penalty))
    for solved in map(scaled, _losses_in_turn(settings, len(outcome) / parameters)):
        solution = minimise(design, outcome, solved, ridge, penalty, point)
        point = solution.point
    if not solution.converged:
        raise Refusal(Reason.NOT_CONVERGED, "try a larger model.threshold or model.penalty, or the huber loss")
    score_sum = solution.score_sum if solved == loss else design.sums(loss.score(solution.residual))
    return LocalFit(design, folds, grams, loss, solved, ridge, penalty, level, solution, score_sum, tied)


def _losses_in_turn(settings: ModelSettings, rows_per_parameter: float) -> list[str]:
    if not LOSSES[settings.loss].convex:
        return ["huber", settings.loss]  # from a poor start, it would lose rows for good
    tuned = settings.aggregation == "weighted" and not (settings.penalty or settings.threshold)
    if tuned and settings.loss != "squared" and rows_per_parameter < _FEW_ROWS:
        # With few rows, one outlier bends the curve towards itself, which the pooled curve would not do. The release
        # is a Newton step on the study's loss from any nearby curve, so take it from one that ignores outliers.
        return [settings.loss, "correntropy"]
    return [settings.loss]


def _tied_share(outcome: Floats) -> float:
    ordered = np.sort(outcome)
    others = ordered.searchsorted(ordered + _TIE_WINDOW * (1 + 1e-6)) - np.arange(1, len(ordered) + 1)
    return float(others.max() / max(len(ordered) - 1, 1))
