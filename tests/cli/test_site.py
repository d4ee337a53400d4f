"""The operator's commands, and the exchange by files, in one process."""

import json
import signal
import socket
import tomllib
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from fedrobust.cli.main import app
from fedrobust.coordinator.folder import ServerFolder
from fedrobust.public.errors import InputError
from fedrobust.site.policy import Policy
from tests.federation import MARKER, NAMES, STUDY, Federation, events, ward

EXAMPLES = Path(__file__).parents[2] / "clients"


def fedrobust(*arguments, answers=None, status=0):
    result = CliRunner().invoke(app, [str(part) for part in arguments], input=answers, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


@pytest.fixture
def federation(tmp_path):
    return Federation(tmp_path)


@pytest.fixture
def keep_signals():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


def approve(federation, study, name, *options, answers=None):
    where = [federation.root / name, federation.file(study), federation.data(name)]
    return fedrobust("site", "approve", *where, *options, answers=answers)


def release(federation, study, name):
    file = federation.root / f"{name}-{study.revision}.release"
    fedrobust("site", "release", federation.root / name, federation.file(study), "--out", file)
    return file


def test_init_prints_the_roster_line_and_nothing_else(tmp_path):
    line = fedrobust("site", "init", tmp_path / "site", "--name", "north")
    assert list(tomllib.loads(line)) == ["north"]
    assert fedrobust("site", "init", tmp_path / "site", "--name", "north") == line


def test_check_tells_what_is_read_left_out_and_sent(federation):
    rows = ward("north", people=60)
    rows[0, "Temp"], rows[1, "Temp"] = None, 41.9
    rows.write_csv(federation.data("north"))
    shown = fedrobust("site", "check", federation.file(STUDY), federation.data("north"))
    assert "599 rows of 60 people" in shown
    assert "The fit uses 598 rows" in shown
    assert f"HR: median {rows['HR'][1:].median():.4g}" in shown
    assert "What would be sent" in shown
    assert MARKER not in shown


def test_a_site_maps_its_own_export_to_the_study(federation):
    columns = STUDY.to_dict()["columns"] | {"Gender": {"levels": ["0", "1"]}}
    study = federation.file(STUDY.replace(terms=["Temp", "Gender"], columns=columns))
    rows = ward("north").with_columns(Gender=pl.col("Age") % 2, Temp=pl.col("Temp").round(1))
    rows[0, "HR"] = None
    rows.write_csv(federation.data("north"))
    expected = fedrobust("site", "check", study, federation.data("north"))

    sex = pl.col("Gender").replace_strict({0: "F", 1: "M"})
    export = rows.select(
        encounter_id="stay", pulse=pl.col("HR").fill_null(-999), temp_f=pl.col("Temp") * 1.8 + 32, sex=sex
    )
    export.write_csv(federation.data("north"))
    federation.sites["north"].reading_file.write_bytes((EXAMPLES / "reading.toml").read_bytes())
    shown = fedrobust("site", "check", study, federation.data("north"), "--dir", federation.root / "north")
    assert shown.split("What is left out")[0] == expected.split("What is left out")[0]


def test_the_example_policy_is_stricter_than_the_default():
    assert Policy.load(EXAMPLES / "policy.toml").min_people > Policy().min_people


@pytest.mark.parametrize("answers", ["", "n\n", "y\n", "y\n\n", "y\nn\n"])
def test_approval_takes_a_yes_to_both_questions(federation, answers):
    study = federation.study()
    with pytest.raises(InputError, match="not approved"):
        approve(federation, study, "north", answers=answers)
    with pytest.raises(InputError, match="has not approved"):
        release(federation, study, "north")
    approve(federation, study, "north", answers="y\ny\n")
    release(federation, study, "north")
    logged = [line["event"] for line in events(federation.sites["north"])]
    assert logged == ["created", "not approved", "requested", "refused", "approved", "requested", "released"]


def test_approval_shows_the_peers_and_earlier_releases(federation):
    first = federation.approve(federation.study(), ["north"])
    release(federation, first, "north")
    shown = approve(federation, federation.study(), "north", "--yes")
    assert all(site.keys.public.fingerprint in shown for site in federation.sites.values())
    assert first.hash[:12] in shown
    assert "The same analysis" in shown
    assert "released" in fedrobust("site", "status", federation.root / "north", status=1)


def test_a_study_cannot_redraw_the_approval_screen(federation):
    trick = "\x1b[2J\nFingerprints\u202e"
    columns = STUDY.to_dict()["columns"] | {"HR": {"range": [0, 300], "unit": trick}}
    lines = approve(federation, federation.study(title=trick, columns=columns), "north", "--yes").split("\n")
    assert all(line.isprintable() for line in lines)
    assert sum(line.startswith("Fingerprints") for line in lines) == 1


def test_a_release_does_not_overwrite_another_file(federation):
    study, data = federation.approve(federation.study(), ["north"]), federation.data("north")
    before = data.read_bytes()
    with pytest.raises(InputError, match="holds something else"):
        fedrobust("site", "release", federation.root / "north", federation.file(study), "--out", data)
    assert data.read_bytes() == before
    assert release(federation, study, "north") == release(federation, study, "north")


def test_the_exchange_by_files_goes_on_without_a_site_that_withdrew(federation, tmp_path):
    first, out = federation.approve(federation.study()), tmp_path / "out"
    files = [release(federation, first, name) for name in NAMES[:3]]
    with pytest.raises(InputError, match="no release from west"):
        fedrobust("combine", federation.file(first), *files, "--out", out)
    assert not out.exists()

    second, signed = federation.study(NAMES[:3]), tmp_path / "west.withdrawal"
    with pytest.raises(InputError, match="--consent"):
        approve(federation, second, "north", "--yes")
    fedrobust("site", "withdraw", federation.root / "west", federation.file(first), "--out", signed)
    for name in NAMES[:3]:
        approve(federation, second, name, "--yes", "--consent", signed)
    fedrobust("combine", federation.file(second), *(release(federation, second, n) for n in NAMES[:3]), "--out", out)
    assert json.loads((out / "summary.json").read_text())["rows"] == 1200


def test_consent_to_being_shown_must_be_spelled_out(federation, tmp_path):
    first, second = federation.approve(federation.study(NAMES[:3]), ["north"]), federation.study()
    release(federation, first, "north")
    studies = [federation.file(first), federation.file(second)]
    command = ["site", "consent", federation.root / "west", *studies, "--out", tmp_path / "signed"]
    with pytest.raises(InputError, match="--accept-disclosure"):
        fedrobust(*command)
    fedrobust(*command, "--accept-disclosure")
    assert "west (added)" in approve(federation, second, "north", "--yes", "--consent", tmp_path / "signed")


@pytest.mark.parametrize(("content", "cause"), [(None, "is missing"), ("text", "is not a certificate")])
def test_a_site_does_not_connect_without_the_coordinators_certificate(federation, keep_signals, content, cause):
    if content:
        federation.sites["north"].certificate_file.write_text(content)
    with pytest.raises(InputError, match=cause):
        fedrobust("site", "run", federation.root / "north", "--server", "127.0.0.1:1")


def test_the_server_keeps_its_certificate_and_names_a_taken_port(tmp_path, keep_signals):
    certificate = Path(fedrobust("server", "init", tmp_path).strip()).read_bytes()
    assert ServerFolder.create(tmp_path).certificate_file.read_bytes() == certificate
    assert fedrobust("server", "status", tmp_path, status=1) == "Not up\n"
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="cannot listen on"):
        fedrobust("server", "up", tmp_path, "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
