"""Fetches the large values of PostgreSQL checkpoints with little traffic.

Each checkpoint of a chat stores all its messages again. The server compares such a value with one that
was already sent, and sends only what differs.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any, LiteralString, NamedTuple

from forkpoint.sources.recent import Recent

Rows = Callable[..., list[Any]]
Place = tuple[str, str, str]
"""Thread, namespace and channel."""

GROUP_BYTES = 2**24
BASES_KEPT = 8

# A long msgpack list begins with 3 bytes that count its items, so the comparison starts after them.
# `BETWEEN` finds a prefix without a copy, and `OFFSET 0` has each value decompressed only once.
# `xmin` tells the row that was sent from one that has replaced it.
_DIFFERENCES: LiteralString = r"""
    SELECT version, xmin::text, head, shared, substr(body, 1 + shared) FROM (
        SELECT version, xmin, head, body, CASE
            WHEN body BETWEEN base AND beyond THEN length(base)
            WHEN body = substr(base, 1, length(body)) THEN length(body) ELSE 0 END AS shared
        FROM (SELECT base, base || '\xff' AS beyond FROM (SELECT coalesce((
                SELECT substr(blob, 4) FROM checkpoint_blobs
                WHERE (thread_id, checkpoint_ns, channel, version, xmin::text) = (%s, %s, %s, %s, %s)
            ), '') AS base OFFSET 0) sent OFFSET 0) known,
        LATERAL (SELECT version, xmin, substr(blob, 1, 3) AS head, substr(blob, 4) AS body
            FROM checkpoint_blobs WHERE base IS NOT NULL
            AND (thread_id, checkpoint_ns, channel) = (%s, %s, %s) AND version = ANY(%s) OFFSET 0) wanted
        OFFSET 0) compared"""


class Need(NamedTuple):
    checkpoint_id: str
    version: str
    size: int


class _Sent(NamedTuple):
    version: str = ""
    xmin: str = ""
    data: bytes = b""


Bases = Recent[Place, _Sent]
"""The value of each channel that was sent last."""


class _Group(NamedTuple):
    base: _Sent
    differences: dict[str, Any]

    def whole(self, version: str) -> _Sent:
        xmin, head, shared, tail = self.differences[version]
        return _Sent(version, xmin, b"".join((head, memoryview(self.base.data)[3 : 3 + shared], tail)))


class LargeValues:
    """Versions of one channel, in the order they will be needed. The next few are fetched meanwhile."""

    def __init__(
        self, rows: Rows, bases: Bases, ahead: Executor, place: Place, needs: Sequence[Need]
    ) -> None:
        self._rows, self._bases, self._ahead, self._place = rows, bases, ahead, place
        self._groups: list[dict[str, int]] = []
        """Sizes by version. A branch can need an earlier version again, which is then in two groups."""
        self._group_of: dict[str, int] = {}
        total = GROUP_BYTES
        for checkpoint_id, version, size in needs:
            if total >= GROUP_BYTES and not (self._groups and version in self._groups[-1]):
                self._groups.append({})
                total = 0
            total += 0 if version in self._groups[-1] else size
            self._groups[-1][version], self._group_of[checkpoint_id] = size, len(self._groups) - 1
        self._current: tuple[int, _Group] | None = None
        self._coming: dict[int, Future[_Group]] = {}

    def data(self, checkpoint_id: str, version: str) -> bytes | None:
        """None if the source has deleted it meanwhile."""
        number = self._group_of[checkpoint_id]
        if self._current is None or self._current[0] != number:
            coming = self._coming.pop(number, None)
            self._current = number, coming.result() if coming else self._fetch(number)
            self._coming = {}
            if number + 1 < len(self._groups):
                self._coming[number + 1] = self._ahead.submit(self._fetch, number + 1)
        group = self._current[1]
        return group.whole(version).data if version in group.differences else None

    def _fetch(self, number: int) -> _Group:
        place, versions = self._place, [*self._groups[number]]
        base = self._bases.get(place) or _Sent()
        rows = self._rows(_DIFFERENCES, *place, base.version, base.xmin, *place, versions)
        group = _Group(base, {row[0]: row[1:] for row in rows})
        if versions[-1] in group.differences:
            self._bases.keep(place, group.whole(versions[-1]))
        return group
