from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedrobust.public import fixed_point
from fedrobust.public.errors import Reason, Refusal

integers = st.integers(0, 2**128 - 1) | st.sampled_from([0, 1, 2**64 - 1, 2**64, 2**127, 2**128 - 1])


def words(number):
    return fixed_point.from_bytes(bytearray(number.to_bytes(16, "little")))


@settings(deadline=None)
@given(integers, integers)
def test_arithmetic_is_that_of_128_bit_integers(first, second):
    total, difference = words(first), words(first)
    fixed_point.add(total, words(second))
    fixed_point.subtract(difference, words(second))
    assert int.from_bytes(total.tobytes(), "little") == (first + second) % 2**128
    assert int.from_bytes(difference.tobytes(), "little") == (first - second) % 2**128


@settings(deadline=None)
@given(st.floats(-1e18, 1e18))
def test_a_value_is_rounded_to_the_nearest_step_and_comes_back(value):
    encoded = fixed_point.encode(np.array([value]), addends=3)
    assert int.from_bytes(encoded.tobytes(), "little", signed=True) == round(Fraction(value) * 2**64)
    assert abs(fixed_point.decode(encoded)[0] - value) <= 2.0**-65


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 2.0**61, -(2.0**61), 1e300])
def test_a_value_that_could_wrap_is_refused(value):
    with pytest.raises(Refusal) as caught:
        fixed_point.encode(np.array([0, value]), addends=3)
    assert caught.value.reason == Reason.OUT_OF_RANGE


def test_the_largest_values_allowed_add_up():
    values = np.nextafter(2.0**60, 0) * np.array([1, -1])
    total = fixed_point.zeros(2)
    for _ in range(7):
        fixed_point.add(total, fixed_point.encode(values, addends=7))
    np.testing.assert_array_equal(fixed_point.decode(total), 7 * values)
