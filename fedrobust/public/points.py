"""Pseudo-random numbers that are the same on every machine and with every numpy."""

import numpy as np
from numpy.typing import NDArray

from fedrobust.public.arrays import Floats


def scramble(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Mixes each word's bits, in place, by multiplying and folding. It keeps no secret."""
    words += np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        words ^= words >> np.uint64(32)
        words *= np.uint64(0xD6E8FEB86659FD93)
    words ^= words >> np.uint64(32)
    return words


def latin_hypercube(count: int, inputs: int) -> Floats:
    """Points in the unit cube, as columns, spread evenly over each input."""
    keys = scramble(np.arange(inputs * count, dtype=np.uint64)).reshape(inputs, count)
    return (keys.argsort(axis=1) + 0.5) / count


def towards_edges(points: Floats) -> Floats:
    """Moves points outward. Features change fastest at the edges, so even spacing pins them down badly there."""
    return (points + np.sin(np.pi * points / 2) ** 2) / 2
