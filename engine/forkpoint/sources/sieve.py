"""How a store rules threads out of a search without decoding them."""

from collections.abc import Iterable
from typing import NamedTuple

from forkpoint.sources.rows import Blob

LARGEST_CLUE = 2**18


class Sieve(NamedTuple):
    """Bytes pass if, with their ASCII letters in lower case, they hold one spelling of every piece."""

    pieces: tuple[tuple[bytes, ...], ...]

    @classmethod
    def of(cls, pieces: Iterable[Iterable[bytes]]) -> "Sieve":
        return cls(tuple(tuple(sorted({each.lower() for each in piece})) for piece in pieces))

    def passes(self, data: bytes) -> bool:
        lowered = data.lower()
        return all(any(spelling in lowered for spelling in piece) for piece in self.pieces)

    @property
    def passes_none(self) -> bool:
        """A write of None has no bytes. Inside a value it is this one."""
        return self.passes(b"\xc0")


class Clue(NamedTuple):
    """A write that passed, or that the store cannot look into. With no blob, the thread must be read."""

    thread: str
    channel: str = ""
    blob: Blob | None = None
    is_taken: bool = False
    """It is a task's, and the next checkpoint is the end of that task's step."""
