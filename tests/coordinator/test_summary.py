import json

import pytest

from fedrobust.coordinator.report.results import Results
from fedrobust.coordinator.summary import summarise
from tests.coordinator.report.models import KINDS, model_of


def summary_of(kind):
    return json.loads(json.dumps(summarise(Results.of(model_of(kind))), allow_nan=False))


def test_counts_tests_and_tuning():
    model, summary = model_of("plain"), summary_of("plain")
    assert (summary["sites"], summary["people"], summary["rows"] + summary["rows_left_out"]) == (2, 300, 1200)
    assert (summary["site_names"], summary["study_hash"]) == (["north", "south"], model.study.hash)
    assert summary["sites_agree_p_value"] == model.agreement_p_value
    temperature, ward = summary["terms"]
    assert (temperature["name"], temperature["p_value_linear"]) == ("Temp", model.test_linear("Temp"))
    assert temperature["p_value"] < 1e-6
    assert temperature["length_scales"] == {"Temp": model.terms[0].length_scales[0]}
    assert (ward["penalty"], ward["p_value_linear"]) == (None, None)


def test_contrasts_are_at_round_values_that_have_data():
    temperature, ward = summary_of("plain")["terms"]
    assert [contrast["at"]["Temp"] for contrast in temperature["contrasts"]] == [35, 36, 38, 39]
    for contrast in temperature["contrasts"]:
        assert contrast["estimate"] == pytest.approx(8 * (contrast["at"]["Temp"] - 37), abs=1)
    (contrast,) = ward["contrasts"]
    assert (contrast["at"], contrast["against"]) == ({"Ward": "surgical"}, {"Ward": "medical"})


@pytest.mark.parametrize("kind", KINDS)
def test_every_contrast_can_be_asked_of_the_model(kind):
    terms = summary_of(kind)["terms"]
    assert len(terms) == len(model_of(kind).study.terms)
    for contrast in (contrast for term in terms for contrast in term["contrasts"]):
        assert model_of(kind).contrast(contrast["at"], contrast["against"]).lower == contrast["lower"]


def test_tied_data_get_no_p_values():
    summary = summary_of("all tied")
    assert summary["sites_agree_p_value"] is None
    assert [(term["p_value"], term["p_value_linear"], term["contrasts"]) for term in summary["terms"]] == [
        (None, None, [])
    ] * 2
    assert "no p-value" in summary["notes"][0]


def test_a_site_left_out_is_named_with_its_reason():
    assert [*summary_of("hostile")["sites_left_out"].values()] == ["too few people"]
