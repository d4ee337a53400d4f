"""Numbers as 128-bit integers with 64 bits after the point. Their sums are exact, so masks cancel to the bit."""

import numpy as np
from numpy.typing import NDArray

from fedrobust.public.arrays import Floats
from fedrobust.public.errors import Reason, Refusal

Words = NDArray[np.uint64]  # a row per number: the fraction, then the whole part; two's complement
NUMBER_BYTES = 16
_WORD = np.dtype("<u8")
_ONE = 2.0**64


def encode(values: Floats, addends: int) -> Words:
    """Refuses any value that could make a sum of `addends` such values wrap."""
    size = np.abs(values, dtype=np.float64)
    limit = 2.0 ** (63 - addends.bit_length())
    if not np.all(size < limit):
        raise Refusal(Reason.OUT_OF_RANGE, f"a value is not finite, or is over {limit:.0e}; check the study's ranges")
    whole = np.floor(size)
    words = np.column_stack([np.rint((size - whole) * _ONE), whole]).astype(_WORD)
    return _negate(words, values < 0)


def decode(words: Words) -> Floats:
    negative = words[:, 1] >= 2**63
    fraction, whole = _negate(words, negative).T
    return np.where(negative, -1.0, 1.0) * (whole + fraction / _ONE)


def add(total: Words, other: Words) -> None:
    """In place, modulo 2¹²⁸."""
    total += other
    total[:, 1] += total[:, 0] < other[:, 0]


def subtract(total: Words, other: Words) -> None:
    """In place, modulo 2¹²⁸."""
    total[:, 1] -= total[:, 0] < other[:, 0]
    total -= other


def zeros(count: int) -> Words:
    return np.zeros((count, 2), _WORD)


def from_bytes(content: bytes | bytearray) -> Words:
    return np.frombuffer(content, _WORD).reshape(-1, 2)


def _negate(words: Words, which: NDArray[np.bool_]) -> Words:
    negated = zeros(len(words))
    subtract(negated, words)
    return np.where(which[:, None], negated, words).astype(_WORD, copy=False)
