"""Error against a known truth, over that of exact pooling: python -m benchmarks.accuracy [SEEDS] [SHAPE]"""

import sys

import numpy as np

from benchmarks import peers
from benchmarks.scenarios import SHAPES, error, federate, probe_points, sites_of, unit_study
from fedrobust.site.policy import NO_PROTECTION, Policy
from fedrobust.tables.rows import pool

ROWS = 200
EVERYWHERE = ("none", "different ranges", "10% outliers")
AT_ONE_SITE = ("one noisy site", "one site with 30% outliers", "one stuck sensor")


def mean_error(shape, sites, trouble, seeds, pooled=False, loss="huber", policy=None):
    inputs, joint, truth = SHAPES[shape]
    study = unit_study(inputs, joint, {"loss": loss})
    samples = (sites_of(shape, sites, ROWS, trouble, seed) for seed in range(seeds))
    models = (federate(study, [pool(s)], NO_PROTECTION) if pooled else federate(study, s, policy) for s in samples)
    return np.mean([error(model, truth) for model in models])


def over_pooled(shape, sites, trouble, seeds):
    """From exact sums, and under the default policy."""
    pooled = mean_error(shape, sites, trouble, seeds, pooled=True)
    return [mean_error(shape, sites, trouble, seeds, policy=policy) / pooled for policy in (NO_PROTECTION, Policy())]


def squared_over_huber(shape, sites, seeds):
    squared, huber = (mean_error(shape, sites, "10% outliers", seeds, loss=loss) for loss in ("squared", "huber"))
    return squared / huber


def pooled_over_peer(shape, sites, trouble, seeds):
    """The peer's settings are those with the least true error over these seeds, which no user could know."""
    inputs, joint, truth = SHAPES[shape]
    x, errors = probe_points(inputs), []
    for seed in range(seeds):
        rows = pool(sites_of(shape, sites, ROWS, trouble, seed))
        fits = (peer.fit(rows.inputs.T, rows.outcome).predict(x.T) for peer in peers.candidates(inputs, joint))
        errors.append([np.mean((fit - truth(x)) ** 2) for fit in fits])
    return mean_error(shape, sites, trouble, seeds, pooled=True) / np.mean(errors, axis=0).min()


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 20
    for shape in sys.argv[2:] or SHAPES:
        for trouble in EVERYWHERE + AT_ONE_SITE:
            for sites in (5, 100) if trouble in EVERYWHERE else (5,):
                exact, default = over_pooled(shape, sites, trouble, seeds if sites == 5 else seeds // 2 or 1)
                print(f"{shape}, {trouble}, {sites} sites: default {default:.2f}, exact sums {exact:.2f}", flush=True)
        print(f"{shape}, squared loss over Huber: {squared_over_huber(shape, 5, seeds):.1f}")
        print(
            f"{shape}, pooled over the best peer: {pooled_over_peer(shape, 10, '10% outliers', seeds // 4 or 1):.2f}",
            flush=True,
        )
