"""A site's own robust kernel regression: its threshold, its tuning and its left-out residuals."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.errors import Reason, Refusal
from fedrobust.public.losses import LOSSES, Loss
from fedrobust.site.blocks import Arranged
from fedrobust.site.design import Design, Held, Streamed
from fedrobust.site.solver import Ridge, Scaled, Solution, minimise

SAMPLE_ROWS = 16_384  # a larger site tunes on about this many
_STRETCHES = (1.2, 2.5, 5.0)
_PENALTIES = np.logspace(2, -10, 25)  # per row
_LINE_SPREAD, _LEVEL_SPREAD = 10.0, 100.0  # prior standard deviations, where a curve's is 1
_MAX_ROUNDS = 12
_ROUGH, _FINE = 1e-2, 1e-4
_MAD_TO_SD = 1.4826
_TIE_WINDOW = 5e-4  # outcomes closer than this share of their range count as tied
TIED_NOISE = 1e-3  # stands in for the noise, which mostly tied outcomes do not show


@dataclass(frozen=True)
class LocalFit:
    design: Design
    gram: Floats
    loss: Scaled
    slope: float  # mean ψ′
    ridge: Ridge
    penalty: float
    coefficients: Floats
    residual: Floats
    score_sum: Floats
    left_out: Floats  # each row's residual had its fold been left out
    tied: float  # the largest share of outcomes that are tied


def fit_site(basis: Basis, rows: Arranged) -> LocalFit:
    """Refuses if the fit does not converge."""
    stride = -(-len(rows.outcome) // SAMPLE_ROWS)
    unit, sample, folds = rows.thinned(stride)
    level = float(np.median(sample)) if basis.settings.free_trend else 0.0
    sample, tied = sample - level, _tied_share(sample)
    design: Design = Held(basis(unit))
    grams = [design.part(fold).gram() for fold in folds]
    tuner = _Tuner(basis, design, folds, grams)

    wanted = LOSSES[basis.settings.loss]
    convex = wanted if wanted.convex else LOSSES["huber"]  # a loss that is not convex needs a good start
    coefficients, residual, threshold = np.zeros(basis.size), sample, np.inf
    for _ in range(_MAX_ROUNDS):
        loss = _with_threshold(basis, convex, residual, tied)
        if loss.threshold > 0.95 * threshold and (not basis.settings.threshold or tuner.rounds > 2):
            break
        threshold, slope = loss.threshold, loss.mean_slope(residual)
        choice, penalty, start = tuner.choose(sample - residual + loss.score(residual) / slope, slope)
        ridge = tuner.ridge(choice)
        solution = minimise(design, sample, loss, ridge, penalty, start, _ROUGH)
        coefficients, residual = solution.coefficients, solution.residual

    outcome, root = sample, tuner.roots[choice]
    loss = _with_threshold(basis, wanted, residual, tied)
    if stride > 1:
        design, outcome, folds = Streamed(basis, rows.unit), rows.outcome - level, rows.folds
        grams = [design.part(fold).gram() for fold in folds]
        ridge = Ridge.of(root, sum(grams))
        penalty = basis.settings.penalty * len(outcome) if basis.settings.penalty else penalty
    start = np.linalg.lstsq(ridge.directions, coefficients)[0] if stride > 1 else solution.point
    solution = minimise(design, outcome, loss, ridge, penalty, start, _FINE)
    if not solution.converged:
        raise Refusal(Reason.NOT_CONVERGED, "try a larger model.threshold or model.penalty, or the huber loss")

    slope = loss.mean_slope(solution.residual)
    left_out = _left_out_residuals(design, folds, grams, root, penalty / slope, solution, loss.score, slope)
    coefficients = solution.coefficients.copy()
    coefficients[0] += level
    return LocalFit(
        design, sum(grams), loss, slope, ridge, penalty, coefficients, solution.residual, solution.score_sum, left_out, tied
    )


def _tied_share(outcome: Floats) -> float:
    ordered = np.sort(outcome)
    return float((ordered.searchsorted(ordered + _TIE_WINDOW * (1 + 1e-6)) - np.arange(len(ordered))).max() / len(ordered))


def _with_threshold(basis: Basis, loss: Loss, residual: Floats, tied: float) -> Scaled:
    if basis.settings.threshold:
        return Scaled(loss, basis.settings.threshold / basis.outcome_width)
    noise = _MAD_TO_SD * float(np.median(np.abs(residual)))
    return Scaled(loss, loss.efficient_threshold * max(noise, TIED_NOISE if tied > 0.4 else 1e-6))


class _Tuner:
    """Cross-validation over folds of whole blocks. The factorisations serve every round and penalty."""

    def __init__(self, basis: Basis, design: Design, folds: list[slice], grams: list[Floats]) -> None:
        self.design, self.folds, self.grams, self.gram = design, folds, grams, sum(grams)
        self.roots, self.fixed, self.rounds = _candidate_roots(basis), basis.settings.penalty, 0
        self.rows = folds[-1].stop
        self._ridges: dict[int, Ridge] = {}
        tuned = not self.fixed or len(self.roots) > 1
        self.without = [[Ridge.of(root, self.gram - gram) for gram in grams] for root in self.roots if tuned]

    def ridge(self, choice: int) -> Ridge:
        if choice not in self._ridges:
            self._ridges[choice] = Ridge.of(self.roots[choice], self.gram)
        return self._ridges[choice]

    def choose(self, responses: Floats, slope: float) -> tuple[int, float, Floats]:
        """The root and penalty that best predict each fold from the others, and the coordinates of their fit."""
        self.rounds += 1
        targets = [self.design.part(fold).sums(responses[fold]) for fold in self.folds]
        total = sum(targets)
        penalties = self.rows * (np.array([self.fixed / slope]) if self.fixed else _PENALTIES)
        risks = np.zeros((len(self.roots), len(penalties)))
        for risk, ridges in zip(risks, self.without, strict=False):
            for ridge, gram, target in zip(ridges, self.grams, targets, strict=True):
                along = ridge.directions.T @ (total - target)
                fits = ridge.directions @ (along[:, None] / (ridge.information[:, None] + penalties))
                risk += np.einsum("ij,ij->j", fits, gram @ fits - 2 * target[:, None])
        choice, best = divmod(int(risks.argmin()), len(penalties))
        return choice, slope * penalties[best], self.ridge(choice).solve(total, penalties[best])


@lru_cache(maxsize=4)
def _candidate_roots(basis: Basis) -> list[Floats]:
    """Square roots of the priors that a site chooses among, smoothest first."""
    roots = []
    for lengths in dict.fromkeys(tuple(basis.lengths(term, s) for term in basis.terms) for s in _STRETCHES[::-1]):
        if basis.settings.penalty:
            roots.append(basis.fixed_root(lengths, basis.settings.penalty))
            continue
        # Lines are shrunk too, though far less than curves: a few people cannot carry many slopes.
        parts = [np.eye(basis.size)[:, basis.straight] * _LINE_SPREAD]
        parts[0][0, 0] = _LEVEL_SPREAD
        for term, own in zip(basis.terms, lengths, strict=True):
            root = term.curve_root(own, cutoff=1e-7)
            parts.append(basis.embed(term, root / (np.linalg.norm(root) or 1)))
        roots.append(np.hstack(parts))
    return roots


def _left_out_residuals(design, folds, grams, root, penalty, solution: Solution, score, slope) -> Floats:
    """One Newton step from the fit, for each fold, towards the fit without it."""
    left_out, whole = solution.residual.copy(), sum(grams)
    for fold, gram in zip(folds, grams, strict=True):
        part = design.part(fold)
        pull = root.T @ part.sums(score(solution.residual[fold])) / slope
        system = root.T @ (whole - gram) @ root + penalty * np.eye(root.shape[1])
        left_out[fold] += part.times(root @ np.linalg.solve(system, pull))
    return left_out
