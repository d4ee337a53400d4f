"""Generated studies with a known truth, shared by the benchmarks and the tests."""

import contextlib
import hashlib

import numpy as np

from fedrobust import Policy, Study
from fedrobust.coordinator.combine import combine
from fedrobust.public.errors import Refusal
from fedrobust.public.evidence import Evidence
from fedrobust.site.disclosure import screen
from fedrobust.site.measure import measure
from fedrobust.tables.rows import Rows

NOISE = 0.3


def wave(x):
    return np.sin(2 * np.pi * x[0]) + 0.3 * np.cos(4 * np.pi * x[0])


def surface(x):
    bump = np.exp(-8 * ((x[2] - 0.5) ** 2 + (x[0] - 0.4) ** 2))
    return np.sin(2 * np.pi * x[0]) * np.cos(np.pi * x[1]) + bump + x[1] * x[2]


def additive(x):
    """Of up to six inputs; the fourth acts as a line and the sixth not at all."""
    parts = [
        lambda u: wave([u]),
        lambda u: 4 * (u - 0.5) ** 2,
        lambda u: np.exp(-40 * (u - 0.4) ** 2),
        lambda u: u,
        lambda u: 0.5 * np.tanh(8 * (u - 0.5)),
    ]
    return sum(part(line) for part, line in zip(parts, x, strict=False))


# Inputs, whether they form one joint term, and the truth.
SHAPES = {"one input": (1, False, wave), "three joint": (3, True, surface), "six additive": (6, False, additive)}


def unit_study(inputs, joint=False, model=None, **dependence):
    """Outcome y on inputs x0, x1, … in [0, 1]."""
    names = [f"x{i}" for i in range(inputs)]
    columns = {"y": {"range": [-30, 30]}} | {name: {"range": [0, 1]} for name in names}
    settings = {"outcome": "y", "terms": [names] if joint else names, "columns": columns, "model": model or {}}
    return Study.from_dict(settings | (dependence or {"independent_rows": True}))


def outliers(rng, count, share, one_sided=False):
    signs = 1 if one_sided else rng.choice([-1, 1], count)
    return (rng.random(count) < share) * signs * rng.uniform(5, 15, count)


def sites_of(shape, sites, rows, trouble, seed):
    """Independent rows at equal sites. Trouble at one site strikes the first."""
    (inputs, _, truth), rng, count = SHAPES[shape], np.random.default_rng(seed), sites * rows
    x = rng.random((inputs, count))
    if trouble == "different ranges":
        x = x[:, np.argsort(x[0] + rng.normal(0, 0.1, count))]
    noise = NOISE * rng.standard_normal(count)
    if trouble in ("10% outliers", "10% high outliers"):
        noise += outliers(rng, count, 0.1, one_sided="high" in trouble)
    elif trouble == "one noisy site":
        noise[:rows] *= 30
    elif trouble == "one site with 30% outliers":
        noise[:rows] += outliers(rng, rows, 0.3, one_sided=True)
    y = (truth(x) + noise).clip(-30, 30)
    if trouble == "one stuck sensor":
        y[:rows] = 0.7
    return [Rows(x[:, part], y[part]) for part in np.split(np.arange(count), sites)]


def federate(study, sites, policy=None):
    """What `simulate` computes, without the masks and Flower's messages, which leave the sum as it is."""
    study, policy, parts = with_roster(study, len(sites)), policy or Policy(), []
    for i, rows in enumerate(sites):
        with contextlib.suppress(Refusal):
            parts.append(released(study, rows, policy, i))
    return combine(study, added_up(parts), [str(i) for i in range(len(parts))])


def with_roster(study, sites):
    return study if study.sites else study.replace(sites=dict.fromkeys(map(str, range(sites)), ""))


def released(study, rows, policy, site):
    """The seed depends on the data, so that the noise is fresh for each sample, as it is for each real study."""
    seed = hashlib.sha256(f"{study.hash} {site}".encode() + rows.outcome[:64].tobytes()).digest()
    return measure(study, screen(study, rows, policy), policy, seed, str(site))


def added_up(parts):
    return Evidence(sum(part.table for part in parts), sum(part.totals for part in parts))


def probe_points(inputs, count=2000):
    return np.random.default_rng(0).uniform(0.01, 0.99, (inputs, count))


def error(model, truth):
    """Mean squared error against the truth."""
    x = probe_points(len(model.study.inputs))
    return float(np.mean((model.predict_inputs(x)["fit"] - truth(x)) ** 2))
