"""How much noise a private study needs, each site's share, and the draws. The only code that calls OpenDP.

A release is a vector of whole numbers that one person moves by at most Δ (`Layout.sensitivity`). Discrete Gaussian
noise of scale σ makes it ρ-zCDP with ρ = Δ²/2σ². OpenDP draws that noise exactly, from the system's generator, and
converts ρ to (ε, δ).

Colluding sites can take their own noise and masks out of the sum. The coordinator then sees the sum over the h
others, provided that masks still join them all, so each adds noise of scale σ/√h. A sum of discrete Gaussians is not
exactly one, but by Poisson summation each addition changes any probability by a factor within 1 ± 5·exp(−π²s²), for
shares of scale s. The study's limits keep s above 1,000, and `_MARGIN` pays for that many times over.
"""

import math
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any

from fedrobust.public.errors import InputError
from fedrobust.public.privacy import Layout
from fedrobust.public.roster import MAX_NEIGHBOURS
from fedrobust.public.study import Privacy, Study

_MARGIN = 1 + 1e-6


def share_scale(study: Study) -> float:
    """The scale of the noise that one site adds to each number."""
    assert study.privacy
    whole = Layout(study).sensitivity * _multiplier(study.privacy.epsilon, study.privacy.delta)
    return _MARGIN * whole / math.sqrt(_hidden_among(len(study.sites), study.privacy.colluding_sites))


def add_noise(values: list[int], scale: float) -> list[int]:
    return _gaussian(scale)(values)


def epsilon_spent(releases: Iterable[Privacy], delta: float) -> float:
    """The ε, at this δ, of several studies together. Their ρ add up, even if each was chosen on the others' results."""
    precision = sum(_multiplier(privacy.epsilon, privacy.delta) ** -2 for privacy in releases)
    return _epsilon(precision**-0.5, delta) if precision else 0.0


def _hidden_among(sites: int, colluding: int) -> int:
    """The fewest sites whose sum the coordinator could read. It takes `MAX_NEIGHBOURS` sites to cut the ring."""
    return max(sites - colluding, 1) if colluding < MAX_NEIGHBOURS else 1


@cache
def _multiplier(epsilon: float, delta: float) -> float:
    """The least σ/Δ that gives (ε, δ), from above."""
    low, high = 1e-2, 1e4
    while high > low * (1 + 1e-5):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if _epsilon(middle, delta) <= epsilon else (middle, high)
    return high


def _epsilon(multiplier: float, delta: float) -> float:
    return _opendp().combinators.make_zCDP_to_approxDP(_gaussian(multiplier)).map(1.0).epsilon(delta)


def _gaussian(scale: float) -> Any:
    dp = _opendp()
    whole_numbers = dp.domains.vector_domain(dp.domains.atom_domain(T="i64"))
    return dp.measurements.make_gaussian(whole_numbers, dp.metrics.l2_distance(T="f64"), scale)


def _opendp() -> ModuleType:
    try:
        # Not its prelude, which would load scikit-learn and more.
        import opendp.combinators
        import opendp.domains
        import opendp.measurements
        import opendp.metrics
    except ImportError:
        raise InputError(
            "a study with [privacy] needs OpenDP, which is not installed; "
            'install the extra `privacy`, as in pip install ".[privacy]"'
        ) from None
    opendp.mod.enable_features("contrib")  # OpenDP keeps its Gaussian mechanism behind this switch
    return opendp
