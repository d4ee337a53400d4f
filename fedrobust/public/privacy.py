"""What a release says in a differentially private study, and how far one person can move it.

Each row becomes a vector v: its features, damped and cut to length at most 1, and then its outcome, scaled to
[−1, 1]. A release is the sum over people of the mean of v·vᵀ over their rows, and two counts. One person thus adds at
most 1, in Euclidean norm, to each of the five parts in `_SHARES`. Each part is multiplied by `UNIT` times the root of
its share, and the shares add up to 1, so one person moves the whole release by at most `UNIT`.
"""

from functools import cached_property

import numpy as np

from fedrobust.public.arrays import Floats
from fedrobust.public.basis import basis_for
from fedrobust.public.study import Study

UNIT = 2**24  # a release is whole numbers, so that noise can be exact; this many steps are one person's worth
TOTALS = ("people", "rows")

_SHARES = {"features": 0.40, "fit": 0.52, "squares": 0.05, "people": 0.02, "rows": 0.01}
_DAMPING = 0.7  # fine bends get less of the budget, since only large studies could resolve them
_REACH = 0.7  # of the features' mean squared length over the ranges; a row with more is weighted down


class Layout:
    """A private release as one vector: the upper triangle of Σ v·vᵀ, and then the `TOTALS`."""

    def __init__(self, study: Study) -> None:
        assert study.privacy
        self.basis = basis_for(study)
        self.triangle = np.triu_indices(self.basis.size + 1)
        self.counted_rows = study.privacy.counted_rows if study.person else 1

    @cached_property
    def damping(self) -> Floats:
        """What each feature is multiplied by."""
        damping = np.maximum(self.basis.order, 1) ** -_DAMPING
        return damping / np.sqrt(_REACH * np.sum(damping**2))

    @cached_property
    def gains(self) -> Floats:
        """What each number is multiplied by: whole numbers, rounded down."""
        (first, second), outcome = self.triangle, self.basis.size
        # An entry off the diagonal stands for two in the matrix's norm.
        shares = _SHARES["features"] * np.where(first == second, 1, 2)
        shares[second == outcome] = _SHARES["fit"]
        shares[-1] = _SHARES["squares"]
        return np.floor(UNIT * np.sqrt([*shares, *(_SHARES[name] for name in TOTALS)]) * (1 - 1e-12))

    @property
    def sensitivity(self) -> float:
        """The most that one person can move the vector. Rounding the site's sums adds under 1 to each entry."""
        return UNIT + float(np.ceil(np.sqrt(len(self.gains))))

    def unpack(self, values: Floats) -> tuple[Floats, float, float]:
        """Σ v·vᵀ and the numbers of people and rows."""
        values = values / self.gains
        moments = np.empty((self.basis.size + 1,) * 2)
        moments[self.triangle] = moments.T[self.triangle] = values[: -len(TOTALS)]
        return moments, float(values[-2]), float(values[-1]) * self.counted_rows


def guarantee(study: Study) -> list[str]:
    """What differential privacy promises in this study, and what it does not, in plain sentences."""
    assert study.privacy
    privacy, colluding = study.privacy, study.privacy.colluding_sites
    who = "each person, with all of their rows," if study.person else "each row, which the study says is one person,"
    allies = f"even with the help of up to {colluding} of the other sites" if colluding else "if no site helps it"
    if study.sites and colluding >= len(study.sites) - 1:
        allies = "even with the help of every other site"
    return [
        f"The sum over all sites is differentially private for {who} with ε = {privacy.epsilon:g} and "
        f"δ = {privacy.delta:g}. So is all that is made from it, counts included.",
        f"Whatever else is known, a test for whether a person took part that wrongly flags 5% of outsiders finds at "
        f"most {_most_found(privacy.epsilon, privacy.delta, 0.05):.0%} of those who did.",
        f"This holds against the coordinator {allies}.",
        "Someone with rows at several sites, or under several ids, counts as several people and is less protected. "
        "Further studies on the same people add to the loss, and a study without [privacy] has no such bound.",
    ]


def _most_found(epsilon: float, delta: float, false_alarms: float) -> float:
    growth = np.exp(min(epsilon, 50))
    most = min(growth * false_alarms + delta, 1 - (1 - false_alarms - delta) / growth)
    return float(np.ceil(100 * most) / 100)
