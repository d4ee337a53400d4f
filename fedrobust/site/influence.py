"""Weights that keep any one person from deciding the curve anywhere."""

import numpy as np

from fedrobust.public.arrays import Floats, Ints
from fedrobust.public.basis import Basis
from fedrobust.site.blocks import Arranged
from fedrobust.site.design import Design, design_for
from fedrobust.site.fit import LocalFit
from fedrobust.tables.rows import Rows

_SIGNAL = 0.25  # the variance of what a lone person shows, over that of the noise that hides it
_MOST_SITES = 3  # other sites are trusted to have people like this site's, but only this many
_ROUNDS = 6


def capped_weights(basis: Basis, rows: Rows, arranged: Arranged, fit: LocalFit, noise: Floats, sites: int) -> Floats:
    """A weight of at most 1 for each row, from the inputs alone, so that the fit stays unbiased.

    A person's influence at a row is how far the unsmoothed curve moves there when all their outcomes move by 1.
    Other people hold it down, and so does `noise`, which is in people for each feature: in a first line what the
    whole study has, and in a second what this site adds for each of its own people.
    """
    alike, per_person = min(sites, _MOST_SITES), len(rows) / rows.people
    limit = _SIGNAL / (1 + alike * _SIGNAL)  # the influence counts the person's own rows among those that hide them
    weights, gram = np.ones(len(rows)), np.sum(fit.grams, axis=0)

    def cover(gram: Floats) -> Floats:
        return np.diag(per_person * noise[0] + alike * gram[0, 0] * noise[1]) + alike * gram

    sizes = arranged.run_sizes
    excess = np.maximum(sizes * len(rows) / (sizes @ sizes), 1)  # the noise is only as large as a usual person
    most_rows = 1 if rows.person is None else np.bincount(rows.person).max()
    if most_rows * excess.max() * basis.longest_square < limit * np.linalg.eigvalsh(cover(gram))[0]:
        return weights

    own = fit.design.sums(weights, arranged.run_starts)
    influence = fit.design.times_by_run(np.linalg.solve(cover(gram), own) * excess, arranged.run_starts)
    doubtful = np.flatnonzero(np.abs(influence) > limit / 4)  # the margin is for the cover that these rows will lose
    weights[doubtful] = 0
    # Weights rise from zero, so nobody ever counts on more cover than the others will give.
    for _ in range(_ROUNDS):
        if not len(doubtful):
            break
        design, run = design_for(basis, arranged.unit[:, doubtful]), arranged.run_starts.searchsorted(doubtful, "right")
        hidden_by = cover(gram - design.gram(1 - weights[doubtful] ** 2))
        influence = _influence(design, np.linalg.inv(hidden_by), own, run - 1) * excess[run - 1]
        weights[doubtful] = np.sqrt(limit / np.maximum(influence, limit))
        doubtful = doubtful[influence > limit]
    return weights


def _influence(design: Design, inverse: Floats, own: Floats, run: Ints) -> Floats:
    """At each row, the larger of its own influence and its person's. `own` is Σ φ for each run."""
    runs, starts = np.unique(run, return_index=True)
    return np.maximum(design.quadratic(inverse), np.abs(design.times_by_run(inverse @ own[:, runs], starts)))
