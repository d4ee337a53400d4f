"""A private study, and a repeated one, through the operator's commands."""

import json
import os
import signal
import time
from contextlib import closing

import pytest

from fedrobust import Model
from fedrobust.public.errors import InputError
from tests.cli.test_site import approve, fedrobust, release
from tests.federation import NAMES, Federation, events, ward
from tests.network.processes import Processes


def test_a_private_study_by_files(tmp_path):
    federation = Federation(tmp_path)
    study = federation.study(privacy={"epsilon": 3, "delta": 1e-6})
    for name in NAMES:
        ward(name, people=2000).write_csv(federation.data(name))
        screen = approve(federation, study, name, "--yes")
    for sentence in ("with ε = 3 and δ = 1e-06", "up to 1 of the other sites", "ε = 0; with this study, ε = 3"):
        assert sentence in screen
    assert "exact sum" not in screen and "probes" not in screen
    files = [release(federation, study, name) for name in NAMES]
    table = fedrobust("combine", federation.file(study), *files, "--out", tmp_path / "out")
    assert "about" in table and "an unknown share of rows left out" in table
    # The noise is real, so these limits are ten standard deviations or more.
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["people"] == pytest.approx(8000, abs=200)
    rise = Model.load(tmp_path / "out" / "model.json").contrast({"Temp": 39}, {"Temp": 36})
    assert abs(rise.estimate - 24) < 3 * (rise.upper - rise.lower) < 100
    assert "Used so far: ε = 3" in fedrobust("site", "status", tmp_path / "north", status=1)


def test_a_revision_from_other_rows_takes_its_own_question(tmp_path):
    federation = Federation(tmp_path)
    release(federation, federation.approve(federation.study(), ["north"]), "north")
    ward("north", people=41).write_csv(federation.data("north"))
    revised = federation.study()
    with pytest.raises(InputError, match="not approved"):
        approve(federation, revised, "north", answers="y\ny\n")
    approve(federation, revised, "north", answers="y\ny\ny\n")
    assert release(federation, revised, "north").exists()


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_ctrl_c_at_a_question_declines(tmp_path):
    federation = Federation(tmp_path)
    where = [tmp_path / "north", federation.file(federation.study()), federation.data("north")]
    with closing(Processes(tmp_path / "logs")) as processes:
        # A shell's background job ignores Ctrl-C, and would pass that on.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = processes.fedrobust("site", "approve", *where)
        signal.signal(signal.SIGINT, inherited)
        process.await_output("[y/N]")
        time.sleep(0.3)  # until it is reading
        process.popen.send_signal(signal.SIGINT)
        assert "not approved" in process.finish(2)
    assert not federation.sites["north"].ledger.entries()


def test_check_refuses_a_study_over_the_budget_unless_it_is_answered(tmp_path):
    federation = Federation(tmp_path)

    def check(study):
        return fedrobust("site", "check", federation.file(study), federation.data("north"), "--dir", tmp_path / "north")

    whole, more = (federation.study(privacy={"epsilon": epsilon, "delta": 1e-6}) for epsilon in (4, 4.002))
    with pytest.raises(InputError, match=r"would come to ε = 4\.00\d+ at"):
        check(more)
    check(whole)
    release(federation, federation.approve(whole, ["north"]), "north")
    federation.sites["north"].policy_file.write_text("epsilon_budget = 1")
    assert "Used so far: ε = 4" in check(whole)


def test_the_log_has_a_study_that_the_policy_turned_down(tmp_path):
    federation = Federation(tmp_path)
    federation.sites["north"].policy_file.write_text("require_privacy = true")
    with pytest.raises(InputError, match="asks for differential privacy"):
        approve(federation, study := federation.study(), "north", "--yes")
    last = events(federation.sites["north"])[-1]
    assert (last["event"], last["study"]) == ("not approved", study.hash)


@pytest.mark.parametrize(("colluding", "words"), [(2, "up to 2 of"), (3, "every other site"), (50, "every other site")])
def test_the_guarantee_names_no_more_sites_than_there_are(tmp_path, colluding, words):
    federation = Federation(tmp_path)
    study = federation.study(privacy={"epsilon": 1, "delta": 1e-6, "colluding_sites": colluding})
    assert f"even with the help of {words}" in approve(federation, study, "north", "--yes")
