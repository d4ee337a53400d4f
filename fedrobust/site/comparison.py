"""A site's part in the test that all sites share one curve.

If they do, each site's estimating equations hold at the same coarse coefficients θ. The site sends its misfit as a
quadratic in θ, θᵀWθ − 2θᵀWβ + βᵀWβ, where W comes from the block scores; the coordinator minimises the sum.
"""

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.evidence import COMPARISON_SCALE, REPLICATES
from fedrobust.site.contribution import Contribution
from fedrobust.site.fit import LocalFit

_DRAWS_PER_CONTRAST = 8  # fewer, and the inverse of a covariance is mostly noise
_FEWEST_DRAWS = 5  # below this the statistic has no variance
_FEWEST_ROWS = 10
_LEAST_NOISE = 1e-4  # as a share of the outcome's range


def comparison(
    basis: Basis, fit: LocalFit, own: Contribution, spread: Floats, freedom: float, rng: np.random.Generator
) -> tuple[Floats, dict[str, float]]:
    """Functions holding Wβ and W, and totals. `spread` is a root of the scores' covariance, known to `freedom`."""
    information, coarse = own.information, basis.coarse
    # Finer features are profiled out under the site's own prior, and what that leaves open counts as noise.
    fine = fit.ridge.directions / np.sqrt(fit.penalty)
    fine[coarse] = 0
    if basis.settings.site_intercepts:
        fine = np.column_stack([fine, np.eye(basis.size)[0] * 1e4 / np.sqrt(information[0, 0])])
    tested = coarse[basis.straight[coarse]] if basis.straight[coarse].any() else coarse[:2]
    spill = np.linalg.solve(fine.T @ information @ fine + np.eye(fine.shape[1]), fine.T @ information[:, tested])
    equations = np.eye(basis.size)[:, tested] - fine @ spill
    gram = equations.T @ information @ equations
    kept = _first_independent(gram, information[0, 0], max(1, int(freedom // _DRAWS_PER_CONTRAST)))
    equations, spill, gram, count = equations[:, kept], spill[:, kept], gram[np.ix_(kept, kept)], len(kept)

    functions = np.zeros((basis.size, 1 + len(coarse)))
    totals = dict.fromkeys(["compared_sites", "compared_contrasts", "compared_variance", "compared_square"], 0.0)
    if not count or len(fit.solution.residual) < _FEWEST_ROWS or fit.mostly_tied:
        return functions, totals
    # The added noise is estimated from draws, like the rest, so that the moments below hold for both.
    noise = equations.T * np.sqrt(own.comparison_noise) @ rng.standard_normal((basis.size, 1 + spread.shape[1]))
    scores = equations.T @ spread * fit.few_rows_factor  # squared, since here the variance is a divisor
    scores = np.c_[scores + noise[:, 1:] / np.sqrt(spread.shape[1]), equations.T @ own.blur_error / np.sqrt(REPLICATES)]
    covariance = scores @ scores.T + _LEAST_NOISE**2 * gram
    covariance += np.trace(np.linalg.solve(gram, covariance)) / count * spill.T @ spill
    # Hotelling's moments: the scaled statistic has mean `count`, and this variance.
    freedom = max(freedom, _FEWEST_DRAWS)
    precision = (freedom - count - 1) / freedom * np.linalg.inv(covariance)
    variance = 2 * count * (freedom - 1) / (freedom - count - 3)

    sides = equations.T @ np.column_stack([own.fit, information[:, coarse]])
    sides[:, 0] += noise[:, 0]
    quadratic = COMPARISON_SCALE * sides.T @ precision @ sides
    functions[coarse] = quadratic[1:]
    return functions, dict(zip(totals, [1, count, variance, quadratic[0, 0]], strict=True))


def _first_independent(gram: Floats, scale: float, most: int) -> list[int]:
    """The first `most` directions that the site's data tell apart from those before them."""
    left = gram.copy()
    kept: list[int] = []
    for i in range(len(gram)):
        if len(kept) < most and left[i, i] > 1e-6 * scale:
            kept.append(i)
            left -= np.outer(left[i], left[i]) / left[i, i]
    return kept
