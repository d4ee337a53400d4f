"""Small files that must be whole or absent: keys, releases and consents."""

import os
import tempfile
from pathlib import Path

from fedrobust.public.errors import InputError


def write_whole(path: Path, content: bytes, *, private: bool) -> None:
    """A crash leaves the old file or the new one. A private file is never readable by others, even briefly."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).chmod(0o600 if private else 0o644)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_to_send(path: Path, content: bytes) -> None:
    """Writes a file that the user named, unless that would destroy another."""
    if path.exists() and read_start(path, len(content) + 1) != content:
        raise InputError(f"{path} exists and holds something else; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content, private=False)


def read_start(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def check_private(path: Path) -> None:
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise InputError(f"{path} is open to other users; if nobody can have read it, mend that with chmod 600")
