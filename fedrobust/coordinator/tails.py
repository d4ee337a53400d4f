"""Tail probabilities of the test statistics."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from fedrobust.public.arrays import Floats

SMALLEST_P = 1e-300


def quadratic_tail(statistic: float, variances: Floats, freedom: float) -> float:
    """P(Σ varianceⱼ · χ²₁ > statistic), for the eigenvalues of a covariance with `freedom` degrees of freedom."""
    variances = variances[variances > 1e-12 * variances.max()]
    if statistic <= 0 or not len(variances):
        return 1.0
    total, shares = variances.sum(), variances / variances.sum()
    # An estimated covariance has eigenvalues more unequal than the true one's; draw them together by that much.
    concentration = max((shares @ shares - 1 / freedom) / (1 + 1 / freedom - 2 / freedom**2 + 1e-9), 1 / len(shares))
    spread = shares @ shares - 1 / len(shares)
    pull = np.sqrt(min((concentration - 1 / len(shares)) / spread, 1)) if spread > 1e-12 else 0.0
    shares = pull * shares + (1 - pull) / len(shares)
    below = freedom / concentration  # the total is itself about a χ² with this many degrees of freedom
    return _exceeds_zero(np.append(shares, -statistic / total / below), np.append(np.ones(len(shares)), below))


def _exceeds_zero(weights: Floats, freedoms: Floats) -> float:
    """P(Σ weight · χ² > 0) by the saddlepoint approximation, which keeps its relative accuracy far into the tail."""
    low, high = 0.5 / weights.min(), 0.5 / weights.max()
    for _ in range(80):
        saddle = (low + high) / 2
        low, high = (saddle, high) if freedoms @ (weights / (1 - 2 * saddle * weights)) < 0 else (low, saddle)
    curvature = 2 * freedoms @ (weights / (1 - 2 * saddle * weights)) ** 2
    root = np.sign(saddle) * np.sqrt(max(freedoms @ np.log1p(-2 * saddle * weights), 0))
    if abs(root) < 1e-4:
        shift = 8 * freedoms @ weights**3 / curvature**1.5 / 6
    else:
        shift = np.log(saddle * np.sqrt(curvature) / root) / root
    return max(float(special.ndtr(-root - shift)), SMALLEST_P)


def combined(p_values: Sequence[float]) -> float:
    """One p-value from several correlated ones, by averaging them on the Cauchy scale."""
    cotangents = 1 / np.tan(np.pi * np.clip(p_values, SMALLEST_P, 0.9))  # one near 1 must not cancel a small one
    return max(float(np.arctan2(1, cotangents.mean()) / np.pi), SMALLEST_P)


def student_quantile(freedom: Floats | float, level: float) -> Floats:
    """How many standard errors a two-sided interval reaches."""
    return special.stdtrit(freedom, (1 + level) / 2)


def student_tail(ratio: float, freedom: float) -> float:
    return max(2 * float(special.stdtr(freedom, -abs(ratio))), SMALLEST_P)


def ratio_tail(ratio: float, above: float, below: float) -> float:
    """Of the F distribution."""
    return max(float(special.fdtrc(above, below, max(ratio, 0))), SMALLEST_P)


def normal_level(reach: float) -> float:
    """The level of a normal interval that reaches this many standard errors."""
    return float(special.erf(reach / np.sqrt(2)))
