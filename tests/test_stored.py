"""Models saved in each format, which every later version must open with the same meaning. Never regenerate them."""

import polars as pl
import pytest

from fedrobust import Model
from tests.helpers import ROOT

STORED, BANDS = ROOT / "tests" / "stored", ["fit", "lower", "upper"]


@pytest.mark.parametrize("version", [1])
def test_a_stored_model_predicts_as_it_did(version):
    model, rows = Model.load(STORED / f"model-{version}.json"), pl.read_csv(STORED / f"predictions-{version}.csv")
    assert model.predict(rows.drop(BANDS)).to_numpy() == pytest.approx(rows[BANDS].to_numpy(), abs=1e-4)
    assert model.test_effect("Temp") < 1e-10
