"""What a site adds to the study's estimating equations."""

from dataclasses import dataclass

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.evidence import REPLICATES
from fedrobust.site.blocks import Arranged
from fedrobust.site.fit import TIED_NOISE, LocalFit


@dataclass(frozen=True)
class Contribution:
    """H β = fit, with what is known of its error, and the noise that is still to be added to it."""

    information: Floats
    fit: Floats
    scores: Floats  # each row's, weighted
    weights: Floats  # each row's
    blocks: Floats  # Σ score · φ, in a column for each run of rows
    blur_error: Floats  # a draw for each replicate
    noise: Floats  # a variance for each feature
    comparison_noise: Floats

    @staticmethod
    def exact(rows: Arranged, fit: LocalFit, rng: np.random.Generator) -> "Contribution":
        scores = fit.left_out_scores()  # the fit's own residuals would understate the noise
        if fit.mostly_tied:
            scores += TIED_NOISE * rng.standard_normal(len(scores))
        size, right_side = len(fit.score_sum), fit.information @ fit.coefficients + fit.score_sum
        blocks, weights = fit.design.sums(scores, rows.run_starts), np.broadcast_to(1.0, len(scores))
        nothing = np.zeros((size, REPLICATES)), np.zeros(size), np.zeros(size)
        return Contribution(fit.information, right_side, scores, weights, blocks, *nothing)
