"""Sifts threads on the PostgreSQL server, so that only what passes is sent."""

import re
from collections.abc import Collection
from typing import Any

from forkpoint.pregel import layout
from forkpoint.pregel.checkpoints import VALUES
from forkpoint.sources.postgres_values import Rows
from forkpoint.sources.sieve import LARGEST_CLUE, Clue, Sieve

_OPAQUE = "type NOT IN ('msgpack', 'json', 'null', 'empty')"

_WRITES = f"""
    SELECT thread_id, channel, type, CASE WHEN octet_length(blob) <= {LARGEST_CLUE} THEN blob END,
        task_id != '{layout.NULL_TASK}' AND (
            SELECT parent_checkpoint_id = w.checkpoint_id AND metadata ->> 'source' = 'loop' FROM checkpoints
            WHERE thread_id = w.thread_id AND checkpoint_ns = w.checkpoint_ns
            AND checkpoint_id > w.checkpoint_id ORDER BY checkpoint_id LIMIT 1)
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
_INLINE = "SELECT DISTINCT thread_id FROM checkpoints WHERE thread_id = ANY(%s) AND {passes}"
_INLINE_BYTES = f"convert_to(replace(checkpoint ->> '{VALUES}', 'null', 'none null'), 'UTF8')"


def _pattern(spelling: bytes) -> str:
    """For `LIKE`, on what `encode(..., 'escape')` gives."""
    escaped = re.sub(
        rb"[\x00\x80-\xff]", lambda byte: b"\\%03o" % byte[0][0], spelling.replace(b"\\", b"\\\\")
    )
    return "%" + re.sub(r"[\\%_]", r"\\\g<0>", escaped.decode()) + "%"


def clues(rows: Rows, threads: Collection[str], sieve: Sieve) -> list[Clue]:
    patterns = [[*map(_pattern, piece)] for piece in sieve.pieces]

    def passing(sql: str, data: str, among: Collection[str]) -> list[Any]:
        holds = f"""lower(encode({data}, 'escape') COLLATE "C") LIKE ANY(%s::text[])"""
        passes = " AND ".join([holds] * len(patterns)) or "true"
        return rows(sql.format(passes=passes, nulls=sieve.passes_none), [*among], *patterns) if among else []

    unexplained = {thread for (thread,) in rows(_UNEXPLAINED, [*threads])}
    states = passing(_BLOBS, "blob", unexplained) + passing(_INLINE, _INLINE_BYTES, unexplained)
    return [Clue(thread) for (thread,) in states] + [
        Clue(
            thread,
            channel,
            None if data is None else (kind, data),
            bool(is_taken) and thread not in unexplained,
        )
        for thread, channel, kind, data, is_taken in passing(_WRITES, "blob", threads)
    ]
