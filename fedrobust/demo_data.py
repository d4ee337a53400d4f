"""Generated hospitals with a known truth, the same ones each time."""

import tomllib
from collections.abc import Mapping

import numpy as np
import polars as pl

from fedrobust.coordinator.model import Model
from fedrobust.public.arrays import Floats
from fedrobust.public.study import Study

DEMO_STUDY_TOML = """\
title = "Heart rate by body temperature in generated hospitals"
outcome = "HR"
terms = ["Temp", "Age"]
person = "patient"
time = "hour"

[columns]
HR = { range = [0, 300], unit = "bpm" }
Temp = { range = [35, 41], unit = "°C" }
Age = { range = [18, 90], unit = "years" }
"""

# Patients, their mean age, their mean temperature, and the share of readings that are sensor spikes.
_HOSPITALS = {"north": (900, 66, 37.2, 0.06), "south": (450, 44, 38.6, 0.10), "west": (150, 56, 37.8, 0.08)}
_HOURS = 24


def demo_study() -> Study:
    return Study.from_dict(tomllib.loads(DEMO_STUDY_TOML))


def true_heart_rate(inputs: Mapping[str, Floats]) -> Floats:
    fever = 28 / (1 + np.exp(-(inputs["Temp"] - 38.4) / 0.55))
    return 72 + fever + 9 * np.exp(-(inputs["Age"] - 18) / 22)


def demo_hospitals() -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(2027)
    return {name: _hospital(rng, *mix) for name, mix in _HOSPITALS.items()}


def _hospital(rng: np.random.Generator, patients: int, age: float, temperature: float, spikes: float) -> pl.DataFrame:
    def wander(memory: float) -> Floats:
        correlation = memory ** np.abs(np.arange(_HOURS)[:, None] - np.arange(_HOURS))
        return rng.standard_normal((patients, _HOURS)) @ np.linalg.cholesky(correlation).T

    def personal() -> Floats:
        return rng.standard_normal((patients, 1)).repeat(_HOURS, axis=1)

    share = (age - 18) / 72
    ages = 18 + 72 * rng.beta(4 * share, 4 * (1 - share), (patients, 1)).repeat(_HOURS, axis=1)
    inputs = {"Temp": (temperature + 0.6 * personal() + 0.7 * wander(0.85)).round(1), "Age": ages.round()}
    rate = true_heart_rate(inputs) + 3 * personal() + 4 * wander(0.7)
    rate += (rng.random(rate.shape) < spikes) * rng.uniform(50, 150, rate.shape)
    patient, hour = np.indices(rate.shape)
    columns = {"patient": patient + 1, "hour": hour, **inputs, "HR": rate.round()}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def demo_references(squared: Model, hospitals: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, Floats]]:
    """Curves to draw beside the robust one, by label and term: the truth, and the least-squares fit `squared`."""
    rows = pl.concat(hospitals.values())
    fits = [squared.curve(name) for name in squared.study.inputs]
    truth = {}
    for fit in fits:
        others = {name: rows[name].to_numpy() for name in squared.study.inputs}
        truth[fit.term] = true_heart_rate(others | {fit.term: fit.inputs[fit.term][:, None]}).mean(axis=1)
    return {"truth": truth, "least squares": {fit.term: fit.fit for fit in fits}}
