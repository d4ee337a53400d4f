from typing import get_args

import numpy as np
import pytest
from scipy import integrate, stats

from fedrobust.public.losses import LOSSES
from fedrobust.public.study import ModelSettings

each_loss = pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)


def test_a_study_can_name_every_loss():
    assert set(get_args(ModelSettings.model_fields["loss"].annotation)) == set(LOSSES)


@each_loss
def test_score_and_slope_are_the_derivatives(loss):
    u, step = np.random.default_rng(0).uniform(-6, 6, 200), 1e-6
    for function, derivative in ((loss.value, loss.score), (loss.score, loss.slope)):
        assert (function(u + step) - function(u - step)) / (2 * step) == pytest.approx(derivative(u), abs=1e-6)


@each_loss
def test_it_is_least_squares_near_zero(loss):
    assert loss.value(np.array([1e-4]))[0] == pytest.approx(0.5e-8, rel=1e-3)


@each_loss
def test_its_threshold_is_95_percent_efficient_on_normal_noise(loss):
    z, h = np.linspace(-9, 9, 200_001), loss.efficient_threshold
    slope, square = (integrate.trapezoid(f * stats.norm.pdf(z), z) for f in (loss.slope(z / h), loss.score(z / h) ** 2))
    assert slope**2 / (h * h * square) == pytest.approx(1 if loss is LOSSES["squared"] else 0.95, abs=1e-3)
