"""Sifts SQLite's threads without decoding them, in a few queries that give a few rows."""

import json
from collections.abc import Callable, Collection
from typing import Any

from forkpoint.pregel import layout
from forkpoint.sources.rows import metadata_of
from forkpoint.sources.sieve import LARGEST_CLUE, METADATA, Clue, Sieve, failed_at_sql

_AMONG = "thread_id IN (SELECT value FROM json_each(?1))"
_OPAQUE = "type NOT IN ('msgpack', 'json', 'null')"


def _source_is(name: str) -> str:
    """Python's savers write a space after the colon, and LangGraph.js's none."""
    spellings = [f'"source":{gap}"{name}"'.encode().hex() for gap in (" ", "")]
    # It is nearly always the first key, which a comparison shows sooner than a search.
    is_first = f"metadata BETWEEN x'7b{spellings[0]}' AND x'7b{spellings[0]}ff'"
    return "(" + " OR ".join([is_first, *(f"instr(metadata, x'{each}')" for each in spellings)]) + ")"


_JOINED = f"""
    SELECT thread_id, max({_OPAQUE}), sum(length(value)),
        CAST(group_concat(CASE WHEN length(value) <= {LARGEST_CLUE} THEN value END, '') AS BLOB)
    FROM {{writes}} WHERE {_AMONG} AND type != 'null' GROUP BY thread_id"""
# `LIMIT -1` keeps a subquery whole, so that each value is lowered once.
_WRITES = f"""
    SELECT thread_id, channel, type, (SELECT value FROM {{writes}} WHERE rowid = w.number
            AND length(value) <= {LARGEST_CLUE}),
        task_id != '{layout.NULL_TASK}' AND (
            SELECT parent_checkpoint_id = w.checkpoint_id AND {_source_is("loop")} FROM {{checkpoints}}
            WHERE thread_id = w.thread_id AND checkpoint_ns = w.checkpoint_ns
            AND checkpoint_id > w.checkpoint_id ORDER BY checkpoint_id LIMIT 1),
        {failed_at_sql("{checkpoints}", "{writes}")}
    FROM (SELECT rowid AS number, thread_id, checkpoint_ns, checkpoint_id, task_id, channel, type,
            CAST(lower(value) AS BLOB) AS lowered
        FROM {{writes}} WHERE {_AMONG} AND (type != 'null' OR {{nulls}}) LIMIT -1) w
    WHERE {_OPAQUE} OR """
# Joined ids compare much faster than sets do. Rows come in the index's order; any other only costs time.
_STEPS = f"""
    SELECT thread_id, CAST(labels AS BLOB), chain != 1 OR needed IS NOT (SELECT group_concat(checkpoint_id)
        FROM (SELECT DISTINCT checkpoint_id FROM {{writes}}
            WHERE thread_id = c.thread_id AND checkpoint_ns = c.checkpoint_ns AND checkpoint_id < c.newest))
    FROM (SELECT thread_id, checkpoint_ns, max(checkpoint_id) AS newest,
            instr(group_concat(checkpoint_id), coalesce(group_concat(parent_checkpoint_id), '')) AS chain,
            group_concat(CASE WHEN {_source_is("loop")} THEN coalesce(parent_checkpoint_id, '?')
                WHEN {_source_is("input")} THEN NULL ELSE '?' END) AS needed,
            group_concat(CASE checkpoint_ns WHEN '' THEN metadata END, x'1e') AS labels
        FROM {{checkpoints}} WHERE {_AMONG} GROUP BY thread_id, checkpoint_ns) c"""
"""Each namespace's thread, a root's metadata, and whether the writes leave a step unexplained."""
_BETWEEN_LABELS = b"\x1e"
"""JSON never holds this byte."""
_STATES = f"""
    SELECT DISTINCT thread_id FROM (SELECT thread_id, type, CAST(lower(checkpoint) AS BLOB) AS lowered
        FROM {{checkpoints}} WHERE {_AMONG} LIMIT -1)
    WHERE {_OPAQUE} OR """


def _candidates(query: Callable[..., list[Any]], listed: str, sieve: Sieve) -> list[str]:
    """Those whose writes pass when joined. Python searches bytes several times as fast as SQLite does."""
    return [
        thread
        for thread, is_opaque, size, joined in query(_JOINED, listed)
        if is_opaque or len(joined or b"") != size or sieve.passes(joined or b"")
    ]


def clues(query: Callable[..., list[Any]], threads: Collection[str], sieve: Sieve) -> list[Clue]:
    spellings = [spelling for piece in sieve.pieces for spelling in piece]
    pieces = (" OR ".join(["instr(lowered, ?)"] * len(piece)) for piece in sieve.pieces)
    passes = " AND ".join(f"({piece})" for piece in pieces) or "1"
    writes = _WRITES.replace("{nulls}", str(sieve.passes_none)) + f"type = 'null' OR {passes}"
    listed = json.dumps([*threads])
    candidates = listed if sieve.passes_none else json.dumps(_candidates(query, listed, sieve))
    steps = query(_STEPS, listed)
    unexplained = {thread for thread, _, is_unexplained in steps if is_unexplained}
    states = query(_STATES + passes, json.dumps([*unexplained]), *spellings) if unexplained else []
    found = [
        Clue(str(thread), METADATA, metadata=metadata_of(one))
        for thread, labels, _ in steps
        if labels and sieve.passes(labels)
        for one in filter(sieve.passes, labels.split(_BETWEEN_LABELS))
    ]
    found += [Clue(str(thread)) for (thread,) in states]
    return found + [
        Clue(
            str(thread),
            channel,
            blob=None if data is None else (kind, data),
            is_taken=bool(is_taken) and thread not in unexplained,
            metadata=None if failed_at is None else metadata_of(failed_at),
        )
        for thread, channel, kind, data, is_taken, failed_at in query(writes, candidates, *spellings)
    ]
