"""How large an ε can be shown from the releases themselves, for the person who moves them most."""

import numpy as np
from scipy.optimize import brentq
from scipy.stats import beta, norm

from benchmarks.audit_view import SITES
from benchmarks.private_fit import DELTA, with_privacy
from benchmarks.scenarios import unit_study
from fedrobust.site.measure import measure
from fedrobust.site.policy import Policy
from fedrobust.site.private import bounded_sums
from fedrobust.tables.rows import Rows, pool


def shown_epsilon(runs, doubt=0.01):
    """Two lower bounds for a study with ε = 1, each wrong with at most this chance.

    The first counts errors and assumes nothing. The second takes the noise to be normal, and is much sharper. One
    of the three sites colludes, so its release is known and is left out of the sum.
    """
    line = {"y": {"range": [0, 1]}, "x0": {"range": [0, 1], "linear": True}}
    study, rng = with_privacy(unit_study(1, person="id").replace(columns=line), SITES), np.random.default_rng(0)
    own, other = (Rows(rng.random((1, 20)), rng.random(20), np.arange(20)) for _ in range(2))
    people = [Rows(np.full((1, 200), x), np.ones(200), np.zeros(200, dtype=int)) for x in np.linspace(0, 1, 41)]
    person = max(people, key=lambda rows: np.linalg.norm(bounded_sums(study, rows)))
    direction = np.array(bounded_sums(study, person), dtype=float)

    def seen(*sites):
        parts = [measure(study, rows, Policy(), b"") for rows in sites]
        return direction @ sum(np.r_[part.table[:, 0], part.totals] for part in parts)

    absent, present = (np.array([seen(rows, other) for _ in range(runs)]) for rows in (own, pool([own, person])))
    return _by_counting(absent, present, doubt), _if_normal(absent, present, doubt)


def _by_counting(absent, present, doubt):
    """By Clopper and Pearson's limits, at a few thresholds that are set on runs which are then put aside."""
    aside = len(absent) // 10
    cuts = absent[:aside].mean() + absent[:aside].std() * np.array([0.5, 1, 1.5, 2, 2.5])
    alarms, found = (np.sum(seen[aside:, None] > cuts, axis=0) for seen in (absent, present))
    count, each = len(absent) - aside, doubt / (2 * len(cuts))
    least_found = np.nan_to_num(beta.ppf(each, found, count - found + 1))
    most_alarms = beta.isf(each, alarms + 1, count - alarms)
    return float(np.log(np.max((least_found - DELTA) / most_alarms, initial=1)))


def _if_normal(absent, present, doubt):
    shift = (present.mean() - absent.mean()) / np.sqrt((present.var() + absent.var()) / 2)
    shift -= norm.isf(doubt) * np.sqrt((2 + shift**2 / 4) / len(absent))

    def excess_delta(epsilon):
        tail = np.exp(epsilon + norm.logcdf(-shift / 2 - epsilon / shift))
        return norm.cdf(shift / 2 - epsilon / shift) - tail - DELTA

    return brentq(excess_delta, 0, 1e6) if shift > 0 and excess_delta(0) > 0 else 0.0
