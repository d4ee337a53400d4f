import html
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from fedrobust.coordinator.questions import Interval
from fedrobust.coordinator.report import wording
from fedrobust.coordinator.report.page import render_report
from fedrobust.coordinator.report.results import Results
from fedrobust.public.evidence import disclosures
from tests.coordinator.report.models import KINDS, model_of


def prose(model, references=None):
    page = render_report(Results.of(model, references))[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def figures(kind):
    return render_report(Results.of(model_of(kind)))[1]


def with_study(kind, **changes):
    return model_of(kind).model_copy(update={"study": model_of(kind).study.replace(**changes)})


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_is_sound_and_in_the_page(kind):
    page, drawn = render_report(Results.of(model_of(kind)))
    assert len(drawn) >= len(model_of(kind).terms)
    for name, svg in drawn.items():
        assert re.fullmatch(r"[a-z0-9-]{2,60}\.svg", name)
        assert ElementTree.fromstring(svg).find("{*}title").text
        assert svg in page
    assert not re.search(r"\b(nan|inf|None)\b|[\x00-\x09\x0b-\x1f\u202e]", page)


def test_findings_have_units_and_the_right_direction():
    text = prose(model_of("plain"))
    warm, cool = re.search(r"37 °C, HR is .* ([\d.]+) bpm higher at Temp = 39 °C .*? ([\d.]+) bpm lower", text).groups()
    assert (float(warm), float(cool)) == pytest.approx((16, 16), abs=1)
    gap, lower, upper = re.search(
        r"([\d.]+) bpm lower at Ward = surgical \(95% interval (\S+) to (\S+)\)", text
    ).groups()
    assert float(lower) < float(gap) < float(upper)
    assert model_of("plain").study.hash in text
    assert "Caution" not in text


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("plain", ["this is not the mean", "300 people", "Effective sample size"], ["weighted average"]),
        ("site curves", ["does not show that there is no association", "MASKS DO NOT HIDE"], ["has no effect"]),
        ("sites differ", ["do not share one curve", "weighted average", "site_intercepts = true"], []),
        ("mean", ["few large sites", "was not tested", "threshold 5 bpm", "fixed at 0.001"], ["Mallows", "Grey"]),
        ("no person", ["names no person", "rows as independent", "least-squares"], ["1,200 people", "robust centre"]),
        ("clock", ["stretches of time", "guard against drift", "independent rows"], ["within a person"]),
        ("all tied", ["sensor may be stuck", "No finding is offered"], ["p =", "p <", "95%", "associated with"]),
        ("one tied", ["600 rows (50%)", "sensor may be stuck", "HR is associated with Temp"], []),
        ("one sex", ["do not vary in Sex", "Nothing can be said about Sex"], ["at Sex ="]),
        ("few people", ["Few people lie near", "only one site"], ["Compared with"]),
        ("hostile", ['<script>document.title="x"</script>', "{{ 7*7 }}", ": too few people"], []),
    ],
)
def test_what_is_said(kind, said, unsaid):
    text = prose(model_of(kind))
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


def test_a_simulation_claims_no_protection_from_masks():
    simulated, deployed = prose(model_of("plain")), prose(model_of("plain").model_copy(update={"simulated": False}))
    assert "one machine read every site's rows" in simulated
    assert "Each release is masked" in deployed
    assert "Each release is masked" not in simulated
    for sentence in ("no formal guarantee", *disclosures(model_of("plain").study)):
        assert sentence in simulated
        assert sentence in deployed


def test_methods_follow_the_settings():
    text = prose(with_study("plain", model={"loss": "cauchy", "weights": "rows", "site_intercepts": True}))
    for phrase in ("Cauchy loss (threshold 1.6864 times", "all rows weighted alike", "its own intercept"):
        assert phrase in text


def test_a_straightened_term_is_explained():
    model = model_of("clock")
    for straightened in (False, True):
        changed = model.model_copy(update={"terms": (replace(model.terms[0], straightened=straightened),)})
        assert ("The fit leaves out bends" in prose(changed)) == straightened


def test_each_kind_of_term_gets_its_pictures():
    assert "few people: not shown" in figures("joint")["01-temp-age.svg"]
    assert sum("HR (bpm) for Hour =" in svg for svg in figures("slices").values()) == 3
    assert sum("Sex = m" in svg for svg in figures("by level").values()) == 2
    assert figures("plain")["02-ward.svg"].count("<circle") >= 2
    assert figures("plain")["02-ward.svg"].count('class="few"') == 1
    assert ">south<" in figures("site curves")["01-temp-2.svg"]


def test_a_huge_band_does_not_flatten_the_rest():
    burns = model_of("plain").curve("Ward").upper[2]
    ticks = [float(label) for label in re.findall(r">(\d+)</text>", figures("plain")["02-ward.svg"])]
    assert burns > 100
    assert 70 < min(ticks) < 76


def test_references_are_drawn_and_measured():
    model = model_of("plain")
    fit = model.curve("Temp").fit
    references = {"truth": {"Temp": fit + 1}, "least squares": {"Temp": fit + 5}}
    assert "Temp robust fit 1.0 least squares 4.0" in prose(model, references)
    assert ">least squares<" in render_report(Results.of(model, references))[1]["01-temp.svg"]


def test_numbers_get_the_digits_that_they_warrant():
    assert wording.difference(Interval(-1.234, -2.44, -0.001, 0.04), 2.4) == "−1.2 (−2.4 to 0.0)"
    assert wording.rounded(3849.2) == "3,800"
    assert [wording.p_number(p) for p in (0.0, 0.0123, 0.456, None)] == ["< 0.001", "0.012", "0.46", "n/a"]
