import numpy as np
import polars as pl

from fedrobust import simulate
from fedrobust.coordinator.report.findings import cautions
from fedrobust.coordinator.report.results import Results
from tests.helpers import ward_study, wards


def said(study, sites):
    return " ".join(cautions(Results.of(simulate(study, sites))))


def test_ordinary_data_draw_no_caution():
    assert not said(ward_study(), wards())


def test_an_input_crowded_into_a_corner_of_its_range():
    columns = ward_study().to_dict()["columns"] | {"Age": {"range": [0, 900]}}
    assert "Most values of Age lie within about a tenth" in said(ward_study(columns=columns), wards())


def test_a_stuck_sensor_that_jitters():
    rng = np.random.default_rng(0)
    sites = {name: rows.with_columns(pl.col("HR") + rng.normal(0, 15, len(rows))) for name, rows in wards(5).items()}
    sites["ward0"] = sites["ward0"].with_columns(HR=rng.normal(80, 2, len(sites["ward0"])))
    assert "of the rows decide the result" in said(ward_study(), sites)
