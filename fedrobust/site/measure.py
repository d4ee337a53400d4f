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
from fedrobust.site.contribution import Contribution
from fedrobust.site.fit import LocalFit, fit_site
from fedrobust.site.perturb import perturbed
from fedrobust.site.policy import Policy
from fedrobust.site.precision import precision
from fedrobust.site.private import noisy_evidence
from fedrobust.tables.rows import Rows

_LUCK = 4  # fitted to simulations with few blocks


def measure(study: Study, rows: Rows, policy: Policy, seed: bytes, site: str = "") -> Evidence:
    """`rows` have been screened. `seed` must be secret, or the noise can be taken off and each block's score read."""
    check_deployable(study)
    with serial_blas():
        if study.privacy:
            return noisy_evidence(study, rows)
        return sums(study, rows, policy, np.random.default_rng(int.from_bytes(seed)), site).on_grid(study)


def sums(study: Study, rows: Rows, policy: Policy, rng: np.random.Generator, site: str = "") -> Sums:
    basis = basis_for(study)
    arranged = arrange(study, basis, rows)
    fit = fit_site(basis, arranged)
    own = exact = Contribution.exact(arranged, fit, rng)
    if policy.adds_noise(study):
        own = perturbed(basis, rows, arranged, fit, exact, len(study.sites) or 1, rng)

    row_weight, squares = float(own.weights.sum()), float(own.scores @ own.scores)
    row_squares = float(np.einsum("i,i", own.weights, own.weights))
    block_squares = row_squares if rows.person is None else _person_squares(rows, arranged, own.weights)
    if study.shares_clock:
        replicates = own.blocks @ np.eye(REPLICATES)[arranged.run_blocks]
        spread = slow_waves(replicates, replicates[basis.straight])
        freedom = float(spread.shape[1])
    else:
        spread, replicates = own.blocks, own.blocks @ rng.standard_normal((own.blocks.shape[1], REPLICATES))
        freedom = min(row_weight**2 / block_squares, spread.shape[1]) - 1

    weight, totals = 1.0, dict[str, float]()
    if study.model.aggregation == "mean":
        parts, squares = _curve(study, fit, own.scores, replicates), squares / fit.slope**2
    else:
        if study.model.weights == "precision":
            weight = precision(fit, float(exact.scores @ exact.scores) / len(rows), freedom + 1)
            # A site whose residuals are small by luck gets more weight and shows less noise. This makes up for both.
            blocks = 3 * freedom if study.shares_clock else freedom + 1
            replicates *= np.sqrt((1 + _LUCK / blocks) * fit.few_rows_factor)
        equations = _equations(study, arranged, fit, own, replicates, rng)
        parts = {name: weight * part for name, part in equations.items()} | {"added_noise": weight**2 * own.noise}
        parts["comparison"], totals = comparison(basis, fit, own, spread, freedom, rng)
    if study.model.site_curves:
        draws = fit.error_draws(spread, exact.scores, rng, CURVE_DRAWS)
        parts["site_curves"] = np.kron(np.array(sorted(study.sites)) == site, np.c_[fit.coefficients, draws])
    totals |= {
        "rows": len(rows),
        "people": rows.people,
        "left_out": rows.left_out.total(),
        "weight": weight * row_weight,
        "weight_squares": weight**2 * row_squares,
        "block_squares": weight**2 * block_squares,
        "score_squares": weight**2 * squares,
        "tied_rows": len(rows) * fit.mostly_tied,
    }
    return Sums(parts, totals)


def _person_squares(rows: Rows, arranged: Arranged, weights: Floats) -> float:
    """The sum of each person's squared weight. People who share a block count at its mean weight."""
    assert rows.person is not None
    sizes = np.bincount(rows.person).astype(float)
    by_block = np.add.reduceat(weights, arranged.run_starts)
    return float(sizes @ sizes * (by_block @ by_block) / (arranged.run_sizes @ arranged.run_sizes))


def _curve(study: Study, fit: LocalFit, scores: Floats, replicates: Floats) -> dict[str, Floats]:
    """The site's own curve and draws of its error, times its rows."""
    # Smoothing bias does not average out over sites, so every site draws it alike.
    bias = fit.bias_draws(scores, np.random.default_rng(0), REPLICATES)
    bias /= np.sqrt(REPLICATES) if study.shares_clock else 1
    return {"fit": len(scores) * fit.coefficients, "replicates": len(scores) * (fit.gain @ replicates + bias)}


def _equations(
    study: Study, rows: Arranged, fit: LocalFit, own: Contribution, replicates: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """The site's estimating equations H β = fit, and their noise."""
    count, size = eras(study), len(replicates)
    if count == 1:
        noise = np.sqrt(own.noise)[:, None] * rng.standard_normal((size, 1 + REPLICATES))
        information, fits = own.information[None].copy(), own.fit[:, None] + noise[:, :1]
        replicates = replicates + noise[:, 1:] + own.blur_error
    else:
        information, score_sums = np.zeros((count, size, size)), np.zeros((count, size))
        present = rows.eras(count)
        starts = np.array([era.start for era in present.values()])
        information[[*present]] = [fit.curvature.part(fit.design, era) for era in present.values()]
        score_sums[[*present]] = fit.design.sums(fit.loss.score(fit.solution.residual), starts).T
        fits = (information @ fit.coefficients + score_sums).T
    parts = {"fit": fits, "probes": np.hstack(list(information)), "replicates": replicates}
    if study.model.site_intercepts:
        # Every equation but the intercept's own is taken about this site's means.
        means = own.information[1:, :1] / own.information[0, 0]
        for part in parts.values():
            part[1:] -= means * part[0]
    return parts
