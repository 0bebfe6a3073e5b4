"""Sifts threads on the PostgreSQL server, so that only what passes is sent."""

import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import Any

from forkpoint.pregel import layout
from forkpoint.pregel.checkpoints import VALUES
from forkpoint.sources.postgres_values import Rows
from forkpoint.sources.sieve import LARGEST_CLUE, METADATA, Clue, Sieve, failed_at_sql

_OPAQUE = "type NOT IN ('msgpack', 'json', 'null', 'empty')"
_RAW_HOLDS = "{data} LIKE ANY(%s::bytea[])"
_LOWERED_HOLDS = """lower(encode({data}, 'escape') COLLATE "C") LIKE ANY(%s::text[])"""
_ESCAPE_HOLDS = "position(decode('5c', 'hex') IN {data}) > 0 AND " + _LOWERED_HOLDS
"""For JSON's escapes. Most values have no backslash."""
_MOST_CASES = 4

_WRITES = f"""
    SELECT thread_id, channel, type, CASE WHEN octet_length(blob) <= {LARGEST_CLUE} THEN blob END,
        task_id != '{layout.NULL_TASK}' AND (
            SELECT parent_checkpoint_id = w.checkpoint_id AND metadata ->> 'source' = 'loop' FROM checkpoints
            WHERE thread_id = w.thread_id AND checkpoint_ns = w.checkpoint_ns
            AND checkpoint_id > w.checkpoint_id ORDER BY checkpoint_id LIMIT 1),
        {failed_at_sql("checkpoints", "checkpoint_writes")}
    FROM checkpoint_writes w WHERE thread_id = ANY(%s)
    AND CASE WHEN type = 'null' THEN {{nulls}} ELSE {_OPAQUE} OR {{passes}} END"""
_UNEXPLAINED = """
    SELECT thread_id FROM (
        SELECT thread_id, checkpoint_ns, count(*) AS steps, count(parent_checkpoint_id) AS children,
            array_agg(parent_checkpoint_id)
                FILTER (WHERE metadata ->> 'source' IS DISTINCT FROM 'input') AS needed,
            count(DISTINCT parent_checkpoint_id COLLATE "C") AS parents,
            bool_and(metadata ->> 'source' IN ('input', 'loop')) AS is_plain
        FROM checkpoints WHERE thread_id = ANY(%s) GROUP BY thread_id, checkpoint_ns) c
    WHERE children != parents OR children = steps OR is_plain IS NOT TRUE OR NOT needed <@ ARRAY(
        SELECT checkpoint_id FROM checkpoint_writes
        WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns)"""
_BLOBS = f"""SELECT DISTINCT thread_id FROM checkpoint_blobs
    WHERE thread_id = ANY(%s) AND ({_OPAQUE} OR {{passes}})"""
# Without what changes at each step, most checkpoints have equal metadata, which is then searched once.
_LABELS = f"""
    SELECT DISTINCT unnest(threads), labels FROM (
        SELECT array_agg(thread_id) AS threads,
            metadata - ARRAY['step', 'source', '{layout.DELTA_COUNTERS}'] AS labels
        FROM checkpoints WHERE thread_id = ANY(%s) AND checkpoint_ns = ''
        AND jsonb_typeof(metadata) = 'object' GROUP BY labels OFFSET 0) c
    WHERE {{passes}}"""
_INLINE = "SELECT DISTINCT thread_id FROM checkpoints WHERE thread_id = ANY(%s) AND {passes}"
_INLINE_BYTES = f"convert_to(replace(checkpoint ->> '{VALUES}', 'null', 'none null'), 'UTF8')"


def _pattern(data: bytes) -> bytes:
    return b"%" + re.sub(rb"[\\%_]", rb"\\\g<0>", data) + b"%"


def _escaped(data: bytes) -> bytes:
    """As `encode(..., 'escape')` gives it."""
    return re.sub(rb"[\x00\x80-\xff]", lambda byte: b"\\%03o" % byte[0][0], data.replace(b"\\", b"\\\\"))


def _tests(piece: Sequence[bytes]) -> dict[str, list[bytes | str]]:
    """SQL with its patterns. Lowering costs more than trying each case of a letter or two."""
    tests: dict[str, list[bytes | str]] = {}
    for spelling in piece:
        cases = [{*pair} for pair in zip(spelling, spelling.upper(), strict=True)]
        is_escape = spelling.startswith(b"\\")
        if is_escape or math.prod(map(len, cases)) > _MOST_CASES:
            sql = _ESCAPE_HOLDS if is_escape else _LOWERED_HOLDS
            tests.setdefault(sql, []).append(_pattern(_escaped(spelling)).decode())
        else:
            tests.setdefault(_RAW_HOLDS, []).extend(
                _pattern(bytes(each)) for each in itertools.product(*cases)
            )
    return tests


def clues(rows: Rows, threads: Collection[str], sieve: Sieve) -> list[Clue]:
    tests = [*map(_tests, sieve.pieces)]
    patterns = [each for piece in tests for each in piece.values()]
    holds = " AND ".join(f"({' OR '.join(piece)})" for piece in tests) or "true"

    def passing(sql: str, data: str, among: Collection[str]) -> list[Any]:
        sql = sql.format(passes=holds.format(data=data), nulls=sieve.passes_none)
        return rows(sql, [*among], *patterns) if among else []

    unexplained = {thread for (thread,) in rows(_UNEXPLAINED, [*threads])}
    states = passing(_BLOBS, "blob", unexplained) + passing(_INLINE, _INLINE_BYTES, unexplained)
    labels = passing(_LABELS, "convert_to(labels::text, 'UTF8')", threads)
    found = [Clue(thread, METADATA, metadata=metadata) for thread, metadata in labels]
    found += [Clue(thread) for (thread,) in states]
    return found + [
        Clue(
            thread,
            channel,
            None if data is None else (kind, data),
            bool(is_taken) and thread not in unexplained,
            failed_at,
        )
        for thread, channel, kind, data, is_taken, failed_at in passing(_WRITES, "blob", threads)
    ]
