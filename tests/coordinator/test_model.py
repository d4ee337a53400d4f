import json

import numpy as np
import polars as pl
import pytest

from fedrobust import InputError, Model, simulate
from fedrobust.coordinator.formula import formula
from tests.helpers import ward, ward_study, wards


@pytest.fixture(scope="module")
def model():
    return simulate(ward_study(terms=[["Temp", "Age"], "Sex"], model={"features": 30}), wards())


def test_a_saved_model_answers_to_the_bit(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = Model.load(tmp_path / "model.json")
    assert loaded.predict(ward(9)).equals(model.predict(ward(9)))
    assert loaded.test_linear("Temp:Age") == model.test_linear("Temp:Age")


def test_rows_that_cannot_be_predicted_stay_in_place(model):
    got = model.predict(pl.DataFrame({"Temp": [37, None, 50, 38], "Age": 50, "Sex": "f"}))
    assert got["fit"].is_null().to_list() == got["upper"].is_null().to_list() == [False, True, True, False]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda stored: json.dumps(stored)[:999], "damaged"),
        (lambda stored: "[]", "damaged"),
        (lambda stored: "[" * 100_000, "damaged"),
        (lambda stored: json.dumps(stored | {"format": 2}), "newer fedrobust"),
        (lambda stored: json.dumps(stored | {"average": [1.0]}), "do not fit"),
        (lambda stored: json.dumps(stored | {"average": [np.nan] * len(stored["average"])}), "finite"),
        (lambda stored: json.dumps(stored | {"average": {"a": 1}}), "average"),
        (lambda stored: json.dumps(stored | {"terms": stored["terms"][::-1]}), "do not fit"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(model, tmp_path, damage, words):
    (tmp_path / "model.json").write_text(damage(json.loads(model.to_json())))
    with pytest.raises(InputError, match=words):
        Model.load(tmp_path / "model.json")


def test_a_contrast_is_a_difference_of_predictions(model):
    fit = model.predict(pl.DataFrame({"Temp": [39, 37], "Age": 70, "Sex": ["m", "f"]}))["fit"]
    assert model.contrast({"Temp": 39, "Age": 70, "Sex": "M"}, {"Temp": 37, "Sex": "f"}).estimate == pytest.approx(
        fit[0] - fit[1]
    )


@pytest.mark.parametrize(
    ("at", "against", "words"),
    [
        ({"Temp": 39}, {"Temp": 37}, "also give a value for Age"),
        ({"Temp": 99, "Age": 50}, {"Temp": 37}, "outside the study's range"),
        ({"sex": "m"}, {"sex": "f"}, "did you mean 'Sex'"),
        ({"Sex": "x"}, {"Sex": "f"}, "no level 'x'"),
        ({"Sex": "f"}, {"Sex": "f"}, "must differ"),
    ],
)
def test_a_question_that_has_no_answer_says_why(model, at, against, words):
    with pytest.raises(InputError, match=words):
        model.contrast(at, against)


def test_a_formula_is_arithmetic_on_the_inputs():
    inputs = {"PM2.5": np.array([1.0, 2.0]), "Sex": np.array(["f", "m"])}
    assert formula('-`PM2.5`^2 + 5 * (Sex == "m") + cos(pi)')(inputs) == pytest.approx([-2, 0])


@pytest.mark.parametrize(
    "text", ["__import__('os')", "x.real", "[1]", "1 +", "Sex + 1", 'Sex == "q"', "-" * 499 + "(", "y"]
)
def test_a_formula_is_nothing_else(text):
    with pytest.raises(InputError, match="formula"):
        formula(text)({"x": np.ones(2), "Sex": np.array(["f", "m"])})
