"""The audit's quick mode. Under differential privacy the noise is real, so those limits leave wide room."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import audit
from benchmarks.audit_membership import auc, generated, membership
from fedrobust.public.errors import Reason
from fedrobust.site.disclosure import MEMBERSHIP_AUC


def test_auc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    member = rng.random(200) < 0.3
    scores = rng.integers(5, size=200) + member
    assert auc(scores, member) == pytest.approx(roc_auc_score(member, scores))


def test_members_are_found_unless_the_study_is_private():
    off, _, private = audit.membership(quick=True)
    assert off["AUC"] > 0.7 and off["AUC with a list"] > 0.95
    assert private["AUC"] < 0.68 and private["AUC with a list"] < 0.68


def test_the_risk_that_operators_are_told_is_what_the_audit_finds():
    found = membership(*generated(1, 2000), [100], "off", known=1000, targets=1200)[100]
    assert found[:2] == pytest.approx(MEMBERSHIP_AUC[24][100], abs=0.06)


def test_an_outcome_that_stands_out_is_read_unless_the_study_is_private():
    errors = {(row["case"], row["protection"]): row["error"] for row in audit.outcome(quick=True)}
    for case in {case for case, _ in errors}:
        assert errors[case, "off"] < 4 < errors[case, "ε = 1"]
    assert errors["aged 90, nobody else over 79", "default"] > 6


def test_two_studies_would_show_who_differs_and_a_site_refuses_the_second():
    rows = [*audit.difference(quick=True)]
    assert all(row["off"] < 0.8 * row["guess"] for row in rows)
    assert [row["a default site"] for row in rows] == [Reason.NEAR_IDENTICAL] * 2 + [Reason.NEEDS_CONSENT]


def test_the_stated_epsilon_holds_and_too_little_noise_is_caught():
    right, broken = audit.epsilon(quick=True)
    assert max(right["ε shown by counting"], right["ε shown if normal"]) <= 1 < broken["ε shown if normal"]
