"""From a site's rows to the evidence that it releases."""

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import basis_for
from fedrobust.public.evidence import REPLICATES, Evidence, Sums, check_deployable
from fedrobust.public.study import Study
from fedrobust.public.threads import serial_blas
from fedrobust.site.blocks import arrange
from fedrobust.site.fit import TIED_NOISE, LocalFit, fit_site
from fedrobust.tables.rows import Rows

_LEAST_VARIANCE = (1 / 200) ** 2  # no site counts as more precise than this, in shares of the outcome's range
MIX = 0.5


def measure(study: Study, rows: Rows, seed: bytes) -> Evidence:
    """`rows` have been screened. `seed` must be secret, or the replicates give away each block's score."""
    check_deployable(study)
    with serial_blas():
        return _sums(study, rows, np.random.default_rng(int.from_bytes(seed))).on_grid(study)


def _sums(study: Study, rows: Rows, rng: np.random.Generator) -> Sums:
    basis = basis_for(study)
    arranged = arrange(study, basis, rows)
    fit = fit_site(basis, arranged)
    score = fit.loss.score(MIX * fit.left_out + (1 - MIX) * fit.residual)
    if fit.tied > 0.5:
        score += TIED_NOISE * rng.standard_normal(len(score))
    run_scores = fit.design.sums(score, arranged.run_starts)
    if study.shares_clock:
        multipliers = np.eye(REPLICATES)[arranged.run_blocks]
    else:
        multipliers = rng.standard_normal((len(arranged.run_blocks), REPLICATES))
    replicates, squares = run_scores @ multipliers, float(score @ score)

    information: Floats | None = None
    if study.model.aggregation == "mean":
        weight, curve = 1.0, len(rows) * fit.coefficients
        gain = fit.ridge.directions / (fit.slope * fit.ridge.information + fit.penalty)
        replicates, squares = len(rows) * gain @ (fit.ridge.directions.T @ replicates), squares / fit.slope**2
    else:
        weight = 1.0 if study.model.weights == "rows" else _precision(fit, squares / len(rows), len(arranged.run_starts))
        information = weight * fit.slope * fit.gram
        curve = information @ fit.coefficients + weight * fit.score_sum
    sizes = np.ones(len(rows)) if rows.person is None else np.bincount(rows.person)
    totals = {
        "rows": len(rows),
        "people": rows.people,
        "left_out": rows.left_out.total(),
        "weight": weight * len(rows),
        "block_squares": weight**2 * float(sizes @ sizes),
        "score_squares": weight**2 * squares,
        "tied_rows": len(rows) * (fit.tied > 0.5),
    }
    return Sums(curve, information, weight * replicates, totals)


def _precision(fit: LocalFit, mean_square: float, blocks: int) -> float:
    """Mean ψ′ over mean ψ², guarded, and scaled to at most 1."""
    variance = mean_square / fit.slope * (1 + 8 / blocks)  # a few blocks may look precise by luck
    stuck = max(0.0, fit.tied - 0.25) / 3  # ties look like precision, but are more often a stuck sensor
    return _LEAST_VARIANCE / (_LEAST_VARIANCE + variance + stuck**2)
