"""Held-out error on the ICU and air data against pooled scikit-learn fits: python -m benchmarks.real_data DIR [RUNS]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from benchmarks import peers
from benchmarks.scenarios import federate
from fedrobust import Policy, Study
from fedrobust.simulation import simulate_rows, split_by_time
from fedrobust.tables.load import load_rows, site_name
from fedrobust.tables.rows import pool

FORTNIGHT, YEAR = 14 * 24, 8766


def load(folder):
    study = Study.load(folder / "study.toml")
    return study, {site_name(file): load_rows(study, file, site=file.name) for file in sorted(folder.glob("*.csv*"))}


def hold_out(sites, is_held):
    held = pool([rows.select(is_held(rows)) for rows in sites.values()])
    return {name: rows.select(~is_held(rows)) for name, rows in sites.items()}, held


def errors(predicted, held):
    """Mean squared and mean absolute error."""
    return np.array([np.mean((predicted - held.outcome) ** 2), np.mean(np.abs(predicted - held.outcome))])


def ours(study, sites, held):
    return errors(simulate_rows(study, dict(sites), Policy()).predict_inputs(held.inputs)["fit"], held)


def theirs(study, pipeline, sites, held):
    low, high = np.array([study.columns[name].ends for name in study.inputs]).T
    rows = pool([*sites.values()])
    pipeline.fit((rows.inputs.T - low) / (high - low), rows.outcome)
    return errors(pipeline.predict((held.inputs.T - low) / (high - low)), held)


def icu(folder):
    """Every fifth stay is held out."""
    study, sites = load(folder)
    sites, held = hold_out(sites, lambda rows: rows.person % 5 == 0)
    splines = ColumnTransformer([("curves", SplineTransformer(n_knots=6), [0, 1])], remainder="passthrough")
    peer = theirs(study, make_pipeline(splines, peers.huber(1e-4)), sites, held)
    rows = pool([*sites.values()])
    hand = np.unique(rows.person, return_inverse=True)[1] % 300
    dealt = {str(i): rows.select(hand == i) for i in range(300)}
    return {"four sites": ours(study, sites, held) / peer, "300 sites": ours(study, dealt, held) / peer}


def random_term(folder, runs):
    """How often a random number per stay, added as a term, is called significant at the 5% level."""
    study, sites = load(folder)
    study = study.replace(
        terms=[*study.terms, "luck"], columns=study.to_dict()["columns"] | {"luck": {"range": [0, 1]}}
    )
    found, rng = 0, np.random.default_rng(0)
    for _ in range(runs):
        lucks = [rng.random(rows.person.max() + 1)[rows.person] for rows in sites.values()]
        parts = [replace(r, inputs=np.vstack([r.inputs, luck])) for r, luck in zip(sites.values(), lucks, strict=True)]
        found += federate(study, parts).test_effect("luck") < 0.05
    return found / runs


def air_pipeline():
    parts = [
        ("joint", peers.Nystroem(gamma=3, n_components=60, random_state=0), [0, 1]),
        ("dew", SplineTransformer(n_knots=5), [2]),
        ("hour", SplineTransformer(knots=np.linspace(0, 1, 13)[:, None], extrapolation="periodic"), [3]),
    ]
    return make_pipeline(ColumnTransformer(parts, remainder="drop"), peers.huber(1e-4))


def air(folder):
    """Every fifth fortnight is held out."""
    study, sites = load(folder)
    sites, held = hold_out(sites, lambda rows: rows.time // FORTNIGHT % 5 == 2)
    return {"four sites": ours(study, sites, held) / theirs(study, air_pipeline(), sites, held)}


def air_forecast(folder):
    """The fourth year from the first three, against the better of a robust line and the pipeline."""
    study, sites = load(folder)
    sites, held = hold_out(sites, lambda rows: rows.time > 3 * YEAR)
    peer = np.minimum(*(theirs(study, pipeline, sites, held) for pipeline in (peers.huber(1e-4), air_pipeline())))
    rows = pool([*sites.values()])
    return {f"{k} stretches": ours(study, split_by_time(rows, k), held) / peer for k in (3, 12)}


if __name__ == "__main__":
    print("Held-out error over the pooled peer's: squared, absolute")
    for job, name in ((icu, "icu"), (air, "air"), (air_forecast, "air")):
        for setting, (squared, absolute) in job(Path(sys.argv[1]) / name).items():
            print(f"{job.__name__:13} {setting:13} {squared:.4f} {absolute:.4f}", flush=True)
    runs = int(sys.argv[2]) if sys.argv[2:] else 500
    print(f"A random term is significant in {100 * random_term(Path(sys.argv[1]) / 'icu', runs):.1f}% of {runs} runs")
