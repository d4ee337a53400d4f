"""Small studies in which the default protection misleads the tests: python -m benchmarks.hard_cases [RUNS]

The level x1 has no effect, and all three sites draw on one population.
"""

import sys

import numpy as np
from scipy.special import expit

from benchmarks.private_fit import dealt
from benchmarks.scenarios import federate, unit_study
from fedrobust.site.policy import NO_PROTECTION, Policy
from fedrobust.tables.rows import Rows

COLUMNS = {"y": {"range": [-30, 30]}, "x0": {"range": [0, 1]}, "x1": {"levels": ["a", "b"]}}
STUDY = unit_study(2, person="id").replace(columns=COLUMNS)


def steep_step(x, rng):
    """Each person's level, true outcome and number of rows. The level mostly says which side of the step they are."""
    return rng.normal(x, 0.1) > 0.5, 10 * expit((x - 0.5) / 0.04), 5


def few_with_most_rows(x, rng):
    many = rng.random(len(x)) < 0.1
    return rng.integers(2, size=len(x)), 3.3 * many, np.where(many, 100, 3)


def rejections(case, people, policy, runs):
    """Percent of runs in which the level's test, and the test that sites agree, reject at 5%."""
    p_values = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        level, truth, visits = case(x := rng.random(people), rng)
        person = np.arange(people).repeat(visits)
        rows = Rows(np.array([x, level])[:, person], rng.normal(rng.normal(truth)[person]), person)
        model = federate(STUDY, dealt(rows, 3), policy)
        p_values.append([model.test_effect("x1"), model.agreement_p_value])
    return 100 * np.mean(np.array(p_values, dtype=float) < 0.05, axis=0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    for case, sizes in ((steep_step, (90, 150, 300)), (few_with_most_rows, (300, 900))):
        for people in sizes:
            default, off = (rejections(case, people, policy, runs).round(1) for policy in (Policy(), NO_PROTECTION))
            print(f"{case.__name__}, {people} people: default {default}, off {off}", flush=True)
