"""Puts checkpoints together from `PostgresSaver`'s tables, many to a query."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any, LiteralString, NamedTuple

from forkpoint.pregel import checkpoints, layout
from forkpoint.sources import langgraph_js
from forkpoint.sources.postgres_values import BASES_KEPT, GROUP_BYTES, Bases, LargeValues, Need, Rows
from forkpoint.sources.rows import Blob, Decode, Keys, Load
from forkpoint.values.codec import one_of_many

_SMALL, _ANY_SIZE = 2**14, 2**30
_MOST_ROWS = 1024

_CHECKPOINTS: LiteralString = f"""
    SELECT checkpoint_id, parent_checkpoint_id, checkpoint::text FROM checkpoints
    WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = ANY(%s)
    AND jsonb_typeof(checkpoint -> '{checkpoints.VERSIONS}') = 'object'"""
_VALUES: LiteralString = """
    SELECT channel, version, type, octet_length(blob), CASE WHEN octet_length(blob) <= %s THEN blob END
    FROM checkpoint_blobs WHERE thread_id = %s AND checkpoint_ns = %s AND type != 'empty'
    AND (channel, version) IN (SELECT * FROM unnest(%s::text[], %s::text[]))"""

_HEADS: LiteralString = f"""
    SELECT thread_id, checkpoint_id, parent_checkpoint_id, checkpoint::text, metadata FROM checkpoints
    WHERE (thread_id, checkpoint_id) IN (SELECT * FROM unnest(%s::text[], %s::text[])) AND checkpoint_ns = ''
    AND jsonb_typeof(checkpoint -> '{checkpoints.VERSIONS}') = 'object'"""
_HEADS_VALUES: LiteralString = """
    SELECT thread_id, channel, version, type, octet_length(blob), blob FROM checkpoint_blobs
    WHERE (thread_id, channel, version) IN (SELECT * FROM unnest(%s::text[], %s::text[], %s::text[]))
    AND checkpoint_ns = '' AND type != 'empty'"""


class _Value(NamedTuple):
    channel: str
    version: str
    kind: str
    size: int | None
    data: bytes | None
    """None for a large one."""


class _Row(NamedTuple):
    id: str
    parent_id: str | None
    text: str
    values: list[_Value]


class Head(NamedTuple):
    row: _Row
    """With none of the state's keys."""
    metadata: dict[str, Any]


def _versions(text: str, keys: Keys) -> list[tuple[str, str]]:
    """Each wanted channel with its version. The table has versions as text, even where they are numbers."""
    checkpoint = json.loads(text, parse_int=str, parse_float=str)
    # In the oldest formats, the channels that make a node pending look like the state's.
    if checkpoints.format_of(checkpoint) in ("1", "2"):
        keys = None
    versions = checkpoints.versions(checkpoint).items()
    return [
        (name, str(v)) for name, v in versions if layout.is_among(name, keys) or not layout.is_state(name)
    ]


class States:
    def __init__(self, rows: Rows, sends: Callable[[str, str, str], list[Blob]]) -> None:
        """`sends` gives the `Send`s that were written on a checkpoint."""
        self._rows, self._sends, self._bases = rows, sends, Bases(BASES_KEPT)
        self._heads: dict[str, Head] = {}

    def read_ahead(self, heads: Mapping[str, str]) -> None:
        rows = self._rows(_HEADS, [*heads], [*heads.values()])
        asked = [(thread, *pair) for thread, _, _, text, _ in rows for pair in _versions(text, ())]
        values: dict[str, list[_Value]] = {}
        for thread, *value in (
            self._rows(_HEADS_VALUES, *map(list, zip(*asked, strict=True))) if asked else ()
        ):
            values.setdefault(thread, []).append(_Value(*value))
        self._heads = {
            thread: Head(_Row(key, parent_id, text, values.get(thread, [])), metadata)
            for thread, key, parent_id, text, metadata in rows
        }

    def head(self, thread: str, ns: str, ids: Collection[str]) -> Head | None:
        """If it is all that is asked for, and was read ahead."""
        head = self._heads.get(thread)
        return head if head and not ns and [*ids] == [head.row.id] else None

    def each(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> Iterator[Decode]:
        if keys == () and (head := self.head(thread, ns, ids)):
            yield partial(self._assemble, thread, ns, head.row, {})
            return
        # The reader may stop early, so batches start small.
        start, count = 0, 4
        with ThreadPoolExecutor(1, "forkpoint-read") as ahead:
            while wanted := ids[start : start + count]:
                rows = self._batch(thread, ns, wanted, keys)
                large = self._large(thread, ns, [rows[key] for key in wanted if key in rows], ahead)
                yield from (partial(self._assemble, thread, ns, rows.get(key), large) for key in wanted)
                fitting = count * GROUP_BYTES // (sum(len(row.text) for row in rows.values()) + 1)
                start, count = start + count, min(count * 16, _MOST_ROWS, fitting + 1)

    def _batch(self, thread: str, ns: str, ids: Sequence[str], keys: Keys) -> dict[str, _Row]:
        rows = self._rows(_CHECKPOINTS, thread, ns, [*ids])
        asked = {key: _versions(text, keys) for key, _, text in rows}
        columns = [*map(list, zip(*{pair for pairs in asked.values() for pair in pairs}, strict=True))]
        # For one checkpoint alone, comparing costs the server more than sending saves.
        small = _SMALL if len(ids) > 1 else _ANY_SIZE
        found = self._rows(_VALUES, small, thread, ns, *columns) if columns else []
        values = {row[:2]: _Value(*row) for row in found}
        return {
            key: _Row(key, parent_id, text, [values[pair] for pair in asked[key] if pair in values])
            for key, parent_id, text in rows
        }

    def _large(self, thread: str, ns: str, rows: list[_Row], ahead: Executor) -> dict[str, LargeValues]:
        needs: dict[str, list[Need]] = {}
        for row in rows:
            for value in row.values:
                if value.size and value.data is None:
                    needs.setdefault(value.channel, []).append(Need(row.id, value.version, value.size))
        return {
            channel: LargeValues(self._rows, self._bases, ahead, (thread, ns, channel), own)
            for channel, own in needs.items()
        }

    def _assemble(
        self, thread: str, ns: str, row: _Row | None, large: Mapping[str, LargeValues], load: Load
    ) -> Any:
        if row is None:
            return None
        checkpoint = json.loads(row.text)
        values = checkpoint.setdefault(checkpoints.VALUES, {})
        for channel, version, kind, size, small in row.values:
            data = (small or large[channel].data(row.id, version)) if size else b""
            if data is None:
                return None
            values[channel] = one_of_many(load, (kind, data))
        if checkpoints.has_old_sends(checkpoint):
            # Before format 4, pending Sends were stored only as the parent's writes.
            checkpoints.set_old_sends(checkpoint, [*map(load, self._sends(thread, ns, row.parent_id or ""))])
        return langgraph_js.translated(checkpoint)
