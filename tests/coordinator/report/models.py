"""Small fitted models of every kind that the outputs must cope with. Each is fitted once."""

from functools import cache

import numpy as np
import polars as pl

import fedrobust

COLUMNS = {
    "HR": {"range": [0, 300], "unit": "bpm"},
    "Temp": {"range": [33, 43], "unit": "°C"},
    "Age": {"range": [15, 90], "unit": "years"},
    "Dose": {"range": [0, 10], "unit": "mg", "linear": True},
    "Hour": {"range": [0, 24], "cyclic": True},
    "Ward": {"levels": ["medical", "surgical", "burns"]},
    "Sex": {"levels": ["f", "m"]},
}
HOSTILE = '<script>document.title="x"</script><img src="x.png">{{ 7*7 }}[bold]\x1b[31m\u202e&amp;' + "w" * 120


def ward(seed, people=150):
    """HR rises by 8 per degree. Nobody is above 40 °C, and nobody is in the burns ward."""
    rng = np.random.default_rng(seed)
    stay = np.repeat(np.arange(people), 4)
    temperature, surgical = rng.uniform(34.5, 39.5, len(stay)), rng.integers(2, size=people)[stay]
    return pl.DataFrame(
        {
            "stay": stay,
            "Temp": temperature,
            "Age": rng.uniform(20, 85, people)[stay],
            "Dose": rng.uniform(0, 10, len(stay)),
            "Hour": rng.uniform(0, 24, len(stay)),
            "Ward": np.array(["medical", "surgical"])[surgical],
            "Sex": rng.choice(["f", "m"], people)[stay],
            "HR": 80 + 8 * (temperature - 37) - 5 * surgical + rng.normal(0, 3, len(stay)),
        }
    )


def fit(terms, sites=None, **keys):
    study = {"outcome": "HR", "terms": terms, "person": "stay", "columns": COLUMNS} | keys
    return fedrobust.simulate(fedrobust.Study.from_dict(study), sites or {"north": ward(1), "south": ward(2)})


def stuck(frame):
    return frame.with_columns(HR=pl.lit(98.0))


def _hostile():
    outcome, number, level = f"y{HOSTILE}", f"../{HOSTILE}", "site"
    columns = {
        outcome: {"range": [0, 300], "unit": HOSTILE},
        number: {"range": [33, 43], "unit": HOSTILE},
        level: {"levels": ["=1+1", f"z{HOSTILE}"]},
    }
    levels = pl.col("Ward").replace({"medical": "=1+1", "surgical": f"z{HOSTILE}"})
    sites = {
        name: ward(seed, people).with_columns(levels).rename({"HR": outcome, "Temp": number, "Ward": level})
        for seed, (name, people) in enumerate({f"@{HOSTILE}": 150, "south": 150, f"tiny{HOSTILE}": 2}.items())
    }
    return fit([number, level], sites, title=HOSTILE, outcome=outcome, columns=columns, model={"site_curves": True})


def _tiny_units():
    columns = {"HR": {"range": [0, 3e-10]}, "Temp": {"range": [33e12, 43e12]}}
    frame = ward(1).with_columns(pl.col("HR") * 1e-12, pl.col("Temp") * 1e12)
    return fit(["Temp"], {"north": frame}, columns=columns)


KINDS = {
    "plain": lambda: fit(["Temp", "Ward"], title="Heart rate by temperature"),
    "joint": lambda: fit([["Temp", "Age"], "Hour", "Dose"], model={"features": 30}),
    "by level": lambda: fit([["Temp", "Sex"], "Ward"], model={"features": 12}),
    "slices": lambda: fit([["Temp", "Age", "Hour"], ["Ward", "Sex"]], model={"features": 30}),
    "mean": lambda: fit(["Temp", "Sex"], model={"aggregation": "mean", "penalty": 1e-3, "threshold": 5}),
    "site curves": lambda: fit(["Temp", "Sex"], model={"site_curves": True}),
    "sites differ": lambda: fit(["Temp"], {"north": ward(1), "south": ward(2).with_columns(pl.col("HR") + 15)}),
    "no person": lambda: fit(["Temp"], person=None, independent_rows=True, model={"loss": "squared"}),
    "clock": lambda: fit(["Temp"], person=None, time="stay"),
    "all tied": lambda: fit(["Temp", "Sex"], {"north": stuck(ward(1)), "south": stuck(ward(2))}),
    "one tied": lambda: fit(["Temp"], {"north": ward(1), "south": stuck(ward(2))}),
    "one sex": lambda: fit(["Temp", "Sex"], {"north": ward(1).with_columns(Sex=pl.lit("f"))}),
    "few people": lambda: fit(["Temp"], {"north": ward(1, people=8)}),
    "tiny units": _tiny_units,
    "hostile": _hostile,
}


@cache
def model_of(kind):
    return KINDS[kind]()
