"""Telling the SuperLink that a node or a run is still alive."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

BEAT_SECONDS = 4


@contextmanager
def heartbeat(beat: Callable[[], object]) -> Iterator[None]:
    """Unlike Flower's own sender, it neither backs off past the SuperLink's patience nor signals the process."""
    done = threading.Event()

    def keep_beating() -> None:
        while not done.wait(BEAT_SECONDS):
            with suppress(httpx.HTTPError):  # the main thread meets the same failure, and handles it
                beat()

    threading.Thread(target=keep_beating, daemon=True).start()
    try:
        yield
    finally:
        done.set()
