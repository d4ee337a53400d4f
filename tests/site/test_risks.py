import numpy as np
import pytest

from benchmarks.audit_outcome import BY_LEVELS
from benchmarks.scenarios import unit_study
from fedrobust import Policy
from fedrobust.site.disclosure import risks
from fedrobust.tables.rows import Rows


def told(study, people):
    rows = Rows(np.zeros((len(study.inputs), people)), np.zeros(people), np.arange(people))
    return " ".join(risks(study, rows, Policy()))


@pytest.mark.parametrize(
    ("inputs", "people", "sites", "words"),
    [
        (1, 100, 3, "24 features and 300 people, an attack told a member from an outsider 62%"),
        (1, 99, 3, "24 features and 100 people"),
        (2, 100, 12, "70 features and 1,000 people"),
        (4, 100, 3, "risk may be higher"),
        (1, 2, 3, "risk may be higher"),
    ],
)
def test_the_trial_that_is_quoted_is_no_safer_than_the_study(inputs, people, sites, words):
    study = unit_study(inputs, person="id").replace(sites=dict.fromkeys(map(str, range(sites)), ""))
    assert words in told(study, people)


def test_what_was_not_tried_is_said():
    sentences = told(unit_study(1, time="hour"), 100)
    assert "was not tried" in sentences and "the rules count rows" in sentences


@pytest.mark.parametrize(("last_people", "warned"), [([9, 9, 10], True), ([9, 10, 11], False)])
def test_a_rare_combination_of_common_levels_is_named(last_people, warned):
    levels = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]]).repeat(3, axis=1)
    rows = Rows(levels, np.zeros(12), np.r_[:9, last_people])
    sentences = " ".join(risks(BY_LEVELS, rows, Policy()))
    assert ("in Ward:Sex that fewer than 3 people here have: 1." in sentences) == warned


def test_a_private_study_states_its_guarantee_instead():
    sentences = told(unit_study(1, person="id").replace(privacy={"epsilon": 1, "delta": 1e-6}), 100)
    assert "finds at most 14%" in sentences and "exact sum" not in sentences  # e times 5%
