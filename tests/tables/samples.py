"""A small study, and the same few rows in every test."""

import numpy as np

from fedrobust.public.study import Study
from fedrobust.tables.load import load_rows
from fedrobust.tables.reading import Reading

COLUMNS = {
    "HR": {"range": [0, 300], "unit": "bpm"},
    "Temp": {"range": [33, 42], "unit": "°C"},
    "Sex": {"levels": ["0", "1"]},
}
STUDY = Study.from_dict(
    {"outcome": "HR", "terms": ["Temp", "Sex"], "person": "id", "time": "minute", "columns": COLUMNS}
)
HEADER = "id,minute,Temp,Sex,HR\n"
BODY = "10,0,36.5,1,80\n10,60,37.25,1,90.5\n9,0,38,0,100\n9,1440,39.5,0,110\n"
CSV = HEADER + BODY
CELLS = {
    "id": [10, 10, 9, 9],
    "minute": [0, 60, 0, 1440],
    "Temp": [36.5, 37.25, 38, 39.5],
    "Sex": [1, 1, 0, 0],
    "HR": [80.0, 90.5, 100, 110],
}


def read(source, study=STUDY, **settings):
    return load_rows(study, source, site="north", reading=Reading.from_dict(settings))


def assert_is_sample(rows, left_out=None):
    np.testing.assert_array_equal(rows.inputs, [CELLS["Temp"], CELLS["Sex"]])
    assert rows.outcome.tolist() == CELLS["HR"]
    assert rows.time.tolist() == CELLS["minute"]
    assert rows.person.tolist() == [1, 1, 0, 0]
    assert rows.left_out == (left_out or {})


def lag_study(person="id", **lag):
    columns = {"y": {"range": [0, 100]}, "before": {"from": "y", "range": [0, 100]} | lag}
    if "levels" in lag:
        del columns["before"]["range"]
    return Study.from_dict({"outcome": "y", "terms": ["before"], "person": person, "time": "t", "columns": columns})
