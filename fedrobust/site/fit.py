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
from fedrobust.site.curvature import Curvature
from fedrobust.site.design import HELD_ROWS, Design, Held, Streamed, grams_of
from fedrobust.site.solver import Ridge, Scaled, Solution, minimise
from fedrobust.site.tuning import robust_spread, tune

TIED_NOISE = 1e-3  # as a share of the outcome's range: stands in for the noise, which mostly tied outcomes hide
_FEW_ROWS = 20  # per effective parameter
_TIE_WINDOW = 5e-4  # outcomes closer than this share of their range count as tied


@dataclass(frozen=True)
class LocalFit:
    design: Design
    folds: list[slice]
    grams: list[Floats]  # one per fold
    loss: Scaled
    ridge: Ridge
    penalty: float
    level: float  # taken off the outcome before solving
    solution: Solution
    score_sum: Floats  # Σ ψ(r)φ
    noise: float  # a robust standard deviation of the residuals
    spread: float  # a robust standard deviation of the outcome itself
    tied: float  # the largest share of outcomes that are tied

    @property
    def coefficients(self) -> Floats:
        return np.r_[self.solution.coefficients[0] + self.level, self.solution.coefficients[1:]]

    @cached_property
    def slope(self) -> float:
        """Mean ψ′."""
        return self.loss.mean_slope(self.solution.residual)

    @cached_property
    def curvature(self) -> Curvature:
        gram, residual = np.sum(self.grams, axis=0), self.solution.residual
        return Curvature.of(self.design, gram, self.loss, residual, self.score_sum)

    @property
    def information(self) -> Floats:
        """H."""
        return self.curvature.whole

    @property
    def mostly_tied(self) -> bool:
        return self.tied > 0.5

    @property
    def few_rows_factor(self) -> float:
        """How far a threshold and a slope taken from few rows understate the variance; fitted to simulations."""
        return 1 + 3 / max(len(self.solution.residual) - 2.5, 1)

    @cached_property
    def response(self) -> Floats:
        """Takes a pull in the ridge's coordinates to the change in the coefficients."""
        return self._response(self.information, self.penalty)

    def _response(self, information: Floats, penalty: float) -> Floats:
        directions = self.ridge.directions
        damping = directions.T @ information @ directions + penalty * np.eye(directions.shape[1])
        return np.linalg.solve(damping, directions.T).T

    @property
    def gain(self) -> Floats:
        """Takes an error in the scores' sum to the error in the coefficients."""
        return self.response @ self.ridge.directions.T

    def pooled_gain(self, information: Floats, sites: float) -> Floats:
        """The same, up to a factor, for so many sites with this `information`."""
        return self._response(information, self.penalty / sites) @ self.ridge.directions.T

    def bias_draws(self, scores: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Draws of what the penalty may have cost, given each row's score."""
        root = self.response * np.sqrt(scores @ scores / len(scores) / self.slope * self.penalty)
        vectors, spreads, _ = np.linalg.svd(root, full_matrices=False)
        # The symmetric root does not depend on the vectors' signs, so similar sites get similar draws.
        return (vectors * spreads) @ vectors.T @ rng.standard_normal((len(root), count))

    def error_draws(self, spread: Floats, scores: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Draws of the coefficients' whole error. `spread` is a root of the covariance of the scores' sum."""
        return self.gain @ spread @ rng.standard_normal((spread.shape[1], count)) + self.bias_draws(scores, rng, count)

    def left_out_scores(self, moved: Floats | float = 0.0) -> Floats:
        """ψ of each row's residual had its fold been left out, by one Newton step from the fit, itself `moved`."""
        scores, directions = np.empty_like(self.solution.residual), self.ridge.directions
        damping = np.diag(self.slope * self.ridge.information + self.penalty)
        for fold, gram, pull in zip(self.folds, self.grams, self.solution.fold_scores.T, strict=True):
            step = np.linalg.solve(damping - self.slope * directions.T @ gram @ directions, pull @ directions)
            shift = self.design.part(fold).times(directions @ step - moved)
            scores[fold] = self.loss.score(self.solution.residual[fold] + shift)
        return scores


def fit_site(basis: Basis, rows: Arranged) -> LocalFit:
    """Refuses if the fit does not converge."""
    settings, stride = basis.settings, -(-len(rows.outcome) // HELD_ROWS)  # a larger site tunes on a sample
    unit, sample, folds = rows.thinned(stride)
    level, tied = float(np.median(sample)) if settings.free_trend else 0.0, _tied_share(sample)
    held = Held(basis(unit))
    grams = grams_of(held, folds)
    tuned = tune(basis, held.features, sample - level, folds, grams, TIED_NOISE if tied > 0.4 else 1e-6)
    ridge = Ridge.of(tuned.root, np.sum(grams, axis=0))
    coefficients = ridge.solve(tuned.target, np.array([tuned.penalty]))[:, 0]

    design: Design = held
    if stride > 1:
        design, folds = Streamed(basis, rows.unit), rows.folds
        grams = grams_of(design, folds)
        ridge = Ridge.of(tuned.root, np.sum(grams, axis=0))
    point, outcome = np.linalg.lstsq(ridge.directions, coefficients)[0], rows.outcome - level

    def scaled(name: str) -> Scaled:
        fixed = settings.threshold and settings.threshold / basis.outcome_width
        return Scaled(LOSSES[name], fixed or LOSSES[name].efficient_threshold * tuned.noise)

    loss = scaled(settings.loss)
    if settings.loss != "squared" and loss.threshold < tuned.noise * (0.05 if loss.loss.convex else 0.5):
        # So few rows would fall inside it that the curve, and its band, would rest on chance.
        raise Refusal(Reason.SMALL_THRESHOLD, f"the noise is about {tuned.noise * basis.outcome_width:.2g}")
    slope = loss.mean_slope(sample - level - held.times(coefficients))
    penalty = settings.penalty * len(outcome) if settings.penalty else slope * tuned.penalty
    parameters = np.sum(ridge.information / (ridge.information + tuned.penalty))
    starts = np.array([fold.start for fold in folds])
    for solved in map(scaled, _losses_in_turn(settings, len(outcome) / parameters)):
        solution = minimise(design, outcome, starts, solved, ridge, penalty, point)
        point = solution.point
    if not solution.converged:
        raise Refusal(Reason.NOT_CONVERGED, "try a larger model.threshold or model.penalty")
    fold_scores = solution.fold_scores if solved == loss else design.sums(loss.score(solution.residual), starts)
    score_sum, spread = fold_scores.sum(axis=1), robust_spread(sample - np.median(sample))
    return LocalFit(design, folds, grams, loss, ridge, penalty, level, solution, score_sum, tuned.noise, spread, tied)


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
