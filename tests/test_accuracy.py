"""The benchmarks' claims, at sizes that run quickly."""

import pytest

from benchmarks import accuracy, drift, real_data
from tests.helpers import SHARED_DATA, needs_real_data


@pytest.mark.parametrize("trouble", accuracy.EVERYWHERE)
@pytest.mark.parametrize(
    ("shape", "sites", "seeds", "aim", "with_noise"),
    [
        ("one input", 5, 20, 1.15, 1.25),
        ("one input", 25, 20, 1.15, 1.15),
        ("six additive", 5, 20, 1.3, 1.6),
        ("three joint", 5, 4, 1.3, 2),
    ],
)
def test_error_is_close_to_poolings(shape, sites, seeds, aim, with_noise, trouble):
    """The default protection misses the aim in small studies; `with_noise` only keeps that from growing."""
    exact, default = accuracy.over_pooled(shape, sites, trouble, seeds)
    assert exact <= aim and default <= with_noise


@pytest.mark.parametrize("trouble", accuracy.AT_ONE_SITE)
def test_one_bad_site_does_not_spoil_the_curve(trouble):
    assert max(accuracy.over_pooled("one input", 5, trouble, 20)) <= 1.5


def test_the_robust_loss_pays_off_under_outliers():
    assert accuracy.squared_over_huber("one input", 5, 20) >= 5


def test_the_pooled_fit_keeps_up_with_the_best_tuned_peer():
    assert accuracy.pooled_over_peer("one input", 5, "10% outliers", 8) <= 1.3


@pytest.mark.parametrize("kind", drift.KINDS)
def test_drift_is_not_taken_for_signal(kind):
    assert drift.ratio(kind, 12, 12) <= 1.05


@needs_real_data
@pytest.mark.parametrize(
    ("job", "name", "bound"),
    [(real_data.icu, "icu", 1.01), (real_data.air, "air", 1.02), (real_data.air_forecast, "air", 1.05)],
)
def test_held_out_error_on_real_data(job, name, bound):
    assert max(ratios.max() for ratios in job(SHARED_DATA / name).values()) <= bound
