"""Turning the scores of consecutive stretches of time into independent draws of their sum."""

import numpy as np

from fedrobust.public.arrays import Floats

_FEWEST_DRAWS = 6
_BIAS = 0.08  # the share of the variance that may be missed


def slow_waves(scores: Floats, watched: Floats) -> Floats:
    """A root of the covariance of the scores' sum, a column per draw, however neighbouring stretches are correlated.

    Each draw weighs the stretches by a slow cosine (the equal-weighted cosine estimator). The longer the memory
    of the `watched` series, the fewer cosines are slow enough.
    """
    used = np.abs(scores).max(axis=0) > 1e-9 * np.abs(scores).max()
    scores, watched = scores[:, used], watched[:, used]
    count = scores.shape[1]
    if count < 3:
        return scores
    lagged = np.einsum("ij,ij->i", watched[:, 1:], watched[:, :-1]) / (np.einsum("ij,ij->i", watched, watched) + 1e-300)
    memory = np.clip(max(lagged[0], lagged.mean()) + 0.5 / np.sqrt(count), 1e-3, 1)
    # For an AR(1) series, the first ν of m cosines miss about ρ/(1 − ρ)² · (πν/m)²/3 of the variance.
    draws = int(count * (1 - memory) * np.sqrt(3 * _BIAS / memory) / np.pi)
    draws = min(max(draws, _FEWEST_DRAWS), count - 1)
    frequencies = np.pi * np.arange(1, draws + 1) / count
    usual = np.clip(lagged.mean(), 0, 0.95)
    missed = np.mean(2 * usual * (1 - np.cos(frequencies)) / (1 - usual) ** 2)
    return scores @ np.cos(np.outer(np.arange(count) + 0.5, frequencies)) * np.sqrt(2 * (1 + min(missed, 1)) / draws)
