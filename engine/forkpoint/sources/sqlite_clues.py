"""Sifts threads inside SQLite, so that only what passes reaches Python."""

import json
from collections.abc import Callable, Collection
from typing import Any

from forkpoint.pregel import layout
from forkpoint.sources.sieve import LARGEST_CLUE, Clue, Sieve

_AMONG = "thread_id IN (SELECT value FROM json_each(?1))"
_OPAQUE = "type NOT IN ('msgpack', 'json', 'null')"


def _source_is(name: str) -> str:
    """Python's savers write a space after the colon, and LangGraph.js's none."""
    spellings = (f'"source":{gap}"{name}"'.encode().hex() for gap in (" ", ""))
    return "(" + " OR ".join(f"instr(metadata, x'{each}')" for each in spellings) + ")"


# `LIMIT -1` keeps a subquery whole, so that each value is lowered once.
_WRITES = f"""
    SELECT thread_id, channel, type, (SELECT value FROM {{writes}} WHERE rowid = w.number
            AND length(value) <= {LARGEST_CLUE}),
        task_id != '{layout.NULL_TASK}' AND (
            SELECT parent_checkpoint_id = w.checkpoint_id AND {_source_is("loop")} FROM {{checkpoints}}
            WHERE thread_id = w.thread_id AND checkpoint_ns = w.checkpoint_ns
            AND checkpoint_id > w.checkpoint_id ORDER BY checkpoint_id LIMIT 1)
    FROM (SELECT rowid AS number, thread_id, checkpoint_ns, checkpoint_id, task_id, channel, type,
            CAST(lower(value) AS BLOB) AS lowered
        FROM {{writes}} WHERE {_AMONG} AND (type != 'null' OR {{nulls}}) LIMIT -1) w
    WHERE {_OPAQUE} OR """
# Joined ids compare much faster than sets do. Rows come in the index's order; any other only costs time.
_UNEXPLAINED = f"""
    SELECT thread_id FROM (
        SELECT thread_id, checkpoint_ns, max(checkpoint_id) AS newest,
            instr(group_concat(checkpoint_id), coalesce(group_concat(parent_checkpoint_id), '')) AS chain,
            group_concat(CASE WHEN {_source_is("loop")} THEN coalesce(parent_checkpoint_id, '?')
                WHEN {_source_is("input")} THEN NULL ELSE '?' END) AS needed
        FROM {{checkpoints}} WHERE {_AMONG} GROUP BY thread_id, checkpoint_ns) c
    WHERE chain != 1 OR needed IS NOT (SELECT group_concat(checkpoint_id) FROM (
        SELECT DISTINCT checkpoint_id FROM {{writes}}
        WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns AND checkpoint_id < c.newest))"""
_STATES = f"""
    SELECT DISTINCT thread_id FROM (SELECT thread_id, type, CAST(lower(checkpoint) AS BLOB) AS lowered
        FROM {{checkpoints}} WHERE {_AMONG} LIMIT -1)
    WHERE {_OPAQUE} OR """


def clues(query: Callable[..., list[Any]], threads: Collection[str], sieve: Sieve) -> list[Clue]:
    spellings = [spelling for piece in sieve.pieces for spelling in piece]
    pieces = (" OR ".join(["instr(lowered, ?)"] * len(piece)) for piece in sieve.pieces)
    passes = " AND ".join(f"({piece})" for piece in pieces) or "1"
    writes = _WRITES.replace("{nulls}", str(sieve.passes_none)) + f"type = 'null' OR {passes}"
    listed = json.dumps([*threads])
    unexplained = {thread for (thread,) in query(_UNEXPLAINED, listed)}
    states = query(_STATES + passes, json.dumps([*unexplained]), *spellings) if unexplained else []
    return [Clue(str(thread)) for (thread,) in states] + [
        Clue(
            str(thread),
            channel,
            None if data is None else (kind, data),
            bool(is_taken) and thread not in unexplained,
        )
        for thread, channel, kind, data, is_taken in query(writes, listed, *spellings)
    ]
