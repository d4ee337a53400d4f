"""The array type of a model's fields, which is nested lists in its file."""

from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from fedrobust.public.arrays import Floats


def _finite_array(value: Any) -> Floats:
    try:
        array = np.ascontiguousarray(value, dtype=float)
    except (TypeError, OverflowError):
        raise ValueError("not an array of numbers") from None
    if not np.isfinite(array).all():
        raise ValueError("holds a value that is not a finite number")
    return array


Stored = Annotated[Floats, PlainValidator(_finite_array), PlainSerializer(np.ndarray.tolist)]
