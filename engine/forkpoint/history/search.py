"""Finds the steps that bring a text into the state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from forkpoint.errors import DamagedError
from forkpoint.history import condition_search, state
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import by_task
from forkpoint.history.timeline import Step, steps, timeline
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.values import diff
from forkpoint.values.codec import Packed, fingerprint, one_of_many
from forkpoint.values.plain import DEEPEST, parts_of, plain, shorten

_CHUNK = 32
_ASCII = bytes(range(128))


@dataclass(frozen=True)
class Hit:
    step: Step
    key: str
    excerpt: str


def find(history: History, expression: str) -> list[Step]:
    return condition_search.find(history, expression).steps


def became_true(point: Point, expression: str) -> Step | None:
    return condition_search.became_true(point, expression)


def watch(history: History, expression: str, known: dict[str, Any], show: Any) -> dict[str, Any]:
    kept = known.setdefault("watch", condition_search.Watch(Condition(expression)))
    return condition_search.watch(history, kept, show)


def _may_hold(data: bytes, needle: str) -> bool:
    """Text is stored as it is. Numbers, ids and constants are not, so the bytes say nothing of those."""
    if re.fullmatch(r"[\da-f.+-]+", needle) or needle in "true false none":
        return True
    # Folding bytes is much quicker. It will do unless a letter such as ß folds to ASCII ones.
    others = data.translate(None, _ASCII).decode(errors="ignore").casefold()
    if needle.isascii() and not others.encode("ascii", "ignore"):
        return needle.encode() in data.lower()
    return needle in data.decode(errors="ignore").casefold()


def _texts(value: Any, needle: str, history: History, seen: set[Packed], depth: int = 0) -> Iterator[str]:
    if type(value) is Packed:
        # Some nodes hand back every earlier message. Only its first step brought one in.
        if value in seen or not _may_hold(value.data, needle):
            return
        seen.add(value)
        value = history.codec.thaw(value)
    if isinstance(value, BaseMessage) and (message := chat.read(value)):
        calls = [[call.name, call.args] for call in message.calls]
        value = [message.text, calls, [part.text for part in message.parts if part.kind != "image"]]
    parts = parts_of(value)
    if parts is None:
        yield from (text for text in [str(plain(value))] if needle in text.casefold())
    elif depth < DEEPEST:
        items = parts if isinstance(parts, list) else [*parts.values()]
        for start in range(0, len(items), _CHUNK):
            chunk = items[start : start + _CHUNK]
            if len(items) <= _CHUNK or _may_hold(fingerprint(chunk), needle):
                yield from (text for item in chunk for text in _texts(item, needle, history, seen, depth + 1))


def _brought(history: History, step: Step, writes: Any, needle: str) -> Iterator[tuple[str, Any]]:
    """What a step brought into the state, by key."""
    entry = history.entry(step.id, step.ns)
    parent = history.ledger.parent(entry)
    own = by_task(writes.get(parent.id, ())) if parent and step.kind == "loop" else {}
    if own and parent and len(history.ledger.children(parent)) == 1:
        for write in (write for task in own.values() for write in task if layout.is_state(write.channel)):
            kind, data = write.blob
            if kind != "msgpack" or _may_hold(data, needle):
                value = one_of_many(history.codec.packed, write.blob)
                yield layout.state_key(write.channel), history.codec.masked(value, write.channel)
    elif step.kind != "input":
        before = state.keyed(history.at(parent)) if parent else {}
        for change in diff.changes(before, state.keyed(history.at(entry)), history.codec):
            if change.kind in ("added", "changed"):
                yield change.path, change.new


def search(history: History, text: str) -> Iterator[Hit]:
    """The steps that bring this text into the state, in any letter case; subgraph steps last."""
    needle, ledger = text.strip().casefold(), history.ledger
    root = timeline(history)
    for ns in ledger.namespaces() if needle else ():
        writes = ledger.all_writes(ns)
        seen: set[Packed] = set()
        last: dict[str | None, set[tuple[str, str]]] = {}
        for step in steps(history, [*ledger.entries(ns).values()]) if ns else root:
            if ns and step.nodes == (layout.START,):
                continue
            try:
                brought = [*_brought(history, step, writes, needle)]
                matches = [
                    (key, text) for key, value in brought for text in _texts(value, needle, history, seen)
                ]
            except DamagedError:
                continue
            # A node that rewrites a long list to change one item does not bring in the others again.
            is_rewrite = any(len(parts_of(value) or ()) > _CHUNK for _, value in brought)
            earlier = last.get(step.parent_id, set())
            last[step.id] = {*matches} or earlier
            for key, found in [match for match in matches if not is_rewrite or match not in earlier][:1]:
                start = max(found.casefold().find(needle) - 30, 0)
                yield Hit(step, key, ("…" if start else "") + shorten(found[start:], 100))
