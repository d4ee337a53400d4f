"""Power beside that of the same test on pooled data: python -m benchmarks.power [RUNS]"""

import sys

import numpy as np

from benchmarks.scenarios import NOISE, federate, unit_study
from fedrobust.site.policy import NO_PROTECTION
from fedrobust.tables.rows import Rows

ROWS = 2000


def power(sites, runs, height=0.07, policy=None):
    """Of the test of no effect, against half a sine wave that the pooled test finds about half the time."""
    study, found = unit_study(1), 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        x = rng.random((1, ROWS))
        rows = Rows(x, height * np.sin(np.pi * x[0]) + NOISE * rng.standard_normal(ROWS))
        parts = [rows.select(part) for part in np.array_split(np.arange(ROWS), sites)]
        found += federate(study, parts, policy).test_effect("x0") < 0.05
    return found / runs


if __name__ == "__main__":
    runs, many = int(sys.argv[1]) if sys.argv[1:] else 500, round(ROWS**0.7)
    print(f"pooled, without noise: {100 * power(1, runs, policy=NO_PROTECTION):.1f}%")
    for sites in (3, 20, many):
        print(f"{sites} sites: {100 * power(sites, runs):.1f}%", flush=True)
    print(f"{many} sites, with no effect to find: {100 * power(many, runs, height=0):.1f}%")
