import io
import json

import polars as pl
import pytest

from fedrobust import Model
from fedrobust.demo_data import demo_hospitals, true_heart_rate
from tests.helpers import WARD_TOML, fedrobust, ward, wards

OUTPUTS = ("model.json", "summary.json", "curves.csv", "report.html")
SITES = ("ward0.csv", "ward1.csv", "ward2.csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(WARD_TOML, "utf-8")
    for name, frame in wards().items():
        frame.write_csv(folder / f"{name}.csv")
    ward(3).drop("Age").write_csv(folder / "ageless.csv")
    ward(3).with_columns(Sex=pl.lit("x")).write_csv(folder / "other.csv")
    ward(3).clear().write_csv(folder / "empty.csv")
    assert fedrobust("simulate", "study.toml", *SITES, "--out", "out", cwd=folder).returncode == 0
    return folder


def outputs(out):
    return [(out / name).read_bytes() for name in OUTPUTS]


def table(result):
    assert result.returncode == 0, result.stderr
    return pl.read_csv(io.StringIO(result.stdout))


def test_the_demo_finds_the_truth(tmp_path):
    assert fedrobust("demo", "--out", tmp_path).returncode == 0
    rows = pl.concat(demo_hospitals().values()).filter(pl.col("Temp").is_between(35, 41))
    truth = true_heart_rate({name: rows[name].to_numpy() for name in ("Temp", "Age")})
    assert (Model.load(tmp_path / "model.json").predict(rows)["fit"] - truth).abs().mean() < 1.2
    assert (rows["HR"] - truth).mean() > 6  # what least squares would be off by
    assert "least squares" in (tmp_path / "report.html").read_text("utf-8")


def test_a_rerun_with_an_empty_site_and_another_order_fits_the_same(folder):
    result = fedrobust("simulate", "study.toml", *SITES[::-1], "empty.csv", "--out", "again", cwd=folder)
    assert "site empty is left out" in result.stderr
    assert (folder / "again/curves.csv").read_bytes() == (folder / "out/curves.csv").read_bytes()
    assert json.loads((folder / "again/summary.json").read_bytes())["sites"] == 3


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["ward0.csv", "absent.csv"], ["absent"]),
        (["ward0.csv", "ageless.csv"], ["ageless", "Age"]),
        (["ward0.csv", "other.csv"], ["other", "Sex", "level"]),
        (["empty.csv"], ["empty", "no model"]),
        (["ward0.csv", "./ward0.csv"], ["both be the site"]),
    ],
)
def test_bad_input_is_named_and_leaves_earlier_outputs(folder, files, words):
    before = outputs(folder / "out")
    result = fedrobust("simulate", "study.toml", *files, "--out", "out", cwd=folder)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words)
    assert outputs(folder / "out") == before


def test_predict_keeps_the_rows_and_needs_no_outcome(folder):
    (folder / "new.csv").write_text("note,Sex,Temp,Age\na,m,39,50\nb,f,,50\nc,f,37,50\n")
    got = table(fedrobust("predict", "out/model.json", "new.csv", cwd=folder))
    assert got.columns == ["note", "Sex", "Temp", "Age", "fit", "lower", "upper"]
    assert got["fit"].to_list() == [pytest.approx(97, abs=1), None, pytest.approx(80, abs=1)]


def test_questions_from_the_command_line(folder):
    def ask(command, *options):
        return table(fedrobust(command, "out/model.json", *options, cwd=folder))

    assert ask("contrast", "--at", "Temp=39", "--against", "Temp=37")["estimate"][0] == pytest.approx(12, abs=0.5)
    assert ask("slope", "Temp", "--at", "Temp=38")["estimate"][0] == pytest.approx(6, abs=0.5)
    assert ask("test").filter(hypothesis="no effect")["p_value"].max() < 1e-6
    truth = '90 + 6 * (Temp - 37) - 0.2 * Age + 5 * (Sex == "m")'
    assert ask("test", "--equals", truth)["p_value"][0] > 0.01
    assert ask("test", "--equals", "5 * Temp", "--term", "Temp")["p_value"][0] < 1e-6
