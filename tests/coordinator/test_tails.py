import numpy as np
import pytest
from scipy import stats

from fedrobust.coordinator.tails import combined, quadratic_tail


@pytest.mark.parametrize("count", [1, 4, 20])
@pytest.mark.parametrize("freedom", [8, 200])
@pytest.mark.parametrize("p", [0.5, 0.05, 1e-4, 1e-12])
def test_equal_variances_give_the_f_distribution(count, freedom, p):
    statistic = count * stats.f.isf(p, count, count * freedom)
    assert quadratic_tail(statistic, np.ones(count), freedom) == pytest.approx(p, rel=0.15)


def test_unequal_variances_match_simulation():
    variances = 0.5 ** np.arange(8)
    draws = np.random.default_rng(0).chisquare(1, (400_000, 8)) @ variances
    for p in (0.2, 0.05, 0.002):
        assert quadratic_tail(np.quantile(draws, 1 - p), variances, 1e6) == pytest.approx(p, rel=0.15)


def test_combining_keeps_a_small_p_value_small():
    assert combined([1e-20, 1.0]) == pytest.approx(2e-20)
    assert combined([0.3, 0.3]) == pytest.approx(0.3)
