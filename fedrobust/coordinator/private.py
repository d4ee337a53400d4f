"""From the noisy sum of a differentially private study to a model. Nothing here can weaken the guarantee.

The sum gives equations G β = b with noise on both sides. Their error has three known sources: sampling, the noise in
b, and the noise in G times β. Weighted by its inverse they are an ordinary linear model, and each term's prior is
tuned by its marginal likelihood. Bands use a prior averaged over all that the sum cannot rule out, so that a bend
which the noise hides widens them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedrobust.coordinator import curves, hypotheses
from fedrobust.coordinator.equations import UNDERSMOOTH, Equations
from fedrobust.coordinator.estimate import Estimate
from fedrobust.coordinator.model import CountErrors, Model, TermResult
from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.evidence import Evidence
from fedrobust.public.noise import share_scale
from fedrobust.public.privacy import Layout
from fedrobust.public.study import Study
from fedrobust.public.terms import Lengths, TermBasis, square_root

_STRETCHES = (2.8, 2.0, 1.4, 1.0)
_LINES = np.geomspace(0.25, 2, 7)  # the sizes that lines and levels may have, in spreads of the outcome
_BENDS = np.geomspace(0.1, 2, 10)
_LEVEL_SPREAD = 0.3  # of the intercept, as a share of the outcome's range
_SWEEPS = 5
_FEWEST_DEGREES = 3.0


def private_model(study: Study, total: Evidence, sites: Sequence[str]) -> Model:
    noisy = _NoisySum(study, total, len(sites))
    basis = noisy.basis
    lines = [
        _Part(np.diag(basis.embed(term, 1.0 * term.straight[:, None])[:, 0])[None], _LINES) for term in basis.terms
    ]
    bends = [_Part(_bend_shapes(basis, term), _BENDS) for term in basis.terms]
    parts = [part for part in (*lines, *bends) if part.shapes.any()]
    level = np.diag(np.eye(basis.size)[0]) * _LEVEL_SPREAD**2

    # The error's covariance depends on the curve, so the two are found in turn.
    coefficients, doubt = noisy.mean * np.eye(basis.size)[0], np.zeros_like(level)
    for _ in range(_SWEEPS):
        row_variance = noisy.row_variance(coefficients)
        design, target = noisy.whitened(coefficients, doubt, row_variance)
        for part in parts:
            others = level + sum(other.likely for other in parts if other is not part)
            part.tune(design, target, others, noisy.spread)
        coefficients, doubt = _posterior(design, target, level + sum(part.likely for part in parts))
    wide_coefficients, wide_doubt = _posterior(design, target, level + sum(part.wide for part in parts))
    gap = wide_coefficients - coefficients

    information, freedom = design.T @ design, max(noisy.people - 1, _FEWEST_DEGREES)
    rows, weight = noisy.rows, information[0, 0]
    equations = Equations(information, target @ design, design.T, rows, weight, freedom, 1.0, information, [])
    flexibility = np.diag(doubt @ information)
    terms = []
    for term, own in zip(basis.terms, bends, strict=True):
        nuisance = [square_root(UNDERSMOOTH * part.wide) for part in bends if part is not own]
        curved = not term.straight.all() and term.kernel.has_length
        terms.append(
            TermResult(
                length_scales=_lengths(basis, term)[own.best_shape] if curved else None,
                penalty=None,
                parameters=flexibility[term.features].sum(),
                straightened=False,
                contrasts=hypotheses.contrasts(basis, equations, term, nuisance),
                support=curves.support(term, noisy.least_gram, noisy.people),
            )
        )
    error_root = square_root(wide_doubt + np.outer(gap, gap), 1e-13)
    return Model(
        study=study,
        sites=tuple(sorted(sites)),
        rows=round(noisy.rows),
        people=round(noisy.people),
        count_errors=noisy.count_errors,
        rows_left_out=None,
        tied_rows=0,
        effective_rows=noisy.people,
        estimate=Estimate(coefficients, error_root, freedom, row_variance),
        average=noisy.average,
        terms=tuple(terms),
        whole=hypotheses.contrasts(basis, equations, None),
        agreement_p_value=None,
    )


class _NoisySum:
    """G and b are in the damped features, where noise is the same in all directions. Coefficients never are."""

    def __init__(self, study: Study, total: Evidence, sites: int) -> None:
        layout = Layout(study)
        self.basis, self.damping = layout.basis, layout.damping
        moments, people, rows = layout.unpack(np.concatenate([total.table[:, 0], total.totals]))
        errors, people_error, rows_error = layout.unpack(np.full(len(layout.gains), share_scale(study) * sites**0.5))
        self.people = max(people, 1.0)
        self.rows = max(rows, self.people) if study.person else self.people
        self.count_errors = CountErrors(people_error, rows_error if study.person else people_error)

        # A release holds twice the scaled outcome.
        self.gram, self.fit, self.squares = moments[:-1, :-1], moments[:-1, -1] / 2, moments[-1, -1] / 4
        self.gram_error, self.fit_error, self.squares_error = errors[0, 1], errors[0, -1] / 2, errors[-1, -1] / 4
        self.first = max(self.gram[0, 0], 2 * errors[0, 0])
        self.weight = self.first / self.damping[0] ** 2  # of all people
        self.mean = float(np.clip(self.fit[0] * self.damping[0] / self.first, -0.5, 0.5))
        self.spread = np.sqrt(self.row_variance(self.mean * np.eye(self.basis.size)[0]))

        values, vectors = np.linalg.eigh(self.gram)
        # Directions that noise alone could have made would pass for information. The strongest always stays.
        used = values >= min(self.gram_error * np.sqrt(len(values)), values[-1])
        self.values, self.vectors = values[used], vectors[:, used]

    def row_variance(self, coefficients: Floats) -> float:
        """The mean squared residual, at the high end of what the noise allows."""
        damped = coefficients / self.damping
        size, squares = damped @ damped, self.squares - damped @ (2 * self.fit - self.gram @ damped)
        error = np.sqrt(self.squares_error**2 + 4 * self.fit_error**2 * size + 2 * (self.gram_error * size) ** 2)
        return float(min((max(squares, 0) + error) / self.weight, 0.25))

    def whitened(self, coefficients: Floats, doubt: Floats, row_variance: float) -> tuple[Floats, Floats]:
        """A and t, such that t − A β is standard normal noise, or less."""
        second = (np.outer(coefficients, coefficients) + doubt) / self.damping / self.damping[:, None]
        # Sampling error is taken at its largest, as if all of a person's rows erred alike.
        variances = row_variance * self.values.clip(0) + self.fit_error**2 + self.gram_error**2 * np.trace(second)
        root = np.linalg.cholesky(np.diag(variances) + self.gram_error**2 * self.vectors.T @ second @ self.vectors)
        design = (self.vectors * self.values).T / self.damping
        return np.linalg.solve(root, design), np.linalg.solve(root, self.fit @ self.vectors)

    @property
    def average(self) -> Floats:
        """Of the features over all people, drawn towards their average over the ranges where noise prevails."""
        average = self.gram[0] / self.damping / (self.damping[0] * self.weight)
        error = self.gram_error / self.damping / (self.damping[0] * self.weight)
        return np.r_[1, (average / (1 + (2 * error) ** 2))[1:]]

    @property
    def least_gram(self) -> Floats:
        """Σ φφᵀ, less twice the noise in any quadratic form of it, so that noise is not taken for people."""
        least = self.gram - 2 * np.sqrt(2) * self.gram_error * np.eye(len(self.gram))
        least[0, 0] = max(least[0, 0], self.first / 2)
        return least / self.damping / self.damping[:, None]


@dataclass
class _Part:
    """The prior of one term's lines, or of its bends: one of a few shapes, at one of a few sizes."""

    shapes: Floats  # covariances of all coefficients
    sizes: Floats

    def __post_init__(self) -> None:
        self.likely = self.wide = np.zeros_like(self.shapes[0])
        self.best_shape = 0

    def tune(self, design: Floats, target: Floats, others: Floats, spread: float) -> None:
        root = np.linalg.cholesky(np.eye(len(target)) + design @ others @ design.T)
        design, target = np.linalg.solve(root, design), np.linalg.solve(root, target)
        values, vectors = np.linalg.eigh(design @ self.shapes @ design.T)
        variances = np.minimum(self.sizes * spread, _LEVEL_SPREAD) ** 2
        totals = 1 + variances[:, None, None] * values.clip(0)
        log_likelihood = -np.sum(np.log(totals) + (target @ vectors) ** 2 / totals, axis=2) / 2
        chances = np.exp(log_likelihood - log_likelihood.max())
        chances /= chances.sum()
        by_shape = chances.sum(axis=0)
        self.best_shape = int(by_shape.argmax())
        self.likely = np.exp(np.log(variances) @ chances.sum(axis=1)) * np.tensordot(by_shape, self.shapes, 1)
        self.wide = np.tensordot(variances @ chances, self.shapes, 1)


def _lengths(basis: Basis, term: TermBasis) -> list[Lengths]:
    return [*dict.fromkeys(basis.lengths(term, stretch) for stretch in _STRETCHES)]


def _bend_shapes(basis: Basis, term: TermBasis) -> Floats:
    """Each with a mean square of 1 over the ranges."""
    roots = [basis.root(term, lengths) for lengths in _lengths(basis, term)]
    return np.array([root @ root.T / (np.sum(root**2) or 1) for root in roots])


def _posterior(design: Floats, target: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The coefficients' mean and covariance."""
    root = square_root(prior)
    seen = design @ root
    gain = root @ np.linalg.inv(np.linalg.cholesky(np.eye(root.shape[1]) + seen.T @ seen)).T
    return gain @ (gain.T @ (target @ design)), gain @ gain.T
