"""Using every core, with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from fedrobust.public.arrays import Floats

T = TypeVar("T")
CHUNK = 1 << 16  # rows whose few numbers each stay in cache


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS's own threads slow small matrices down, and change the last bits of large ones."""
    return _controller().limit(limits=1, user_api="blas")


def map_chunks(work: Callable[[slice], T], count: int, size: int = CHUNK) -> Iterator[T]:
    """Runs `work` on equal slices of `count` rows, about `size` each, side by side; yields the results in order."""
    if count <= size:
        yield work(slice(0, count))
        return
    pieces = 2 * -(-count // (2 * size))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        yield from pool.map(work, (slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)))


def fill_chunks(work: Callable[[slice], Floats], count: int, size: int = CHUNK) -> Floats:
    """The same for work that gives a number per row."""
    if count <= size:
        return work(slice(0, count))
    values = np.empty(count)
    list(map_chunks(lambda chunk: np.copyto(values[chunk], work(chunk)), count, size))
    return values
