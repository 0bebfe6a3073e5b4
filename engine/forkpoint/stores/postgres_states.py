"""Puts checkpoints together from `PostgresSaver`'s tables, many to a query."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any, LiteralString, NamedTuple

from forkpoint.stores import layout
from forkpoint.stores.postgres_values import GROUP_BYTES, Bases, LargeValues, Rows
from forkpoint.stores.records import Blob, Decode, Keys, Load

_SMALL = 2**14
_MOST_ROWS = 256

_CHECKPOINTS: LiteralString = """
    SELECT c.checkpoint_id, c.parent_checkpoint_id, c.checkpoint::text, blobs.* FROM checkpoints c, LATERAL (
        SELECT array_agg(b.channel), array_agg(b.version), array_agg(b.type), array_agg(octet_length(b.blob)),
            array_agg(CASE WHEN octet_length(b.blob) <= %s THEN b.blob END)
        FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v,
        LATERAL (SELECT * FROM checkpoint_blobs b WHERE b.thread_id = c.thread_id
            AND b.checkpoint_ns = c.checkpoint_ns AND b.channel = v.key AND b.version = v.value LIMIT 1) b
        WHERE b.type != 'empty'
    ) blobs
    WHERE c.thread_id = %s AND c.checkpoint_ns = %s AND c.checkpoint_id = ANY(%s)"""


class _Value(NamedTuple):
    channel: str
    version: str
    kind: str
    size: int | None
    data: bytes | None
    """None for a large one."""


class _Row(NamedTuple):
    parent_id: str | None
    text: str
    values: list[_Value]


class States:
    def __init__(self, rows: Rows, sends: Callable[[str, str, str], list[Blob]]) -> None:
        """`sends` gives the `Send`s that were written on a checkpoint."""
        self._rows, self._sends, self._bases = rows, sends, Bases()

    def each(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        # The reader may stop early, so batches start small.
        start, count = 0, 4
        with ThreadPoolExecutor(1, "forkpoint-read") as ahead:
            while wanted := ids[start : start + count]:
                rows = self._batch(thread, ns, wanted, keys)
                large = self._large(thread, ns, [rows[key] for key in wanted if key in rows], ahead)
                yield from (partial(self._assemble, thread, ns, rows.get(key), large) for key in wanted)
                fitting = count * GROUP_BYTES // (sum(len(row.text) for row in rows.values()) + 1)
                start, count = start + count, min(count * 4, _MOST_ROWS, fitting + 1)

    def _batch(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> dict[str, _Row]:
        found = {}
        for key, parent_id, text, *columns in self._rows(_CHECKPOINTS, _SMALL, thread, ns, [*ids]):
            values = map(_Value, *(column or () for column in columns))
            asked = [v for v in values if layout.is_among(v.channel, keys) or not layout.is_state(v.channel)]
            found[key] = _Row(parent_id, text, asked)
        return found

    def _large(self, thread: str, ns: str, rows: list[_Row], ahead: Executor) -> dict[str, LargeValues]:
        sizes: dict[str, dict[str, int]] = {}
        for value in (value for row in rows for value in row.values):
            if value.size and value.data is None:
                sizes.setdefault(value.channel, {})[value.version] = value.size
        return {
            channel: LargeValues(self._rows, self._bases, ahead, (thread, ns, channel), versions)
            for channel, versions in sizes.items()
        }

    def _assemble(
        self, thread: str, ns: str, row: _Row | None, large: Mapping[str, LargeValues], load: Load
    ) -> Any:
        if row is None:
            return None
        checkpoint = json.loads(row.text)
        values = checkpoint.setdefault("channel_values", {})
        for channel, version, kind, size, small in row.values:
            data = (small or large[channel].data(version)) if size else b""
            if data is None:
                return None
            values[channel] = load((kind, data))
        if checkpoint.get("v", 4) < 4:
            # Before format 4, pending Sends were stored only as the parent's writes.
            checkpoint["pending_sends"] = [*map(load, self._sends(thread, ns, row.parent_id or ""))]
        return checkpoint
