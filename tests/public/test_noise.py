import itertools
import sys

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.stats import norm

from fedrobust.public import noise
from fedrobust.public.errors import InputError
from fedrobust.public.privacy import Layout
from fedrobust.public.study import Privacy
from tests.federation import keyed_roster
from tests.helpers import ward_study


def private(sites=1, **privacy):
    roster = dict.fromkeys(map(str, range(sites)), "")
    return ward_study(privacy={"epsilon": 1, "delta": 1e-6} | privacy, sites=roster)


def exact_delta(epsilon, shift):
    """Of a normal distribution against itself, shifted by this many standard deviations."""
    return norm.cdf(shift / 2 - epsilon / shift) - np.exp(epsilon + norm.logcdf(-shift / 2 - epsilon / shift))


@pytest.mark.parametrize(("epsilon", "delta"), [*itertools.product([0.1, 1, 8], [1e-12, 1e-6]), (1000, 0.01)])
def test_the_noise_is_enough_and_not_far_more(epsilon, delta):
    study = private(epsilon=epsilon, delta=delta)
    shift = Layout(study).sensitivity / noise.share_scale(study)
    assert exact_delta(epsilon, shift) <= delta < exact_delta(epsilon, 1.2 * shift)


@pytest.mark.parametrize(("sites", "colluding", "others"), [(4, 0, 4), (4, 1, 3), (4, 9, 1), (40, 15, 25), (40, 16, 1)])
def test_the_shares_of_the_sites_that_do_not_collude_make_the_whole_noise(sites, colluding, others):
    share = noise.share_scale(private(sites, colluding_sites=colluding))
    assert others * share**2 == pytest.approx(noise.share_scale(private()) ** 2)


def test_it_takes_sixteen_sites_to_cut_the_ring_of_masks():
    roster = keyed_roster([f"s{i:02}" for i in range(40)])[0]
    joined = np.array([[other in roster.neighbours(name) for other in roster.names] for name in roster.names])

    def pieces(colluding):
        rest = np.delete(np.arange(40), colluding)
        return connected_components(joined[np.ix_(rest, rest)])[0]

    for gap in range(9, 26):
        assert (pieces(np.r_[:8, gap : gap + 7]), pieces(np.r_[:8, gap : gap + 8])) == (1, 2)


def test_the_least_noise_that_a_study_can_ask_for_is_far_coarser_than_whole_numbers():
    assert noise.share_scale(private(10_000, epsilon=1000, delta=0.01, colluding_sites=0)) > 1000


def test_noise_is_whole_numbers_of_the_scale_asked_for_and_never_repeats():
    first, second = (noise.add_noise([2**52] * 4000, 1e8) for _ in range(2))
    assert all(isinstance(value, int) for value in first) and first != second
    assert np.sqrt(np.mean((np.array(first) - 2**52) ** 2.0)) == pytest.approx(1e8, rel=0.1)  # nine standard errors


def test_studies_add_up_as_one_gaussian_mechanism():
    one, study = Privacy(epsilon=1, delta=1e-6), private()
    assert (noise.epsilon_spent([], 1e-6), noise.epsilon_spent([one], 1e-6)) == (0, pytest.approx(1, abs=1e-4))
    shift, spent = Layout(study).sensitivity / noise.share_scale(study), noise.epsilon_spent([one] * 9, 1e-5)
    assert exact_delta(spent, 3 * shift) <= 1e-5 < exact_delta(spent / 1.2, 3 * shift)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "opendp", None)
    with pytest.raises(InputError, match=r'needs OpenDP.*"\.\[privacy\]"'):
        noise.add_noise([0], 1.0)
