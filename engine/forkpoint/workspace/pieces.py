"""Cuts a value's bytes into pieces where their content says so, and not at fixed offsets.

Two values that share a stretch, such as a chat's earlier messages, then share the pieces of that stretch,
wherever in them it lies. Only the size of a workspace depends on where the cuts fall, never what it holds.
"""

import hashlib
import re
from collections.abc import Iterator

DIGEST_BYTES = 16

_SHORTEST, _LONGEST = 512, 16_384
_WINDOW, _RUN_UP = 1024, 16
_MIXER = 0x9E3779B97F4A7C1
_MARK = re.compile(rb"\xa5[\x00-\x3f]")
"""Ten bits, so it turns up once in 1,024 mixed bytes."""
_OPENING = 256
_REMEMBERED_BYTES = 32 * 2**20


class Cutter:
    """Remembers pieces by how they open, since comparing one costs a tenth of cutting and hashing it."""

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[bytes, bytes]] = {}
        self._size = 0

    def pieces(self, data: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Each piece, with its digest."""
        start = 0
        while start < len(data):
            opening = data[start : start + _OPENING]
            found = self._known.get(opening)
            if found is None or not data.startswith(found[0], start):
                piece = data[start : _next_cut(data, start)]
                found = piece, hashlib.sha256(piece).digest()[:DIGEST_BYTES]
                # The last piece ends with the value, and would go on in a longer one.
                if start + len(piece) < len(data):
                    self._remember(opening, found)
            yield found
            start += len(found[0])

    def _remember(self, opening: bytes, found: tuple[bytes, bytes]) -> None:
        if self._size > _REMEMBERED_BYTES:
            self._known, self._size = {}, 0
        self._known[opening] = found
        self._size += len(opening) + len(found[0])


def _next_cut(data: bytes, start: int) -> int:
    end = min(start + _LONGEST, len(data))
    for at in range(start + _SHORTEST - _RUN_UP, end - _RUN_UP, _WINDOW):
        window = data[at : at + _RUN_UP + _WINDOW + 1]
        # Each byte of the product depends on the eight before it: a rolling hash without a Python loop.
        mixed = (int.from_bytes(window, "little") * _MIXER).to_bytes(len(window) + 8, "little")
        if mark := _MARK.search(mixed, _RUN_UP, len(window)):
            return at + mark.start()
    return end
