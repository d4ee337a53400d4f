import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scenarios import unit_study
from fedrobust import Policy
from fedrobust.public.errors import Reason, Refusal
from fedrobust.site.disclosure import screen
from fedrobust.tables.rows import Rows


def kept_by_brute_force(x, person, cyclic):
    def company(value):
        gap = np.abs(x - value)
        return len(set(person[(np.minimum(gap, 1 - gap) if cyclic else gap) <= 0.1 + 1e-12]))

    return np.isin(x, [value for value in np.unique(x) if company(value) >= 3])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([60, 20_000]), st.booleans(), st.booleans())
def test_the_rule_on_isolated_rows_matches_brute_force(seed, count, cyclic, named):
    rng = np.random.default_rng(seed)
    person = np.sort(rng.integers(12, size=count)) if named else np.arange(count)
    x = rng.normal(0.4, 0.03, count)
    x[-6:] = rng.random(6)
    x = (x + (0.5 * (person > 9) if named else 0)).clip(0, 1).round(2)
    study = unit_study(1, **({"person": "id"} if named else {}))
    study = study.replace(columns={"y": {"range": [0, 1]}, "x0": {"range": [0, 1], "cyclic": cyclic}})
    kept = screen(study, Rows(x[None], np.arange(count), person if named else None), Policy(min_neighbours=3))
    expected = kept_by_brute_force(x, person, cyclic)
    assert np.array_equal(kept.outcome, np.flatnonzero(expected))
    assert kept.left_out.total() == np.sum(~expected)


@pytest.mark.parametrize("visits", [1, 3000])
def test_without_noise_a_level_needs_three_people(visits):
    study = unit_study(1, person="id").replace(columns={"y": {"range": [0, 1]}, "x0": {"levels": ["a", "b", "c"]}})
    level, person = np.array([0, 0, 0, 1, 1, 2, 2, 2.0]).repeat(visits), np.arange(8).repeat(visits)
    assert set(screen(study, Rows(level[None], level, person), Policy(add_noise=False)).person) == {0, 1, 2, 5, 6, 7}


@pytest.mark.parametrize(
    ("people", "model", "dropped"),
    [(49, {}, 0), (50, {}, 1), (49, {"aggregation": "mean"}, 3), (49, {"site_curves": True}, 3)],
)
def test_the_default_rule_depends_on_the_noise_and_the_sites_size(people, model, dropped):
    x = np.r_[np.linspace(0, 0.4, people - 3), 0.7, 0.71, 1]
    assert screen(unit_study(1, model=model), Rows(x[None], x), Policy()).left_out.total() == dropped


def test_four_people_send_nothing_however_many_rows_they_have():
    rows = Rows(np.full((1, 400), 0.5), np.zeros(400), np.arange(400) % 4)
    with pytest.raises(Refusal) as refusal:
        screen(unit_study(1, person="id"), rows, Policy())
    assert refusal.value.reason == Reason.TOO_FEW_PEOPLE
    assert len(screen(unit_study(1, person="id"), rows, Policy(min_people=4))) == 400
