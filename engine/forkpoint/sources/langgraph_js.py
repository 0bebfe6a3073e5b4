"""Reads the rows that LangGraph.js writes into the same tables as Python's savers.

It stores `Send`s, interrupts and errors as plain JSON, and derives task ids in a way of its own.
"""

import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from langgraph.types import Interrupt, Send

from forkpoint.errors import DamagedError
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import Write
from forkpoint.sources.source import Reader
from forkpoint.values.codec import Codec

REFUSAL = "was written by LangGraph.js, which could not read what Python would write there."

_codec = Codec()


def _is_theirs(checkpoint: Any) -> bool:
    """Python's savers for these tables have counted versions in text since before format 4."""
    versions = checkpoint.get(checkpoints.VERSIONS) if isinstance(checkpoint, dict) else None
    is_counted = isinstance(versions, dict) and type(next(iter(versions.values()), None)) in (int, float)
    return is_counted and checkpoints.format_of(checkpoint) == 4


def _send(value: Any) -> Any:
    return Send(value["node"], value.get("args")) if isinstance(value, dict) and "node" in value else value


def translated(checkpoint: Any) -> Any:
    """A checkpoint of LangGraph.js as Python would have it. Any other is given back."""
    if _is_theirs(checkpoint) and isinstance(values := checkpoint.get(checkpoints.VALUES), dict):
        if isinstance(values.get(layout.TASKS), list):
            values[layout.TASKS] = [*map(_send, values[layout.TASKS])]
        for name in filter(layout.is_join, values):
            values[name] = {*values[name]} if all(isinstance(n, str) for n in values[name]) else values[name]
    return checkpoint


def translated_writes(reader: Reader, thread: str, ns: str, writes: list[Write]) -> list[Write]:
    ids = [*{write.checkpoint_id for write in writes if write.blob[0] == "json"}]
    if not ids:
        return writes
    metadata, paths = reader.metadata(thread, ns, ids), {}
    for key, decode in zip(ids, reader.checkpoints(thread, ns, ids, ()), strict=True):
        try:
            checkpoint = decode(_codec.packed)
        except DamagedError:
            continue
        if _is_theirs(checkpoint):
            paths[key] = dict(_paths(checkpoint, key, ns, metadata.get(key, {}).get("step", -1)))
    return [
        _write(each, paths[each.checkpoint_id]) if each.checkpoint_id in paths else each for each in writes
    ]


def _paths(checkpoint: Mapping[str, Any], key: str, ns: str, step: int) -> Iterator[tuple[str, str]]:
    """Each id that a task of this checkpoint can have, with that task's path."""

    def task_id(node: str, *parts: Any) -> str:
        name = [f"{ns}|{node}" if ns else node, str(step + 1), node, *parts]
        return str(uuid.uuid5(uuid.UUID(key), json.dumps(name, separators=(",", ":"), ensure_ascii=False)))

    for index, send in enumerate(layout.sends(checkpoint)):
        yield task_id(send.node, "__pregel_push", str(index)), layout.send_path(index)
    for node, channels in layout.known_triggers(checkpoint).items():
        for channel in channels:
            yield task_id(node, "__pregel_pull", [channel]), layout.pull_path(node)


def _write(write: Write, paths: Mapping[str, str]) -> Write:
    write = write._replace(task_path=paths.get(write.task_id, ""))
    if write.channel not in (layout.TASKS, layout.INTERRUPT, layout.ERROR):
        return write
    value = _codec.packed(write.blob)
    if write.channel == layout.TASKS:
        value = _send(value)
    elif write.channel == layout.INTERRUPT:
        asked = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]
        value = [Interrupt(each.get("value"), each.get("id") or write.task_id) for each in asked]
    elif isinstance(value, dict):
        value = f"{value.get('name', 'Error')}: {value.get('message', '')}"
    return write._replace(blob=_codec.dump(value, tuples=True))
