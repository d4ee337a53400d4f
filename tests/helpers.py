"""What many tests need."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fedrobust import Study

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the ICU and air data are not here")

WARD_TOML = """\
outcome = "HR"
terms = ["Temp", "Age", "Sex"]
person = "stay"
time = "minute"

[columns]
HR = { range = [0, 300], unit = "bpm" }
Temp = { range = [35, 41], unit = "°C" }
Age = { range = [20, 90] }
Sex = { levels = ["f", "m"] }
"""


def ward_study(**changes):
    return Study.from_dict(tomllib.loads(WARD_TOML) | changes)


def ward(seed, people=60, visits=8):
    """Heart rate rises 6 per degree, falls 0.2 per year, and is 5 higher in men."""
    rng, stay = np.random.default_rng(seed), np.arange(people).repeat(visits)
    temp, age, male = (
        rng.uniform(35, 41, len(stay)).round(1),
        rng.integers(20, 91, people),
        rng.integers(2, size=people),
    )
    rate = 6 * (temp - 37) + (90 - 0.2 * age + 5 * male + rng.normal(0, 2, people))[stay] + rng.normal(0, 3, len(stay))
    columns = {"stay": stay + 1, "minute": 60 * np.tile(np.arange(visits), people), "Temp": temp, "Age": age[stay]}
    return pl.DataFrame(columns | {"Sex": np.array(["f", "m"])[male][stay], "HR": rate.round(1)})


def wards(count=3, **size):
    return {f"ward{i}": ward(i, **size) for i in range(count)}


def fedrobust(*arguments, cwd=None):
    command = [sys.executable, "-m", "fedrobust", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, timeout=300)
