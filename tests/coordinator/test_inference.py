"""Seeded and small; benchmarks/inference.py measures the rates closely."""

import numpy as np
import polars as pl
import pytest

from benchmarks import audit_outcome, inference
from benchmarks.scenarios import federate, sites_of, unit_study, wave
from fedrobust import simulate
from fedrobust.site.policy import NO_PROTECTION
from fedrobust.tables.rows import Rows
from tests.helpers import ward_study, wards


@pytest.mark.parametrize("kind", inference.KINDS)
def test_tests_keep_their_size_and_bands_cover(kind):
    rates = inference.rates(kind, sites=3, rows=600, runs=80)
    assert 0.01 <= np.mean([rates[name] for name in ("no effect", "line", "f = f0")]) <= 0.09
    assert rates["sites agree"] <= 0.125
    assert 0.92 <= rates["pointwise"] <= 0.985
    assert rates["simultaneous"] >= 0.875


def test_false_nulls_are_rejected_with_small_p_values():
    model = federate(*inference.generate("repeated measures", 3, 600, 0, truth=lambda x: wave(x) + 0.6 * x[1]))
    assert max(model.test_effect("x0"), model.test_linear("x0"), model.test_effect("x1")) < 1e-8
    assert model.test_linear("x1") > 0.01
    assert model.test_function(lambda inputs: wave([inputs["x0"]]) + 7, term="x0") > 0.01
    assert model.test_function(lambda inputs: 1.3 * wave([inputs["x0"]]), term="x0") < 1e-4


@pytest.mark.parametrize("kind", ["independent", "repeated measures", "AR(0.9)"])
@pytest.mark.parametrize("sites", [3, 20])
def test_one_site_that_is_wrong_throughout_is_caught(kind, sites):
    study, rows = inference.generate(kind, sites, 600, 0)
    rows[0] = Rows(rows[0].inputs, rows[0].outcome + 1, rows[0].person, rows[0].time)
    assert federate(study, rows).agreement_p_value < 0.01


def test_sites_with_different_ranges_still_agree():
    p_values = [
        federate(unit_study(1), sites_of("one input", 8, 300, "different ranges", s)).agreement_p_value
        for s in range(40)
    ]
    assert np.mean(np.array(p_values) < 0.05) <= 0.1


def test_site_intercepts_remove_an_offset_that_goes_with_case_mix():
    sites = wards(4, people=100)
    sites["ward0"] = sites["ward0"].filter(pl.col("Age") > 60).with_columns(pl.col("HR") + 20)
    shared, own = (simulate(ward_study(model={"site_intercepts": flag}), sites) for flag in (False, True))
    biased, right = (model.contrast({"Age": 80}, {"Age": 40}) for model in (shared, own))
    assert biased.lower > -8 and shared.agreement_p_value < 1e-6
    assert right.lower < -8 < right.upper < -6 and own.agreement_p_value > 0.01
    rows = pl.concat(sites.values())
    assert own.predict(rows)["fit"].mean() == pytest.approx(rows["HR"].mean(), abs=0.7)


def test_a_sites_own_curve_is_sent_only_when_the_study_asks():
    sites = wards()
    sites["ward1"] = sites["ward1"].with_columns(pl.col("HR") + 20)
    assert not simulate(ward_study(), sites).site_estimates
    model = simulate(ward_study(model={"site_curves": True}), sites)
    levels = [model.curve("Temp", site).fit.mean() for site in sites]
    assert np.subtract(levels, levels[0]) == pytest.approx([0, 20, 0], abs=1.5)


def test_the_band_widens_and_is_marked_where_few_people_are():
    sites = {name: frame.filter(pl.col("Age") < 60) for name, frame in wards(people=120).items()}
    curve = simulate(ward_study(), sites).curve("Age")
    age, width = curve.inputs["Age"], curve.upper - curve.lower
    assert curve.sparse[age > 70].all() and not curve.sparse[age < 58].any()
    assert width[age > 70].min() > 2 * np.median(width[age < 58])


def test_the_effective_sample_size_follows_the_dependence():
    independent, repeated = (federate(*inference.generate(k, 3, 2000, 0)) for k in ("independent", "repeated measures"))
    assert independent.effective_rows == pytest.approx(6000, rel=0.2)
    assert repeated.effective_rows == pytest.approx(6000 / (1 + 9 * 0.5), rel=0.25)


def test_repeated_values_do_not_make_independent_rows_look_dependent():
    rng = np.random.default_rng(0)
    rows = Rows(rng.integers(3, size=(1, 30_000)) / 2, rng.integers(6, size=30_000).astype(float))
    curve = federate(unit_study(1, model={"loss": "squared"}), [rows]).curve("x0")
    assert 0.8 < (curve.upper - curve.fit)[50] / (1.96 * rows.outcome.std() / np.sqrt(30_000)) < 2


@pytest.mark.parametrize("loss", ["huber", "cauchy", "correntropy"])
def test_a_noisier_group_gets_a_wider_interval(loss):
    columns = {"y": {"range": [-30, 30]}, "x0": {"levels": ["a", "b"]}}
    study, errors, widths = unit_study(1, model={"loss": loss}).replace(columns=columns), [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        noisy = rng.random((3, 1, 500)) < 0.2
        sites = [Rows(group * 1.0, rng.normal(0, 0.3 + 1.2 * group[0])) for group in noisy]
        interval = federate(study, sites).contrast({"x0": "b"}, {"x0": "a"})
        errors.append(interval.estimate)
        widths.append(interval.upper - interval.estimate)
    assert np.mean(widths) == pytest.approx(1.96 * np.std(errors), rel=0.25)


@pytest.mark.parametrize("kernel", ["gaussian", "matern", "spline"])
def test_an_input_with_two_values_is_a_line(kernel):
    columns = ward_study().to_dict()["columns"] | {"Sex": {"range": [0, 1]}}
    sites = {name: frame.with_columns(Sex=(pl.col("Sex") == "m").cast(int)) for name, frame in wards().items()}
    model = simulate(ward_study(columns=columns, model={"kernel": kernel}), sites)
    effect = model.contrast({"Sex": 1}, {"Sex": 0})
    assert 3 < effect.lower < 5 < effect.upper < 7
    assert model.test_linear("Sex") is None


@pytest.mark.parametrize("loss", ["huber", "fair", "cauchy", "correntropy"])
def test_the_fit_does_not_fly_past_a_lone_person(loss):
    for seed in range(15):
        study, sites, lone, others = audit_outcome.only_man_on_a_ward(300, np.random.default_rng(seed))
        fit = federate(study.replace(model={"loss": loss}), sites, NO_PROTECTION).predict_inputs(lone.inputs)["fit"][0]
        assert abs(fit - lone.outcome[0]) < abs(others - lone.outcome[0]) + 20


def test_the_band_at_a_lone_person_allows_for_the_noise_that_hides_them():
    cases = (audit_outcome.only_man_on_a_ward(300, np.random.default_rng(seed)) for seed in range(60))
    bands = [federate(study, sites).predict_inputs(lone.inputs) for study, sites, lone, _ in cases]
    assert np.mean([band["lower"] < audit_outcome.USUAL < band["upper"] for band in bands]) > 0.9


def test_shifted_inputs_do_not_pass_for_data_beyond_the_edge():
    rng = np.random.default_rng(0)
    sites = [Rows(x, wave(x) + rng.normal(0, 0.3, 100)) for x in rng.uniform(0.2, 0.7, (3, 1, 100))]
    curve = federate(unit_study(1), sites).curve("x0")
    distance = np.abs(curve.inputs["x0"] - 0.45) - 0.25
    assert curve.sparse[distance > 0.06].all() and not curve.sparse[distance < -0.01].any()


def test_intervals_hold_when_the_cap_moves_the_curve_away_from_people_with_many_rows():
    columns = {"y": {"range": [-30, 30]}, "x0": {"levels": ["a", "b"]}}
    study, covered = unit_study(1, model={"loss": "squared"}, person="id").replace(columns=columns), []
    for seed in range(100):
        rng, person = np.random.default_rng(seed), np.arange(100).repeat(np.r_[[100] * 10, [3] * 90])
        levels, own = rng.integers(2, size=(3, 1, 100)), rng.normal(3 * (np.arange(100) < 10), 1, (3, 100))
        sites = [Rows(x[:, person] * 1.0, rng.normal(y[person]), person) for x, y in zip(levels, own, strict=True)]
        interval = federate(study, sites).contrast({"x0": "b"}, {"x0": "a"})
        covered.append(interval.lower < 0 < interval.upper)
    assert np.mean(covered) >= 0.9
