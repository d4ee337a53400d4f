"""The Wald test of f = f₀ for averaged kernel ridge regression. It assumes independent rows.

It is the test of "How Many Machines Can We Use in Parallel Computing for Kernel Ridge Regression?". With μ the
kernel's eigenvalues and k = 1 / (1 + λ/μ), the statistic T = E f̄(X)² + λ‖f̄‖²_H has, under f = 0, the centre
σ² Σk / N, and N²T has the variance 2σ⁴ N(N − 1) Σk².
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedrobust.coordinator import questions, tails
from fedrobust.coordinator.estimate import Estimate
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import FREE_PENALTY, Basis, basis_for
from fedrobust.public.errors import InputError
from fedrobust.public.points import latin_hypercube
from fedrobust.public.study import Study
from fedrobust.public.terms import square_root
from fedrobust.public.threads import serial_blas

log = logging.getLogger(__name__)

_EVEN_POINTS = 16_384
_LEAST_SHRINKAGE = 1e-9  # below this, a direction adds nothing to T but rounding error
_SUSPECT_RATIO = 1.5


@dataclass(frozen=True)
class WaldTest:
    statistic: float  # T, in the outcome's unit squared
    z: float
    p_value: float  # two-sided, so a curve that is too close to f₀ is rejected too
    effective_dimension: float
    assumes: str = "independent rows"


@dataclass(frozen=True)
class Spectrum:
    """The kernel's eigenfunctions under a distribution of the inputs, as columns of coefficients."""

    functions: Floats
    eigenvalues: Floats
    penalty: float
    gram: Floats  # E φφᵀ

    @staticmethod
    def of(study: Study, inputs: Floats | None = None) -> "Spectrum":
        """`inputs` is a sample with a line per input. Without it, inputs are spread evenly over their ranges."""
        basis, penalty = basis_for(study), _fixed_penalty(study)
        gram = _gram(basis, inputs)
        curves = [basis.root(term, basis.lengths(term, 1.0)) for term in basis.terms]
        root = np.hstack([basis.free * np.sqrt(penalty / FREE_PENALTY), *curves])
        _, spreads, turn = np.linalg.svd(square_root(gram).T @ root, full_matrices=False)
        keep = spreads**2 > _LEAST_SHRINKAGE * penalty
        if not keep.any():
            raise InputError("model.penalty is so large that the curve is zero, and there is nothing to test")
        return Spectrum(root @ turn[keep].T / spreads[keep], spreads[keep] ** 2, penalty, gram)

    @property
    def shrinkage(self) -> Floats:
        """k"""
        return 1 / (1 + self.penalty / self.eigenvalues)

    def coordinates(self, coefficients: Floats) -> Floats:
        return self.functions.T @ self.gram @ coefficients

    def test(self, coordinates: Floats, rows: int, variance: float) -> WaldTest:
        """Of the hypothesis that a fit with these `coordinates` is noise, with this `variance` in a row."""
        k = self.shrinkage
        statistic = float(np.sum(coordinates**2 / k))
        z = rows**2 * (statistic - variance * k.sum() / rows) / (variance * np.sqrt(2 * rows * (rows - 1) * k @ k))
        return WaldTest(statistic, float(z), tails.student_tail(z, np.inf), float(k.sum()))


def wald_test(
    study: Study,
    estimate: Estimate,
    rows: int,
    function: Callable[[Mapping[str, Any]], Any],
    noise: float | None = None,
    inputs: Floats | None = None,
) -> WaldTest:
    if noise is not None and not 0 < noise < np.inf:
        raise InputError("noise is the standard deviation of a row's noise, and must be a positive number")
    if rows < 2:
        raise InputError("the Wald test needs a model of 2 rows or more")
    basis = basis_for(study)
    with serial_blas():
        spectrum = Spectrum.of(study, inputs)
        null = spectrum.coordinates(questions.coefficients_of(basis, study, function, None))
    # The paper fits y − f₀. Sites have fitted y, so f₀ is shrunk here as their penalty would have shrunk it.
    gap = spectrum.coordinates(estimate.coefficients) - spectrum.shrinkage * null
    variance = estimate.row_variance * basis.outcome_width**2 if noise is None else noise**2
    result = spectrum.test(gap * basis.outcome_width, rows, variance)

    if not study.independent_rows:
        log.warning("the Wald test assumes independent rows, and this study's are not: its p-value may be far too low")
    seen = np.sum(spectrum.coordinates(estimate.error_root) ** 2) * basis.outcome_width**2
    if (ratio := seen / (variance * result.effective_dimension / rows)) > _SUSPECT_RATIO:
        log.warning(
            "the curve's squared error is %.3g times what the Wald test assumes, so do not rely on its p-value: "
            "rows are dependent, sites are small, or the inputs are not spread as assumed",
            ratio,
        )
    return result


def _fixed_penalty(study: Study) -> float:
    settings, terms = study.model, basis_for(study).terms
    if settings.aggregation != "mean" or not settings.penalty:
        raise InputError('the Wald test needs a model fitted with aggregation = "mean" and a fixed penalty in [model]')
    if not settings.length_scale and any(term.kernel.has_length and term.smooth for term in terms):
        raise InputError(
            'the Wald test needs one kernel at all sites; fix model.length_scale, or use kernel = "spline"'
        )
    return settings.penalty


def _gram(basis: Basis, inputs: Floats | None) -> Floats:
    if inputs is None:
        unit = basis.snap_to_levels(latin_hypercube(_EVEN_POINTS, len(basis.columns)))
    else:
        unit = basis.scale(inputs[:, np.isfinite(inputs).all(axis=0)])
        if unit.shape[1] < basis.size:
            raise InputError(f"the sample of inputs has {unit.shape[1]} usable rows; give at least {basis.size}")
    chunks = (basis(unit[:, start : start + basis.chunk]) for start in range(0, unit.shape[1], basis.chunk))
    return sum(features @ features.T for features in chunks) / unit.shape[1]
