import tomllib

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from fedrobust.cli.draft import init
from fedrobust.public.errors import InputError
from fedrobust.public.study import Study
from fedrobust.tables.draft import draft_study
from tests.tables.samples import read


@pytest.fixture
def ward():
    random, person = np.random.default_rng(0), np.arange(400) // 10
    return pl.DataFrame(
        {
            "patient_id": [f"P{number + 700}" for number in person],
            "minute": np.arange(400) % 10 * 30,
            "patient_age": random.integers(40, 80, 40)[person],
            "sex": np.array(["f", "m"])[person % 2],
            "unit": np.where(person == 0, "leprosy", np.where(person % 3 == 0, "icu", "ward")),
            "Temp": random.normal(37, 0.6, 400).round(2),
            "HR": random.normal(80, 9, 400).round(1),
        }
    )


def load(draft):
    return Study.from_dict(tomllib.loads(draft))


def test_a_draft_loads_and_keeps_its_rows(ward, file):
    app = typer.Typer()
    app.command()(init)
    study = load(CliRunner().invoke(app, [str(file(ward.write_csv()))]).stdout)
    assert (study.outcome, study.person, study.time) == ("HR", "patient_id", "minute")
    assert study.inputs == ("patient_age", "sex", "Temp")
    assert len(read(ward, study)) >= 395


def test_exports_give_one_draft(ward, file):
    german = "Export\nby;ward 5\n\n" + ward.write_csv(separator=";", decimal_comma=True)
    assert draft_study(file(german)) == draft_study(file(ward.write_csv()))


def test_no_one_persons_extreme_shows(ward):
    def draft(age):
        return draft_study(ward.with_columns(pl.col("patient_age").replace(ward["patient_age"].max(), age)))

    assert draft(95) == draft(117)
    assert all(end % 5 == 0 for end in load(draft(117)).columns["patient_age"].range)


def test_no_rare_level_or_id_shows(ward):
    for frame in (ward, ward.rename({"patient_id": "who"}).drop("unit")):
        draft = draft_study(frame)
        assert "leprosy" not in draft
        assert "P7" not in draft
    assert load(draft_study(ward)).columns["unit"].levels == ("icu", "ward")


def test_what_cannot_be_drafted_is_marked(ward):
    assert "# FILL IN one of: person" in draft_study(ward.select("Temp", "HR"))
    assert '# FILL IN: "HR" = { range' in draft_study(ward.head(30), outcome="HR")


def test_time_without_person_gets_a_round_period(ward):
    hours = pl.Series(np.datetime64("2024-03-03T05:17", "ms") + np.arange(400) * np.timedelta64(1, "h"))
    frame = ward.select("Temp", "HR", taken=hours)
    assert "period = [2024-03-03T00:00:00Z, 2024-03-20T00:00:00Z]" in draft_study(frame)
    assert load(draft_study(frame)).period[0] <= read(frame, load(draft_study(frame))).time.min()
    assert load(draft_study(frame.with_columns(taken=np.arange(400) + 3), time="taken")).period == (0, 450)


def test_names_stay_text(ward):
    name = 'PM2.5 "µ"\\\n[model]\x1b\x7f = 1'
    assert name in load(draft_study(ward.rename({"Temp": name}))).inputs


def test_a_first_row_of_data_is_not_shown_as_names(ward, file):
    with pytest.raises(InputError, match="add a header"):
        draft_study(file(ward.write_csv(include_header=False)))
    assert load(
        draft_study(
            file(",Temp,HR\n" + ward.select("patient_id", "Temp", "HR").write_csv(include_header=False))
        ).replace("# FILL IN one of", "independent_rows = true #")
    ).inputs == ("Temp",)


def test_one_level_in_two_forms_of_unicode_is_listed_once(ward):
    frame = ward.with_columns(sex=pl.Series(["ｆ", *ward["sex"][1:]]))
    assert draft_study(frame) == draft_study(ward)
