"""How the two long-running commands, `site run` and `server up`, stop."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

UntilEof = Annotated[bool, typer.Option("--until-eof", help="Also stop when standard input closes.")]


@contextmanager
def service(until_eof: bool) -> Iterator[None]:
    """Ctrl-C and SIGTERM end it tidily. With `until_eof`, so does the death of a parent that holds its input."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if until_eof:
        threading.Thread(target=_stop_at_eof, daemon=True).start()
    with suppress(KeyboardInterrupt):
        yield


def _stop_at_eof() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    _thread.interrupt_main(signal.SIGTERM)
