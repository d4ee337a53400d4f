"""Forecasting series whose level drifts, from data split in time order: python -m benchmarks.drift [SEEDS]"""

import sys

import numpy as np
from scipy.special import ndtr

from benchmarks import peers
from benchmarks.inference import series
from benchmarks.scenarios import federate, unit_study
from fedrobust.simulation import split_by_time
from fedrobust.tables.rows import Rows

YEAR = 1000
KINDS = ("wandering level", "changes of regime", "price on its own lag")


def generate(kind, seed):
    """Four years. x0 matters; x1 moves as slowly as the level, and so can be mistaken for its cause."""
    rng, count = np.random.default_rng(seed), 4 * YEAR
    x = ndtr([series(rng, 0.5, count), series(rng, 0.995, count)])
    level = np.cumsum(rng.normal(0, 0.015, count))
    if kind == "changes of regime":
        level = rng.normal(0, 0.5, 64)[np.cumsum(rng.random(count) < 1 / 300)]
    y = level + 2 * x[0] + 0.3 * rng.standard_t(4, count)
    if kind == "price on its own lag":
        x[0] = (np.roll(y := 4 * level + 0.3 * rng.standard_t(4, count), 1) + 15) / 30
    rows = Rows(x.clip(0, 1), y.clip(-30, 30), time=np.arange(count, dtype=float))
    return rows.select((rows.time > 0) & (rows.time < 3 * YEAR)), rows.select(rows.time >= 3 * YEAR)


def ratio(kind, sites, seeds):
    """Our mean squared error in the fourth year, over that of the better of two pooled peers."""
    study, errors = unit_study(2, time="t", period=[0, 3 * YEAR]), []
    for seed in range(seeds):
        past, future = generate(kind, seed)
        forecasts = [federate(study, split_by_time(past, sites).values()).predict_inputs(future.inputs)["fit"]]
        for peer in (peers.huber(1e-4), peers.nystroem(2, 30, peers.huber(0.01))):
            forecasts.append(peer.fit(past.inputs.T, past.outcome).predict(future.inputs.T))
        errors.append(np.mean((np.array(forecasts) - future.outcome) ** 2, axis=1))
    ours, *theirs = np.mean(errors, axis=0)
    return ours / min(theirs)


if __name__ == "__main__":
    seeds, counts = int(sys.argv[1]) if sys.argv[1:] else 100, (1, 3, 12, 36)
    print("| Series |", " | ".join(f"{count} sites" for count in counts), "|")
    for kind in KINDS:
        print(f"| {kind} |", " | ".join(f"{ratio(kind, count, seeds):.3f}" for count in counts), "|", flush=True)
