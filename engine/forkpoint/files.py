"""Writes a file whole or not at all. Both processes use this, so it imports only the standard library."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from forkpoint.errors import ForkpointError


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """What the system refuses inside this is told as a fault of that path."""
    try:
        yield
    except OSError as error:
        raise ForkpointError(f"{path} cannot be written: {error.strerror}. Pick another place.") from error


def write_whole(path: Path, data: bytes, *, is_private: bool) -> None:
    """An earlier file stays as it is until the new one is complete. Only its owner can read a private one."""
    unfinished = path.parent / f".{path.name}.{os.getpid()}"
    with writing(path):
        unfinished.touch(mode=0o600 if is_private else 0o666)
        try:
            unfinished.write_bytes(data)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
