import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from fedrobust import InputError, Policy, Study, planning
from fedrobust.tables.rows import Rows

STUDY = """
outcome = "y"
terms = ["x"]
person = "id"
[columns]
y = { range = [-5, 5] }
x = { range = [0, 1] }
"""
NOISE = 0.2


def study(**dependence):
    columns = {"y": {"range": [-5, 5]}, "x": {"range": [0, 1]}}
    return Study.from_dict({"outcome": "y", "terms": ["x"], "columns": columns} | dependence)


def pilot(count=2000, sweeps=None, **extra):
    """With `sweeps`, the input crosses its range that many times, so a short stretch sees little of it."""
    rng = np.random.default_rng(0)
    x = rng.random(count) if sweeps is None else np.arange(count) * sweeps / count % 1
    return Rows(x[None], np.sin(2 * np.pi * x) + rng.normal(0, NOISE, count), **extra)


def test_the_mean_fails_where_sites_see_different_inputs_and_the_weighted_fit_does_not():
    heard = []
    rows = pilot(sweeps=7, time=np.arange(2000.0))
    plan = planning.plan(study(time="t"), rows, most_sites=24, progress=heard.append)
    assert heard == list(plan.trials)
    assert [trial.sites for trial in plan.trials[::2]] == [1, 2, 4, 8, 16, 24]
    assert plan.trials[0].error == pytest.approx(NOISE * np.sqrt(2 / np.pi), rel=0.1)
    assert plan.most_sites("weighted") == 24
    assert plan.most_sites("mean") < 16  # past 7 sites, none sees a whole sweep
    assert plan.trials[-1].ratio > 2
    assert 3 < plan.effective_dimension < 12
    assert plan.rows + plan.held_out_rows == 2000


def test_held_out_people_are_new_to_the_fit():
    rng, person = np.random.default_rng(0), np.arange(16).repeat(50)
    rows = Rows(np.linspace(0, 1, 16)[None, person], rng.choice([-1.0, 1.0], 16)[person], person)
    flexible = study(person="id", model={"penalty": 1e-9, "length_scale": 0.05})
    # This fit can pass through every person that it sees.
    assert planning.plan(flexible, rows, policy=Policy(min_neighbours=1), most_sites=1).trials[0].error > 0.5


def test_people_stay_whole_and_stretches_stay_in_order():
    person = 3 * np.random.default_rng(0).integers(0, 40, 2000)
    sites = planning.split(study(person="id"), pilot(person=person), 8).values()
    assert [site.people for site in sites] == [5] * 8
    assert sum(map(len, sites)) == 2000
    time = np.random.default_rng(0).permutation(2000) // 2.0
    stretches = planning.blocks(study(time="t"), pilot(time=time))[time.argsort()]
    assert (np.diff(stretches) >= 0).all()
    assert (stretches[::2] == stretches[1::2]).all()


def test_counts_at_which_no_site_answers_are_shown_as_such():
    plan = planning.plan(study(independent_rows=True), pilot(120), policy=Policy(min_neighbours=8))
    assert (plan.trials[-1].sites, plan.trials[-1].sites_used) == (18, 0)
    assert plan.most_sites("weighted") < 18
    assert "nan" not in plan.chart()


def test_a_private_study_pays_for_noise_and_has_no_mean():
    plain = study(independent_rows=True)
    private = planning.plan(plain.replace(privacy={"epsilon": 1, "delta": 1e-7}), pilot(), most_sites=2)
    assert private.aggregations == ["weighted"]
    assert private.trials[0].error > planning.plan(plain, pilot(), most_sites=1).trials[0].error


def test_bounds_match_the_papers_own_example():
    bounds = planning.Plan((), 10_000, 0, 2**9, 8).bounds
    assert [*bounds.values()] == pytest.approx([2.5, 32, 147, 64], rel=0.01)


@pytest.mark.parametrize("people", [0, 11])
def test_too_few_people_to_hold_out(people):
    with pytest.raises(InputError, match=f"at least 12 people.*there are {people}"):
        planning.plan(study(person="id"), pilot(people * 9, person=np.arange(people).repeat(9)))


def test_the_command_prints_a_table_and_draws_the_plot(tmp_path):
    rows = pilot()
    pl.DataFrame({"x": rows.inputs[0], "y": rows.outcome, "id": np.arange(2000) // 20}).write_csv(tmp_path / "p.csv")
    (tmp_path / "study.toml").write_text(STUDY + "[model]\nsite_intercepts = true\n")
    command = [sys.executable, "-m", "fedrobust", "plan", "study.toml", "p.csv", "--max-sites", "4"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    table = [line.split() for line in done.stdout.splitlines()[1:7]]
    assert [line[:4] for line in table] == [[how, k, k, "1500"] for how in ("weighted", "mean") for k in "124"]
    assert "4 sites, mean" in done.stderr
    words = "".join(ElementTree.parse(tmp_path / "fedrobust-plan" / "plan.svg").getroot().itertext())
    assert all(word in words for word in ("weighted", "mean", "paper 1", "paper 2", "Effective dimension"))
