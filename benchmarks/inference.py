"""How often tests reject a true null, and bands cover the truth: python -m benchmarks.inference [RUNS] [SITES...]

The outcome is a wave in x0. Any further inputs have no effect, and x1 is the one tested.
"""

import sys

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from benchmarks.scenarios import NOISE, federate, outliers, unit_study, wave
from fedrobust.tables.rows import Rows

KINDS = ("independent", "AR(0.9)", "repeated measures", "Student t(2)", "10% outliers", "shared shocks")
MEASURES = ("no effect", "line", "f = f0", "sites agree", "pointwise", "simultaneous")
VISITS = 10


def series(rng, memory, shape):
    """AR(1) along the last axis, with variance 1."""
    shocks = rng.standard_normal(shape)
    shocks[..., 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks)


def generate(kind, sites, rows, seed, inputs=2, truth=wave):
    """Inputs have the same kind of dependence as the noise, which is what makes it matter."""
    rng, shape = np.random.default_rng(seed), (inputs + 1, sites, rows)
    normal, person, time, dependence = rng.standard_normal(shape), None, None, {}
    if kind in ("AR(0.9)", "shared shocks"):
        time, dependence = np.arange(rows, dtype=float), {"time": "t", "period": [0, rows - 1]}
        shared = (series(rng, 0.5, (inputs + 1, 1, rows)) + normal) / np.sqrt(2)
        normal = series(rng, 0.9, shape) if kind == "AR(0.9)" else shared
    elif kind == "repeated measures":
        person, dependence = np.arange(rows) // VISITS, {"person": "id"}
        personal = rng.standard_normal((inputs + 1, sites, person[-1] + 1))[:, :, person]
        normal = (normal + personal) / np.sqrt(2)
        normal[1] = personal[1]  # as age is: one value per person
    x, noise = ndtr(normal[:-1]), NOISE * normal[-1]
    if kind == "Student t(2)":
        noise = NOISE * rng.standard_t(2, noise.shape)
    elif kind == "10% outliers":
        noise += outliers(rng, noise.size, 0.1).reshape(noise.shape)
    y = (truth(x) + noise).clip(-30, 30)
    return unit_study(inputs, **dependence), [Rows(x[:, i], y[i], person, time) for i in range(sites)]


def outcomes(model):
    """One run's rejections at the 5% level and its coverage, in the order of MEASURES."""
    p_values = [
        model.test_effect("x1"),
        model.test_linear("x1"),
        model.test_function(lambda inputs: wave([inputs["x0"]])),
        model.agreement_p_value,
    ]
    x = np.random.default_rng(0).random((len(model.study.inputs), 200))
    band, curve = model.predict_inputs(x), model.curve("x0")
    pointwise = np.mean((band["lower"] <= wave(x)) & (wave(x) <= band["upper"]))
    truth = wave([curve.inputs["x0"]])
    simultaneous = np.all((curve.simultaneous_lower <= truth) & (truth <= curve.simultaneous_upper))
    return [*(np.nan if p is None else p < 0.05 for p in p_values), pointwise, simultaneous]


def rates(kind, sites, rows, runs, inputs=2):
    results = [outcomes(federate(*generate(kind, sites, rows, seed, inputs))) for seed in range(runs)]
    return dict(zip(MEASURES, np.nanmean(results, axis=0), strict=True))


def settings(site_counts):
    """Kind, sites, rows at each, inputs."""
    for sites in site_counts:
        yield from ((kind, sites, 600 if sites < 10 or kind == "AR(0.9)" else 200, 2) for kind in KINDS)
    if 3 in site_counts:
        yield "independent", 3, 600, 4
        yield "repeated measures", 1, 15 * VISITS, 2


if __name__ == "__main__":
    runs, *site_counts = [int(word) for word in sys.argv[1:]] or [500]
    print("| Noise | Sites | Rows each | Terms |", " | ".join(MEASURES), "|")
    for kind, sites, rows, inputs in settings(site_counts or [3, 20, 100]):
        shares = " | ".join(f"{100 * share:.1f}" for share in rates(kind, sites, rows, runs, inputs).values())
        print(f"| {kind} | {sites} | {rows} | {inputs} | {shares} |", flush=True)
