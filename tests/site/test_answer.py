import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import pytest

from fedrobust.public.errors import InputError, Reason, Refusal
from fedrobust.site import answer
from fedrobust.site.folder import SiteFolder
from tests.federation import Federation, events, random_evidence, ward


@pytest.fixture
def federation(tmp_path):
    return Federation(tmp_path)


@pytest.fixture
def study(federation):
    return federation.approve(federation.study(), ["north"])


def refusal(federation, study):
    with pytest.raises(Refusal) as caught:
        federation.release(study, "north")
    return caught.value.reason


def test_only_the_very_study_that_was_approved_is_answered(federation, study):
    fewer = {name: key for name, key in study.sites.items() if name != "west"}
    for edited in (study.replace(sites=fewer), study.replace(terms=["Age"]), study.replace(model={"features": 200})):
        assert refusal(federation, edited) == Reason.NOT_APPROVED
    assert federation.release(study, "north").study == study.hash


def test_the_answer_is_repeated_whatever_happens_to_the_data(federation, study):
    first = federation.release(study, "north")
    federation.data("north").unlink()
    restarted = SiteFolder.open(federation.root / "north")
    assert answer.answer(restarted, study.hash) == first
    digest = hashlib.sha256(first.to_bytes()).hexdigest()
    assert [(line["event"], line["sha256"]) for line in events(restarted)[-2:]] == [
        ("released", digest),
        ("repeated", digest),
    ]


def test_rows_that_the_operator_did_not_see_need_a_new_approval(federation, study):
    ward("north", people=41).write_csv(federation.data("north"))
    assert refusal(federation, study) == Reason.DATA_CHANGED
    federation.approve(study, ["north"])
    assert federation.release(study, "north").site == "north"


def test_corrected_data_needs_a_new_revision(federation, study):
    first = federation.release(study, "north")
    federation.approve(study, ["north"])
    ward("north", people=41).write_csv(federation.data("north"))
    with pytest.raises(InputError, match="raise the study's revision"):
        federation.approve(study, ["north"])
    revised = federation.study()
    with pytest.raises(Refusal, match="accept that in"):
        federation.approve(revised, ["north"])
    north, data = federation.sites["north"], federation.data("north")
    approval = answer.unseen_approval(north, revised, data)
    answer.approve(north, replace(approval, accepted=frozenset([study.hash])), [])
    assert federation.release(revised, "north") != first


def test_a_range_that_cuts_off_a_few_rows_is_refused_even_if_approved_in_advance(federation, study):
    narrower = study.replace(columns=study.to_dict()["columns"] | {"Temp": {"range": [33, 39.95]}})
    federation.approve(narrower, ["north"])
    federation.release(study, "north")
    assert refusal(federation, narrower) == Reason.NEAR_IDENTICAL
    with pytest.raises(Refusal, match="raise the revision above 1"):
        federation.approve(narrower, ["north"])


def test_the_same_rows_are_not_fitted_again_unasked_since_noise_averages_out(federation, study):
    federation.release(study, "north")
    with pytest.raises(Refusal, match="wear down the noise"):
        federation.approve(study.replace(model={"loss": "cauchy"}), ["north"])


def test_a_stricter_policy_applies_at_once(federation, study):
    federation.sites["north"].policy_file.write_text("min_people = 100")
    assert refusal(federation, study) == Reason.TOO_FEW_PEOPLE


def test_noise_cannot_be_turned_off_after_the_approval(federation, study):
    federation.sites["north"].policy_file.write_text("add_noise = false\nmin_neighbours = 1")
    assert refusal(federation, study) == Reason.DATA_CHANGED


def test_unreadable_data_is_a_fixed_refusal(federation, study):
    federation.data("north").write_text("nothing,useful\n1,2\n")
    assert refusal(federation, study) == Reason.UNREADABLE_DATA


def test_workers_that_fit_at_the_same_time_give_one_release(federation, study, monkeypatch):
    together, seeds = threading.Barrier(4), count()

    def differing_measure(*_):
        together.wait(60)
        return random_evidence(next(seeds))

    monkeypatch.setattr(answer, "measure", differing_measure)
    with ThreadPoolExecutor(4) as pool:
        releases = set(pool.map(lambda _: federation.release(study, "north"), range(4)))
    assert (next(seeds), len(releases)) == (4, 1)


def test_a_withdrawal_during_the_fit_stops_the_release(federation, study, monkeypatch):
    monkeypatch.setattr(answer, "measure", lambda *_: answer.withdraw(north, study) and random_evidence(0))
    north = federation.sites["north"]
    assert refusal(federation, study) == Reason.WITHDRAWN


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x" * 4096)])
def test_a_site_without_its_ledger_answers_nothing(federation, study, damage):
    damage(federation.root / "north" / "ledger.sqlite")
    SiteFolder.create(federation.root / "north", "north")
    with pytest.raises(InputError, match="new keys"):
        federation.release(study, "north")
