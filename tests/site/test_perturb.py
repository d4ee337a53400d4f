"""The default protection's parts, each against a direct calculation. benchmarks/audit.py attacks the whole."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.scenarios import unit_study, wave, with_roster
from fedrobust.public.basis import basis_for
from fedrobust.public.blur import blur_for
from fedrobust.site import influence
from fedrobust.site.blocks import arrange
from fedrobust.site.blur import blurred
from fedrobust.site.fit import fit_site
from fedrobust.site.measure import sums
from fedrobust.site.perturb import noise_levels
from fedrobust.site.policy import NO_PROTECTION, Policy
from fedrobust.tables.rows import Rows


def site(people, visits=1, inputs=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.beta(3, 3, (inputs, people)).repeat(visits, axis=1)
    return Rows(x, wave(x) + rng.normal(0, 0.3, people * visits), np.arange(people).repeat(visits))


def weighted(rows):
    """The features of the arranged rows, where each person's rows start, and their weights among three sites."""
    study = unit_study(len(rows.inputs), person="id")
    basis = basis_for(study)
    own, noise = arrange(study, basis, rows), noise_levels(basis, 3 * rows.people, 3)
    return (
        basis(own.unit),
        own.run_starts,
        noise,
        influence.capped_weights(basis, rows, own, fit_site(basis, own), noise, 3),
    )


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(8, 200), st.integers(1, 4), st.integers(1, 2))
def test_nobody_shows_through_the_noise_and_the_others(seed, people, visits, inputs):
    features, starts, (even, fine), weights = weighted(site(people, visits, inputs, seed))
    persons = np.add.reduceat(features * weights, starts, axis=1)
    # The covariance of three such sites' sum, if each person's residuals are one number of variance 1.
    covariance = 3 * persons @ persons.T + np.diag(visits**2 * even + 3 * visits * fine * (weights @ weights))
    assert np.sum(persons * np.linalg.solve(covariance, persons), axis=0).max() < 0.15
    assert weights.min() > 0 and weights.max() <= 1


def test_only_those_who_stand_out_lose_weight():
    rows = site(1000)
    rows.inputs[0, 0] = 1
    weights = weighted(rows)[-1]
    assert weights.min() < 0.3 and np.mean(weights == 1) > 0.97


def test_the_noise_has_the_size_that_the_release_states():
    study, rows = with_roster(unit_study(1, person="id"), 3), site(900)
    parts = [sums(study, rows, Policy(), np.random.default_rng(seed)).parts for seed in range(40)]
    errors = np.array([part["fit"][:, 0] for part in parts])
    assert np.mean(errors.var(axis=0, ddof=1) / parts[0]["added_noise"]) == pytest.approx(1, abs=0.15)


def test_without_noise_the_equations_do_not_depend_on_the_seed():
    study, rows = unit_study(1, person="id"), site(50)
    first, second = (sums(study, rows, NO_PROTECTION, np.random.default_rng(seed)).parts for seed in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in ("fit", "probes"))
    assert not first["added_noise"].any()


def test_blur_falls_as_people_grow_and_rises_with_features():
    one, three = (basis_for(unit_study(inputs)) for inputs in (1, 3))
    blurs = np.array([[blur_for(basis, people) for people in (30, 1000, 2000, 10**5)] for basis in (one, three)])
    assert np.all(np.diff(blurs) <= 0) and np.all(blurs[1] >= blurs[0])
    assert blurs[:, :3].all() and not blurs[:, 3].any()


def test_a_persons_rows_move_together_and_few_values_stay():
    rows, study = site(1000, visits=2, inputs=2), unit_study(2, person="id")
    rows.inputs[1] = rows.inputs[1].round()
    own = arrange(study, basis_for(study), rows)
    moved = blurred(basis_for(study), own, 0.2, np.random.default_rng(0))
    shifts = moved - own.unit
    assert np.array_equal(shifts[0, ::2], shifts[0, 1::2]) and not shifts[1].any()
    assert shifts[0].std() == pytest.approx(0.2 * rows.inputs[0].std(), rel=0.1)
    assert moved.min() >= 0 and moved.max() <= 1
