"""Coefficients with their error, and the intervals that follow."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fedrobust.coordinator import tails
from fedrobust.coordinator.stored import Stored
from fedrobust.public.arrays import Floats

LEVEL = 0.95
_PEAK_LEVEL = 0.98  # allows for tuning having seen the data; chosen by simulation
_DRAWS = 4000
_FEWEST_DEGREES = 3.0


@dataclass(frozen=True)
class Estimate:
    """In the scaled outcome. Every method takes linear functions of the coefficients, as columns."""

    coefficients: Stored
    error_root: Stored  # of the covariance of their error, from noise and from smoothing
    freedom: float  # degrees of freedom of that covariance
    row_variance: float  # of one row's noise

    def fits(self, size: int) -> bool:
        shaped = self.coefficients.shape == (size,) == self.error_root.shape[:-1]
        return shaped and self.freedom > 0 and self.row_variance > 0

    def values(self, functions: Floats) -> tuple[Floats, Floats]:
        """Estimates and standard errors."""
        errors = self.error_root.T @ functions
        return self.coefficients @ functions, np.sqrt(np.einsum("ij,ij->j", errors, errors))

    def degrees(self, error: float) -> float:
        """Degrees of freedom of one standard error: few, if a few rows would give an estimate as precise."""
        return min(self.freedom, max(self.row_variance / error**2, _FEWEST_DEGREES))

    def reach(self, error: Floats) -> Floats:
        """Half the width of a pointwise interval, at the `degrees` of each standard error."""
        return error * np.interp(error**2 / self.row_variance, *_quantile_table(self.freedom))

    def simultaneous_factor(self, functions: Floats) -> float:
        """How much wider than pointwise intervals a band must be to hold at all of `functions` at once."""
        # Through the covariance's symmetric root, the draws do not depend on how `error_root` is rotated.
        left, spreads, _ = np.linalg.svd(self.error_root, full_matrices=False)
        errors = functions.T @ (left * spreads) @ left.T
        errors /= np.linalg.norm(errors, axis=1, keepdims=True)
        rng = np.random.default_rng(0)
        peaks = np.abs(errors @ rng.standard_normal((errors.shape[1], _DRAWS))).max(axis=0)
        # Standard errors along a curve err partly each on their own, so put the normal peak on Student's scale.
        level = tails.normal_level(float(np.quantile(peaks, _PEAK_LEVEL)))
        wide, narrow = (tails.student_quantile(self.freedom, p) for p in (max(level, LEVEL), LEVEL))
        return float(wide / narrow)


@lru_cache(maxsize=8)
def _quantile_table(freedom: float) -> tuple[Floats, Floats]:
    """Quantiles are slow, and nearly straight in 1/freedom, so they are read off a table."""
    inverse = np.linspace(1 / freedom, 1 / min(freedom, _FEWEST_DEGREES), 64)
    return inverse, tails.student_quantile(1 / inverse, LEVEL)
