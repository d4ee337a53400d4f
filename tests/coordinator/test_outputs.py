import errno
import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fedrobust
from fedrobust import InputError, write_results
from fedrobust.coordinator.outputs import check_output
from tests.coordinator.report.models import KINDS, model_of


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_rerun_gives_the_same_bytes(tmp_path):
    write_results(model_of("joint"), tmp_path / "new" / "first")
    write_results(KINDS["joint"](), str(tmp_path / "second"))
    written = contents(tmp_path / "second")
    assert written == contents(tmp_path / "new" / "first")
    assert {"model.json", "summary.json", "curves.csv", "report.html", "figures/02-hour.svg"} <= set(written)
    assert json.loads(written["summary.json"])["files"] == sorted(written)
    assert fedrobust.Model.load(tmp_path / "second" / "model.json") == model_of("joint")


def test_curves_hold_each_term_with_levels_by_label(tmp_path):
    model = model_of("plain")
    write_results(model, tmp_path)
    table = pl.read_csv(tmp_path / "curves.csv", infer_schema_length=None)
    assert ",".join(table.columns) == "term,Temp,Ward,fit,lower,upper,simultaneous_lower,simultaneous_upper,few_people"
    wards, temperatures = table.filter(term="Ward"), table.filter(term="Temp")
    assert wards.select("Temp", "Ward", "few_people").rows() == [
        (None, "medical", False),
        (None, "surgical", False),
        (None, "burns", True),
    ]
    assert temperatures["Temp"].to_list() == [round(33 + step / 10, 1) for step in range(101)]
    for name in ("fit", "lower", "upper", "simultaneous_lower", "simultaneous_upper"):
        np.testing.assert_allclose(temperatures[name], getattr(model.curve("Temp"), name))


def test_unknown_values_are_empty_cells(tmp_path):
    write_results(model_of("mean"), tmp_path)
    assert pl.read_csv(tmp_path / "curves.csv")["few_people"].is_null().all()
    write_results(model_of("all tied"), tmp_path)
    table = pl.read_csv(tmp_path / "curves.csv")
    assert table["lower"].is_null().all()
    np.testing.assert_allclose(table["fit"], 98, atol=0.1)


def test_each_sites_own_curve_is_written(tmp_path):
    model = model_of("site curves")
    write_results(model, tmp_path)
    table = pl.read_csv(tmp_path / "site_curves.csv")
    for site in model.sites:
        np.testing.assert_allclose(table.filter(site=site, term="Temp")["fit"], model.curve("Temp", site).fit)


def test_names_stay_text_and_stay_inside_the_folder(tmp_path):
    write_results(model_of("hostile"), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    table = pl.read_csv(tmp_path / "out" / "site_curves.csv", infer_schema=False)
    assert "'=1+1" in table["site"]  # an input, which keeps its name
    assert table["site_"][0].startswith("'@")


def test_a_rerun_removes_its_own_stale_files_and_no_others(tmp_path):
    write_results(model_of("site curves"), tmp_path / "out")
    mine = {"notes.txt": b"notes", "figures/09-mine.svg": (tmp_path / "out/figures/01-temp.svg").read_bytes()}
    for name, content in mine.items():
        (tmp_path / "out" / name).write_bytes(content)
    for folder in ("out", "fresh"):
        write_results(model_of("plain"), tmp_path / folder)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh") | mine


@pytest.mark.parametrize("summary", ['{"files": ["notes.txt", "figures/../notes.txt"]}', '{"files": [1]}', "[]", "{"])
def test_an_odd_summary_cannot_have_other_files_removed(tmp_path, summary):
    (tmp_path / "figures").mkdir()
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "summary.json").write_text(summary)
    write_results(model_of("plain"), tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "notes"


def test_a_full_disk_leaves_earlier_outputs(tmp_path, monkeypatch):
    write_results(model_of("site curves"), tmp_path)
    before, room = contents(tmp_path), [None] * 3

    def fsync(descriptor):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match="No space left"):
        write_results(model_of("plain"), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["curves.csv", "02-ward.svg"])
def test_a_file_that_cannot_be_replaced_leaves_earlier_outputs(tmp_path, monkeypatch, name):
    write_results(model_of("site curves"), tmp_path)
    before, replace = contents(tmp_path), Path.replace

    def locked(source, target):
        if name in (source.name, target.name):
            raise PermissionError(errno.EACCES, "Open in another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="Open in another program"):
        write_results(model_of("plain"), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["report.html", "figures/02-ward.svg"])
def test_a_folder_in_a_files_place_is_named(tmp_path, name):
    (tmp_path / name).mkdir(parents=True)
    (tmp_path / "model.json").write_text("earlier")
    with pytest.raises(InputError, match=f"{name} is a folder"):
        write_results(model_of("plain"), tmp_path)
    assert contents(tmp_path) == {"model.json": b"earlier"}


@pytest.mark.parametrize("out", ["figures", "figures/deeper", "."])
def test_a_file_in_a_folders_place_is_refused_beforehand(tmp_path, out):
    (tmp_path / "figures").write_text("a file")
    with pytest.raises(InputError, match="figures is not a folder"):
        check_output(tmp_path / out)


def test_checking_creates_nothing(tmp_path):
    check_output(tmp_path / "a" / "b")
    assert not list(tmp_path.iterdir())


def test_a_reference_off_the_grid_is_refused(tmp_path):
    with pytest.raises(InputError, match="'truth' needs 101 finite values for 'Temp'"):
        write_results(model_of("plain"), tmp_path, {"truth": {"Temp": np.zeros(5)}})
