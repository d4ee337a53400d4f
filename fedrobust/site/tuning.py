"""A site's choice of prior, penalty and noise scale, by cross-validation over folds of whole blocks."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import FREE_PENALTY, Basis
from fedrobust.public.losses import LOSSES
from fedrobust.site.solver import Ridge, Scaled

_STRETCHES = (5.0, 2.5, 1.2)
_PENALTIES = np.logspace(2, -10, 25)  # per row
_LINE_SPREAD, _LEVEL_SPREAD = 10.0, 100.0  # prior standard deviations, where a curve's is 1
_MAX_ROUNDS = 30
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Tuned:
    root: Floats  # of the prior
    penalty: float  # for a least-squares fit to the pseudo-responses
    target: Floats  # Σ pseudo-response · φ
    noise: float  # a robust standard deviation


def tune(
    basis: Basis, features: Floats, outcome: Floats, folds: list[slice], grams: list[Floats], floor: float
) -> Tuned:
    """Alternates between clipping each row's left-out residual and choosing what best predicts the clipped rows.

    Clipping about the row's own fit would let a wiggly curve swallow an outlier, and then vouch for it.
    """
    roots, gram, fixed = _candidate_roots(basis), sum(grams), basis.settings.penalty
    ridges = [[Ridge.of(root, gram - own) for own in grams] for root in roots]
    penalties = len(outcome) * (np.array([fixed]) if fixed else _PENALTIES)
    clipping = LOSSES["squared" if basis.settings.loss == "squared" else "huber"]

    residual, noise = outcome, robust_spread(outcome, floor)
    for done in range(_MAX_ROUNDS):
        loss = Scaled(clipping, clipping.efficient_threshold * noise)
        responses = outcome - residual + loss.score(residual) / loss.mean_slope(residual)
        targets = [features[:, fold] @ responses[fold] for fold in folds]
        total = np.sum(targets, axis=0)
        fits = np.array([[r.solve(total - t, penalties) for r, t in zip(row, targets, strict=True)] for row in ridges])
        risks = np.einsum("rfip,rfip->rp", fits, np.array(grams) @ fits - 2 * np.array(targets)[:, :, None])
        choice, best = divmod(int(risks.argmin()), len(penalties))
        chosen = fits[choice, :, :, best]
        residual = outcome - np.concatenate([fit @ features[:, fold] for fit, fold in zip(chosen, folds, strict=True)])
        before, noise = noise, robust_spread(residual, floor)
        if done >= 2 and noise > 0.95 * before:
            break
    # Left-out residuals overstate the noise by about as much as those of the fit itself understate it.
    between = (residual + outcome - chosen.mean(axis=0) @ features) / 2
    return Tuned(roots[choice], penalties[best], total, robust_spread(between, floor))


def robust_spread(residual: Floats, floor: float = 0) -> float:
    return max(_MAD_TO_SD * float(np.median(np.abs(residual))), floor)


@lru_cache(maxsize=4)
def _candidate_roots(basis: Basis) -> list[Floats]:
    """Square roots of the priors that a site chooses among, smoothest first."""
    roots = []
    for lengths in dict.fromkeys(tuple(basis.lengths(term, s) for term in basis.terms) for s in _STRETCHES):
        if basis.settings.penalty:
            free = basis.free * np.sqrt(basis.settings.penalty / FREE_PENALTY)
            curves = list(map(basis.root, basis.terms, lengths))
        else:
            # Lines are shrunk too, though far less than curves: a few people cannot carry many slopes.
            free = basis.free * _LINE_SPREAD
            free[0, 0] = _LEVEL_SPREAD
            curves = [basis.root(term, own, cutoff=1e-7) for term, own in zip(basis.terms, lengths, strict=True)]
            curves = [root / (np.linalg.norm(root) or 1) for root in curves]
        roots.append(np.hstack([free, *curves]))
    return roots
