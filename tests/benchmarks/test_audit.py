"""The audit's quick mode. Under differential privacy the noise is real, so those limits leave wide room."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import audit
from benchmarks.audit_membership import auc, generated, membership
from fedrobust.public.errors import Reason
from fedrobust.site.risks import MEMBERSHIP_AUC


def test_auc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    member = rng.random(200) < 0.3
    scores = rng.integers(5, size=200) + member
    assert auc(scores, member) == pytest.approx(roc_auc_score(member, scores))


def test_members_are_found_only_with_the_protections_off():
    off, default, private = audit.membership(quick=True)
    assert off["AUC"] > 0.7 and off["AUC with a list"] > 0.8
    assert default["AUC"] < 0.62 and default["AUC with a list"] < 0.62  # 0.60, and the error of three runs
    assert private["AUC"] < 0.68 and private["AUC with a list"] < 0.68


def test_the_risk_that_operators_are_told_is_no_less_than_the_audit_finds():
    alone, listed = membership(*generated(1, 2000), [34, 33, 33], "default", known=1000, targets=2400)
    assert 0.55 < alone <= MEMBERSHIP_AUC["noise"][100][0] and 0.55 < listed <= MEMBERSHIP_AUC["noise"][100][1]


def test_the_default_costs_little_with_one_input():
    (row,) = audit.cost(quick=True)
    assert row["default over off, squared"] < 1.3 and row["default covers"] > 0.9


def test_an_outcome_that_stands_out_is_read_only_with_the_protections_off():
    for row in audit.outcome(quick=True):
        assert row["best attack"] < 4 if row["protection"] == "off" else row["best attack"] > 6, row


def test_two_studies_would_show_who_differs_and_a_site_refuses_the_second():
    rows = [*audit.difference(quick=True)]
    assert all(row["off"] < 0.8 * row["guess"] for row in rows)
    assert [row["a default site"] for row in rows] == [Reason.NEAR_IDENTICAL] * 2 + [Reason.NEEDS_CONSENT]


def test_the_stated_epsilon_holds_and_too_little_noise_is_caught():
    right, broken = audit.epsilon(quick=True)
    assert max(right["ε shown by counting"], right["ε shown if normal"]) <= 1 < broken["ε shown if normal"]
