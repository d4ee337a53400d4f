"""What differential privacy costs, and whether its bands and tests hold: python -m benchmarks.private_fit [ICU_DIR]

The noise is real and unseeded, so figures vary a little from run to run.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.real_data import hold_out, load
from benchmarks.scenarios import federate, unit_study, wave
from fedrobust.tables.rows import Rows, pool

DELTA = 1e-6


def with_privacy(study, sites, epsilon=1.0, **more):
    roster = dict.fromkeys(map(str, range(sites)), "")
    return study.replace(privacy={"epsilon": epsilon, "delta": DELTA} | more, sites=roster)


def dealt(rows, sites):
    hand = np.unique(rows.person, return_inverse=True)[1] % sites
    return [rows.select(hand == i) for i in range(sites)]


def icu(folder, settings, runs):
    """The exact fit's gain over a constant, and the share of it that each run keeps, by (sites, ε, colluding sites).

    Each fifth of the stays is held out in turn, and squared errors are added up over the five.
    """
    study, sites = load(folder)
    study = study.replace(columns=study.to_dict()["columns"] | {"HR": {"range": [50, 150]}})
    sites = {name: Rows(r.inputs, r.outcome.clip(50, 150), r.person, r.time) for name, r in sites.items()}
    constant, exact, private = 0.0, 0.0, {setting: np.zeros(runs) for setting in settings}
    for fold in range(5):
        train, held = hold_out(sites, lambda rows, fold=fold: rows.person % 5 == fold)
        units, rows = [*train.values()], pool([*train.values()])

        def error(model, held=held):
            return np.sum((model.predict_inputs(held.inputs)["fit"] - held.outcome) ** 2)

        constant += np.sum((rows.outcome.mean() - held.outcome) ** 2)
        exact += error(federate(study, units))
        for count, epsilon, colluding in settings:
            own = with_privacy(study, count, epsilon, colluding_sites=colluding)
            parts = units if count == len(units) else dealt(rows, count)
            private[count, epsilon, colluding] += [error(federate(own, parts)) for _ in range(runs)]
    return 1 - exact / constant, {key: (constant - errors) / (constant - exact) for key, errors in private.items()}


def cohort(people, rng, spread="even", visits=5):
    """x0 varies within a person and acts as a wave; x1 is fixed for a person and has no effect."""
    person = np.arange(people).repeat(visits)
    draw = rng.random if spread == "even" else lambda count: rng.beta(5, 5, count)
    x = np.array([draw(len(person)), draw(people)[person]])
    noise = 0.4 * rng.standard_normal(people)[person] + 0.3 * rng.standard_normal(len(person))
    if spread == "uneven noise":
        noise *= 2 * x[0]
    return Rows(x, (wave(x) + noise).clip(-4, 4), person)


def cohort_study():
    study = unit_study(2, person="id")
    return study.replace(columns=study.to_dict()["columns"] | {"y": {"range": [-4, 4]}})


def bands(people, epsilon, spread, runs, sites=4):
    """Coverage and half width at the people's own inputs, error, and how often each term's test rejects at 5%."""
    study, results = with_privacy(cohort_study(), sites, epsilon), []
    for seed in range(runs):
        rows = cohort(people, np.random.default_rng(seed), spread)
        model, x = federate(study, dealt(rows, sites)), rows.inputs[:, :1000]
        band, truth = model.predict_inputs(x), wave(x)
        covered = np.mean((band["lower"] <= truth) & (truth <= band["upper"]))
        rejected = [(p := model.test_effect(name)) is not None and p < 0.05 for name in ("x1", "x0")]
        results.append([covered, np.mean(band["upper"] - band["fit"]), np.mean((band["fit"] - truth) ** 2), *rejected])
    covered, reach, squared, size, power = np.mean(results, axis=0)
    return {"coverage": covered, "half width": reach, "error": np.sqrt(squared), "size": size, "power": power}


if __name__ == "__main__":
    if len(sys.argv) > 1:
        gain, shares = icu(Path(sys.argv[1]), [(4, 0.3, 1), (4, 1, 1), (4, 3, 1), (20, 1, 1), (20, 1, 19)], runs=8)
        print(f"ICU: the exact fit takes {gain:.1%} off a constant's held-out squared error. Of that gain,")
        for (count, epsilon, colluding), kept in shares.items():
            setting = f"{count:2} sites, ε = {epsilon}, {colluding} colluding"
            print(f"  {setting:32} keeps {kept.mean():.1%} ({kept.min():.1%} to {kept.max():.1%})", flush=True)
    for people, epsilon in ((300, 1), (1000, 1), (3000, 1), (10_000, 1), (3000, 8)):
        for spread in ("even", "central", "uneven noise"):
            figures = "  ".join(f"{name} {value:.3f}" for name, value in bands(people, epsilon, spread, 100).items())
            print(f"{people:6} people  ε = {epsilon}  {spread:13} {figures}", flush=True)
