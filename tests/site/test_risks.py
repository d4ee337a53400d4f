import numpy as np
import pytest

from benchmarks.audit_outcome import BY_LEVELS
from benchmarks.scenarios import unit_study
from fedrobust import Policy
from fedrobust.site.risks import MEMBERSHIP_AUC, risks
from fedrobust.tables.rows import Rows


def told(study, people, **policy):
    rows = Rows(np.zeros((len(study.inputs), people)), np.zeros(people), np.arange(people))
    return " ".join(risks(study, rows, Policy(**policy)))


@pytest.mark.parametrize(
    ("inputs", "people", "sites", "words", "tried"),
    [
        (1, 100, 3, "trials with 300 people", True),
        (1, 99, 3, "trials with 100 people", True),
        (2, 10, 12, "the study has 120 people. In trials with 100 people", True),
        (5, 100, 3, "trials with 300 people", False),
        (1, 2, 3, "trials with 15 people", False),
    ],
)
def test_the_trial_that_is_quoted_is_no_safer_than_the_study(inputs, people, sites, words, tried):
    sentences = told(unit_study(inputs, person="id").replace(sites=dict.fromkeys(map(str, range(sites)), "")), people)
    assert words in sentences
    assert ("risk may be higher" not in sentences) == tried


@pytest.mark.parametrize(
    ("study", "policy", "words"),
    [
        (unit_study(1, time="hour"), {}, "the rules count rows"),
        (unit_study(1, model={"aggregation": "mean"}), {}, "was not tried"),
        (unit_study(1, model={"site_curves": True}), {}, "this site's own curve"),
        (unit_study(1), {"add_noise": False}, "add_noise = false"),
    ],
)
def test_a_release_that_noise_does_not_cover_is_said_to_tell_more(study, policy, words):
    sentences = told(study, 100, **policy)
    assert "NO NOISE" in sentences and words in sentences
    assert f"up to {MEMBERSHIP_AUC['exact'][100 if study.model.site_curves else 300][0]:.0%}" in sentences


@pytest.mark.parametrize(("last_people", "warned"), [([9, 9, 10], True), ([9, 10, 11], False)])
def test_without_noise_a_rare_combination_of_common_levels_is_named(last_people, warned):
    levels = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]]).repeat(3, axis=1)
    rows = Rows(levels, np.zeros(12), np.r_[:9, last_people])
    sentences = " ".join(risks(BY_LEVELS, rows, Policy(add_noise=False)))
    assert ("in Ward:Sex that fewer than 3 people here have: 1." in sentences) == warned


def test_a_private_study_states_its_guarantee_instead():
    sentences = told(unit_study(1, person="id").replace(privacy={"epsilon": 1, "delta": 1e-6}), 100)
    assert "finds at most 14%" in sentences and "In trials" not in sentences  # e times 5%
