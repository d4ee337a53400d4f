"""Using every core, with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS's own threads slow small matrices down, and change the last bits of large ones."""
    return _controller().limit(limits=1, user_api="blas")


def map_chunks(work: Callable[[slice], T], count: int, size: int) -> Iterator[T]:
    """Runs `work` on consecutive slices of `count` rows, side by side, and yields the results in order."""
    chunks = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if len(chunks) <= 1:
        yield from map(work, chunks)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        yield from pool.map(work, chunks)
