"""Fits to noisy sums. Seeded normal noise stands in for the real noise, which cannot be seeded."""

import json

import numpy as np
import pytest

from benchmarks import private_fit
from fedrobust import Model, simulate
from fedrobust.coordinator.outputs import write_results
from fedrobust.public import noise
from tests.helpers import SHARED_DATA, needs_real_data, ward, ward_study, wards

PRIVACY = {"epsilon": 1, "delta": 1e-6}
LINES = {
    "HR": {"range": [40, 140]},
    "Temp": {"range": [35, 41], "linear": True},
    "Age": {"range": [20, 90], "linear": True},
    "Sex": {"levels": ["f", "m"]},
}


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(noise, "add_noise", lambda values, scale: np.rint(rng.normal(values, scale)))


def test_with_next_to_no_noise_it_is_least_squares():
    rows = ward(0, people=3000, visits=2)
    model = simulate(ward_study(privacy=PRIVACY | {"epsilon": 1000}, columns=LINES), rows)
    design = np.column_stack([np.ones(len(rows)), rows["Temp"], rows["Age"], rows["Sex"] == "m"])
    expected = design @ np.linalg.lstsq(design, rows["HR"].to_numpy())[0]
    assert model.predict(rows)["fit"].to_numpy() == pytest.approx(expected, abs=0.2)
    assert (model.people, model.rows) == pytest.approx((3000, 6000), rel=0.02)


@pytest.mark.parametrize(("people", "spread"), [(1000, "even"), (4000, "central")])
def test_bands_cover_and_tests_keep_their_size(people, spread):
    figures = private_fit.bands(people, 1, spread, runs=25)
    assert figures["coverage"] >= 0.92 and figures["half width"] < 4 * figures["error"]
    assert figures["size"] <= 0.12 and figures["power"] >= 0.9


def test_counts_err_as_stated():
    study, sites = ward_study(privacy=PRIVACY | {"counted_rows": 2}, columns=LINES), wards(people=100, visits=3)
    models = [simulate(study, sites) for _ in range(30)]
    errors = np.sqrt(np.mean([[(model.people - 300) ** 2, (model.rows - 600) ** 2] for model in models], axis=0))
    assert errors == pytest.approx([models[0].count_errors.people, models[0].count_errors.rows], rel=0.35)


@pytest.mark.parametrize("people", [1, 2000])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"terms": [["Temp", "Sex"], "Age"], "model": {"kernel": "spline", "features": 6}},
        {"terms": [["Temp", "Age"]], "model": {"kernel": "thin-plate"}},
        {"terms": ["Sex"], "person": None, "independent_rows": True},
    ],
)
def test_the_results_say_what_was_done_however_few_the_people(changes, people, tmp_path):
    model = simulate(ward_study(privacy=PRIVACY, **changes), wards(people=people, visits=2))
    write_results(model, tmp_path)
    assert Model.load(tmp_path / "model.json") == model
    summary, page = json.loads((tmp_path / "summary.json").read_text()), (tmp_path / "report.html").read_text()
    assert (summary["privacy"]["epsilon"], summary["rows_left_out"]) == (1, None)
    assert "differentially private" in page and "least-squares" in page
    for untrue in ("Huber", "robust fit", "no formal guarantee", "bootstrap", "Mallows", "do not vary", "None"):
        assert untrue not in page


@needs_real_data
def test_most_of_the_gain_is_kept_on_the_icu_data():
    kept = private_fit.icu(SHARED_DATA / "icu", [(4, 1, 1), (20, 1, 1), (20, 1, 19)], runs=1)[1]
    four, shared, full = (shares.mean() for shares in kept.values())
    assert four >= 0.8 and 1 - shared <= (1 - full) / 2
