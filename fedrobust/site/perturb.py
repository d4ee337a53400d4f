"""The default protection of a weighted release: a cap on influence, noise on the fit, and blur on the rest.

It is measured, in benchmarks.audit, and not proved: its sizes depend on the data.
"""

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import Basis
from fedrobust.public.blur import LEAST_BLUR, blur_for
from fedrobust.public.evidence import REPLICATES
from fedrobust.site.blocks import Arranged
from fedrobust.site.blur import blurred
from fedrobust.site.contribution import Contribution
from fedrobust.site.design import design_for
from fedrobust.site.fit import LocalFit
from fedrobust.site.influence import capped_weights
from fedrobust.tables.rows import Rows

# Noise is counted in people: the variance that so many people's scores would add to each feature.
_EVEN_NOISE, _EVEN_NOISE_PER_SITE = 4, 1 / 8  # over the whole study
_PEOPLE_PER_CLEAR_FEATURE = 10
_STEEPNESS, _MOST_FINE_NOISE = 6, 6  # for each of the site's people
_EDGE_BIAS = 1.5
_BLUR_COST = 2  # the most that blur may add to the site's variance, by a cautious estimate


def perturbed(
    basis: Basis,
    rows: Rows,
    arranged: Arranged,
    fit: LocalFit,
    exact: Contribution,
    sites: int,
    rng: np.random.Generator,
) -> Contribution:
    """A site does not know the others' sizes, and takes them to be its own."""
    people, starts = sites * rows.people, arranged.run_starts
    even, fine = noise = noise_levels(basis, people, sites)
    weights = capped_weights(basis, rows, arranged, fit, noise, sites)
    scores, information, score_sum, blocks = exact.scores, fit.information, fit.score_sum, exact.blocks
    coefficients = fit.coefficients
    if weights.min() < 1:
        information = information - fit.curvature.weighted(fit.design, 1 - weights)
        score_sum = fit.design.sums(weights * fit.loss.score(fit.solution.residual), starts[:1])[:, 0]
        # Where people with many rows differ from the rest, the weighted curve is another, and so are its residuals.
        share = float(weights.mean())
        step = fit.pooled_gain(information, 1 / share) @ (score_sum - share * fit.score_sum)
        coefficients, score_sum = coefficients + step, score_sum - information @ step
        scores = weights * (scores if fit.mostly_tied else fit.left_out_scores(step))
        blocks = fit.design.sums(scores, starts)

    blur_error = np.zeros_like(exact.blur_error)
    if blur := blur_for(basis, people):
        # H only weighs this site's curve against the others', so an error in it costs that times the curve's own.
        draws = fit.error_draws(exact.blocks, exact.scores, rng, REPLICATES)
        gain = fit.pooled_gain(information, sites)
        allowed = _BLUR_COST * REPLICATES * np.sum(blocks * (gain @ blocks))
        while blur >= LEAST_BLUR:
            design = design_for(basis, blurred(basis, arranged, blur, rng))
            moved = fit.curvature.weighted(design, weights)
            error = (moved - information) @ draws
            if (cost := np.sum(error * (gain @ error))) <= allowed:
                # Shifts carry rows past the data's edge, where the site's curve is further off than its prior says.
                blur_error = error + _EDGE_BIAS * (moved - information) @ fit.bias_draws(exact.scores, rng, REPLICATES)
                information, blocks = moved, design.sums(scores, starts)
                break
            blur *= np.clip(np.sqrt(allowed / cost), 0.3, 0.8)

    person = _one_person(basis, rows, fit, exact)
    # A row inside the threshold shows its whole residual, however small the scores are.
    unclipped = max(fit.noise**2 * len(rows) / float(exact.scores @ exact.scores + 1e-300), 1)
    lone, fine = person * unclipped, person * fine * (weights @ weights) * rows.people / len(rows)
    return Contribution(
        information,
        information @ coefficients + score_sum,
        scores,
        weights,
        blocks,
        blur_error,
        noise=lone * even / sites + fine,
        # This site alone may be comparing a line or level, so here it adds twice the noise of a whole study.
        comparison_noise=lone * 2 * _EVEN_NOISE * (np.arange(basis.size) > 0) + fine,
    )


def noise_levels(basis: Basis, people: float, sites: int) -> Floats:
    """For each feature: the study's even noise, which hides lone people, and a site's noise for each of its own.

    The second hides the bends that are too fine for this many people, which smoothing would discard anyway.
    """
    ordered = np.sort(basis.order)
    rank = (ordered.searchsorted(basis.order, "left") + ordered.searchsorted(basis.order, "right")) / 2
    fine = np.minimum((rank * _PEOPLE_PER_CLEAR_FEATURE / people) ** _STEEPNESS, _MOST_FINE_NOISE)
    return np.array([np.full(basis.size, _EVEN_NOISE + _EVEN_NOISE_PER_SITE * sites), fine * ~basis.straight])


def _one_person(basis: Basis, rows: Rows, fit: LocalFit, exact: Contribution) -> Floats:
    """The variance of one person's score, for a feature of size 1. It is larger in a term whose inputs stay put."""
    squares, sizes = np.sum(exact.blocks**2, axis=1), np.sum([np.diag(gram) for gram in fit.grams], axis=0)
    variances = np.full(basis.size, exact.scores @ exact.scores / len(rows))
    for features in (slice(0, 1), *(term.features for term in basis.terms)):
        variances[features] = max(variances[features][0], squares[features].sum() / (sizes[features].sum() + 1e-9))
    return variances * len(rows) / rows.people
