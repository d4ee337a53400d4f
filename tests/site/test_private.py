import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedrobust import Policy
from fedrobust.coordinator.collect import Collector
from fedrobust.public.errors import InputError, Reason, Refusal
from fedrobust.public.privacy import Layout
from fedrobust.site import answer
from fedrobust.site.disclosure import screen
from fedrobust.site.masks import seal
from fedrobust.site.measure import measure
from fedrobust.site.private import bounded_sums
from fedrobust.tables.rows import Rows, pool
from tests.federation import Federation, keyed_roster, ward
from tests.helpers import ward_study

PRIVACY = {"epsilon": 1, "delta": 1e-6}
STUDIES = [
    ward_study(privacy=PRIVACY),
    ward_study(privacy=PRIVACY | {"counted_rows": 3}, terms=[["Temp", "Age", "Sex"]], model={"features": 10}),
    ward_study(privacy=PRIVACY, terms=["Sex"]),
    ward_study(privacy=PRIVACY, person=None, independent_rows=True, model={"kernel": "spline"}),
]
LAGGED = {"HR": {"range": [0, 300]}, "before": {"from": "HR", "lag": 60, "range": [0, 300]}}


def rows_of(study, sizes, rng, at_edges=0.3):
    """People with these numbers of rows. Values at the ends of their ranges move a release the most."""
    count = sum(sizes) if study.person else len(sizes)

    def draw(name):
        unit, (low, high) = rng.random(count), study.columns[name].ends
        edge = rng.random(count) < (1 if study.columns[name].levels else at_edges)
        return low + (high - low) * np.where(edge, unit.round(), unit)

    person = np.arange(len(sizes)).repeat(sizes) if study.person else None
    return Rows(np.array([draw(name) for name in study.inputs]), draw(study.outcome), person)


def sums(study, rows):
    return np.array(bounded_sums(study, rows))


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.sampled_from(STUDIES),
    st.lists(st.integers(1, 300), min_size=1, max_size=30),
    st.sampled_from([1, 2, 7, 100, 5000]),
    st.booleans(),
    st.integers(0, 2**32),
)
def test_one_person_moves_the_release_by_no_more_than_the_sensitivity(study, sizes, size, all_alike, seed):
    rng = np.random.default_rng(seed)
    others, person = rows_of(study, sizes, rng), rows_of(study, [size], rng, at_edges=0.8)
    if all_alike:
        person = person.select(np.zeros(len(person), dtype=int))
    both = pool([person, others])  # which renumbers everyone else
    both = both.select(rng.permutation(len(both)))
    change = sums(study, screen(study, both, Policy())) - sums(study, screen(study, others, Policy()))
    assert np.linalg.norm(change) <= Layout(study).sensitivity
    assert set(change - sums(study, person)) <= {0, 1}  # nobody else's part has moved


def test_the_bound_is_nearly_reached():
    study, rng = STUDIES[0], np.random.default_rng(0)
    people = (rows_of(study, [1], rng).select(np.zeros(100, dtype=int)) for _ in range(200))
    assert max(np.linalg.norm(sums(study, person)) for person in people) > 0.97 * Layout(study).sensitivity


def test_the_sums_are_weighted_normal_equations():
    study, sizes = STUDIES[0], [1, 4, 4500, 30]
    rows, layout = rows_of(study, sizes, np.random.default_rng(0)), Layout(study)
    features = layout.basis(layout.basis.scale(rows.inputs)).T * layout.damping
    weights = 1 / np.repeat(sizes, sizes) / np.maximum(np.linalg.norm(features, axis=1) ** 2, 1)
    design = np.column_stack([features, rows.outcome / 150 - 1])
    moments, people, counted = layout.unpack(sums(study, rows))
    assert moments == pytest.approx(design.T @ (design * weights[:, None]), abs=2e-4)
    assert (people, counted) == pytest.approx((4, 135), abs=1e-3)


def test_a_site_with_nobody_sends_noise_and_the_masks_carry_it_exactly():
    roster, keys = keyed_roster()
    roster = type(roster)(roster.study.replace(privacy=PRIVACY))
    nobody, collector = Rows(np.empty((1, 0)), np.empty(0), np.empty(0, dtype=int)), Collector(roster)
    parts = [measure(roster.study, screen(roster.study, nobody, Policy()), Policy(), b"one seed") for _ in keys]
    for name, part in zip(keys, parts, strict=True):
        collector.add(seal(part, roster, name, keys[name]))
    assert len({part.table.tobytes() for part in parts}) == len(parts)
    assert np.array_equal(collector.total().table, sum(part.table.astype(int) for part in parts))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"person": None}, "for each person"),
        ({"person": None, "independent_rows": True, "terms": ["before"], "columns": LAGGED}, "another's row"),
        ({"model": {"loss": "cauchy"}}, "model.loss"),
        ({"model": {"site_curves": True}}, "model.site_curves"),
        ({"model": {"aggregation": "mean"}}, "model.aggregation"),
        ({"model": {"features": 200}}, "limit of 400"),
        ({"privacy": {"epsilon": 0, "delta": 1e-6}}, "privacy.epsilon"),
        ({"privacy": {"epsilon": 1}}, "privacy.delta"),
    ],
)
def test_a_study_that_cannot_be_private_says_why(changes, message):
    with pytest.raises(InputError, match=message):
        ward_study(**{"privacy": PRIVACY} | changes)


@pytest.fixture
def federation(tmp_path):
    return Federation(tmp_path)


def test_the_budget_is_spent_by_releases_and_once_for_each(federation):
    federation.sites["north"].policy_file.write_text("epsilon_budget = 1.5")  # two such studies come to 1.45
    first, second, third = (federation.approve(federation.study(privacy=PRIVACY), ["north"]) for _ in range(3))
    assert federation.release(first, "north") == federation.release(first, "north")
    federation.release(second, "north")
    with pytest.raises(Refusal, match=r"would come to ε = 1\.8") as caught:
        federation.release(third, "north")
    assert caught.value.reason == Reason.OVER_BUDGET
    with pytest.raises(Refusal, match="budget"):
        federation.approve(federation.study(privacy=PRIVACY, terms=["Age"]), ["north"])
    assert federation.release(federation.approve(first, ["north"]), "north").study == first.hash


def test_a_study_cannot_shed_the_rules_by_asking_for_next_to_no_noise(federation):
    with pytest.raises(Refusal, match="budget"):
        federation.approve(federation.study(privacy=PRIVACY | {"epsilon": 100}), ["north"])


def test_a_policy_can_require_privacy_even_after_an_approval(federation):
    exact = federation.approve(federation.study(), ["north"])
    federation.sites["north"].policy_file.write_text("require_privacy = true")
    with pytest.raises(Refusal) as caught:
        federation.release(exact, "north")
    assert caught.value.reason == Reason.NEEDS_PRIVACY
    private = federation.approve(federation.study(privacy=PRIVACY), ["north"])
    assert federation.release(private, "north").study == private.hash


def test_a_policy_that_requires_privacy_holds_back_a_stored_release(federation):
    exact = federation.approve(federation.study(), ["north"])
    federation.release(exact, "north")
    federation.sites["north"].policy_file.write_text("require_privacy = true")
    with pytest.raises(Refusal, match="asks for differential privacy"):
        federation.release(exact, "north")


def test_a_policy_can_ask_that_the_guarantee_hold_against_more_sites(federation):
    federation.sites["north"].policy_file.write_text("min_colluding_sites = 2")
    with pytest.raises(Refusal, match="raise it to 2"):
        federation.approve(federation.study(privacy=PRIVACY), ["north"])
    enough = federation.approve(federation.study(privacy=PRIVACY | {"colluding_sites": 2}), ["north"])
    assert federation.release(enough, "north").study == enough.hash


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"model": {"loss": "huber"}}, "model.loss: remove it"), ({"privacy": PRIVACY | {"epsilon": True}}, "epsilon")],
)
def test_a_private_study_refuses_what_it_would_not_honour(federation, changes, words):
    with pytest.raises(InputError, match=words):
        federation.study(**{"privacy": PRIVACY} | changes)


def test_no_refusal_tells_of_the_rows(federation):
    federation.release(federation.approve(federation.study(), ["north"]), "north")
    ward("north", people=1).write_csv(federation.data("north"))
    private = federation.approve(federation.study(privacy=PRIVACY), ["north"])
    assert answer.answer(federation.sites["north"], private.hash).study == private.hash
