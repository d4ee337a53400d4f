"""From a site's rows to the evidence that it releases."""

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import basis_for
from fedrobust.public.evidence import CURVE_DRAWS, REPLICATES, Evidence, Sums, check_deployable, eras
from fedrobust.public.memory import slow_waves
from fedrobust.public.study import Study
from fedrobust.public.threads import serial_blas
from fedrobust.site.blocks import Arranged, arrange
from fedrobust.site.comparison import comparison
from fedrobust.site.fit import TIED_NOISE, LocalFit, fit_site
from fedrobust.site.private import noisy_evidence
from fedrobust.tables.rows import Rows

_LEAST_VARIANCE = (1 / 200) ** 2  # no site counts as more precise than this, in shares of the outcome's range
_FEW_ROWS = 20
_LUCK = 4  # fitted to simulations with few blocks


def measure(study: Study, rows: Rows, seed: bytes, site: str = "") -> Evidence:
    """`rows` have been screened. `seed` must be secret, or the replicates give away each block's score."""
    check_deployable(study)
    with serial_blas():
        if study.privacy:
            return noisy_evidence(study, rows)
        return sums(study, rows, np.random.default_rng(int.from_bytes(seed)), site).on_grid(study)


def sums(study: Study, rows: Rows, rng: np.random.Generator, site: str = "") -> Sums:
    basis = basis_for(study)
    arranged = arrange(study, basis, rows)
    fit = fit_site(basis, arranged)
    # The fit's own residuals would understate the noise.
    score = fit.left_out_scores()
    if fit.mostly_tied:
        score += TIED_NOISE * rng.standard_normal(len(score))
    noise, squares = fit.design.sums(score, arranged.run_starts), float(score @ score)
    block_squares = len(rows) if rows.person is None else float(np.sum(np.bincount(rows.person) ** 2.0))
    if study.shares_clock:
        replicates = noise @ np.eye(REPLICATES)[arranged.run_blocks]
        noise = slow_waves(replicates, replicates[basis.straight])
        freedom = float(noise.shape[1])
    else:
        replicates = noise @ rng.standard_normal((noise.shape[1], REPLICATES))
        freedom = min(len(rows) ** 2 / block_squares, noise.shape[1]) - 1

    parts: dict[str, Floats] = {}
    totals: dict[str, float] = {}
    if study.model.aggregation == "mean":
        weight, squares = 1.0, squares / fit.slope**2
        # Smoothing bias does not average out over sites, so every site draws it alike.
        bias = _smoothing_bias(fit, squares / len(rows), np.random.default_rng(0), REPLICATES)
        bias /= np.sqrt(REPLICATES) if study.shares_clock else 1
        parts = {"fit": len(rows) * fit.coefficients, "replicates": len(rows) * (fit.gain @ replicates + bias)}
    else:
        weight = 1.0
        if study.model.weights == "precision":
            weight = _precision(fit, squares / len(rows), freedom + 1)
            # A site whose residuals are small by luck gets more weight and shows less noise. This makes up for both.
            blocks = 3 * freedom if study.shares_clock else freedom + 1
            replicates *= np.sqrt((1 + _LUCK / blocks) * fit.few_rows_factor)
        parts = {name: weight * part for name, part in _equations(study, arranged, fit, replicates).items()}
        parts["comparison"], totals = comparison(basis, fit, noise, freedom)
    if study.model.site_curves:
        draws = fit.gain @ noise @ rng.standard_normal((noise.shape[1], CURVE_DRAWS))
        draws += _smoothing_bias(fit, float(score @ score) / fit.slope**2 / len(rows), rng, CURVE_DRAWS)
        slot = np.array(sorted(study.sites)) == site
        parts["site_curves"] = np.kron(slot, np.column_stack([fit.coefficients, draws]))
    totals |= {
        "rows": len(rows),
        "people": rows.people,
        "left_out": rows.left_out.total(),
        "weight": weight * len(rows),
        "weight_squares": weight**2 * len(rows),
        "block_squares": weight**2 * block_squares,
        "score_squares": weight**2 * squares,
        "tied_rows": len(rows) * fit.mostly_tied,
    }
    return Sums(parts, totals)


def _equations(study: Study, rows: Arranged, fit: LocalFit, replicates: Floats) -> dict[str, Floats]:
    """The site's estimating equations H β = fit, and their noise."""
    count, size = eras(study), len(replicates)
    information, score_sums = np.zeros((count, size, size)), np.zeros((count, size))
    if count == 1:
        information[0], score_sums[0] = fit.information, fit.score_sum
    else:
        own = rows.eras(count)
        starts = np.array([era.start for era in own.values()])
        information[[*own]] = [fit.curvature.part(fit.design, era) for era in own.values()]
        score_sums[[*own]] = fit.design.sums(fit.loss.score(fit.solution.residual), starts).T
    parts = {
        "fit": (information @ fit.coefficients + score_sums).T,
        "probes": np.hstack(list(information)),
        "replicates": replicates.copy(),
    }
    if study.model.site_intercepts:
        # Every equation but the intercept's own is taken about this site's means.
        means = fit.information[1:, :1] / fit.information[0, 0]
        for part in parts.values():
            part[1:] -= means * part[0]
    return parts


def _smoothing_bias(fit: LocalFit, variance: float, rng: np.random.Generator, count: int) -> Floats:
    """Draws of what the penalty may have cost, given a row's `variance`."""
    root = fit.response * np.sqrt(variance * fit.slope * fit.penalty)
    vectors, spreads, _ = np.linalg.svd(root, full_matrices=False)
    # The symmetric root does not depend on the vectors' signs, so similar sites get similar draws.
    return (vectors * spreads) @ vectors.T @ rng.standard_normal((len(root), count))


def _precision(fit: LocalFit, mean_square: float, blocks: float) -> float:
    """Mean ψ′ over mean ψ², guarded, and scaled to at most 1."""
    variance = mean_square / fit.slope * (1 + 8 / blocks)  # a few blocks may look precise by luck
    # So may a curve through a few rows; the outcome's own spread owes nothing to it.
    trust = 1 / (1 + (_FEW_ROWS / len(fit.solution.residual)) ** 2)
    variance = max(variance, variance**trust * fit.spread ** (2 - 2 * trust))
    stuck = max(0.0, fit.tied - 0.25) / 3  # ties look like precision, but are more often a stuck sensor
    return _LEAST_VARIANCE / (_LEAST_VARIANCE + variance + stuck**2)
