"""Finds the steps that bring a text into the state, or fail with it."""

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from forkpoint.errors import DamagedError
from forkpoint.history import state, status
from forkpoint.history.failures import failures
from forkpoint.history.needles import Needle
from forkpoint.history.point import History
from forkpoint.history.tasks import by_task
from forkpoint.history.timeline import Step, steps, timeline
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.sources.rows import Blob
from forkpoint.sources.sieve import Clue
from forkpoint.values import diff
from forkpoint.values.codec import Codec, Packed, fingerprint, one_of_many
from forkpoint.values.plain import DEEPEST, parts_of, plain, text_of

_CHUNK = 32
_FIELD = re.compile(r"[a-z_0-9]+")


@dataclass(frozen=True)
class Hit:
    step: Step
    key: str
    excerpt: str


def _texts(value: Any, needle: Needle, codec: Codec, seen: set[Packed], depth: int = 0) -> Iterator[str]:
    if type(value) is Packed:
        # Some nodes hand back every earlier message. Only its first step brought one in.
        if value in seen or not needle.may_be_in(value.data):
            return
        seen.add(value)
        value = codec.thaw(value)
    if isinstance(value, BaseMessage) and (message := chat.read(value)):
        calls = [[call.name, call.args] for call in message.calls]
        value = [message.text, calls, [part.text for part in message.parts if part.kind != "image"]]
    parts = parts_of(value)
    if parts is None:
        leaf = value.decode(errors="replace") if isinstance(value, bytes | bytearray) else plain(value)
        if (
            needle.is_value(leaf)
            if leaf is None or isinstance(leaf, int | float)
            else needle.is_in(str(leaf))
        ):
            yield str(leaf)
    elif depth < DEEPEST:
        # A key such as a file's path is content. A field's name is not.
        names = (
            [key for key in parts if type(key) is str and not _FIELD.fullmatch(key)]
            if type(value) is dict
            else []
        )
        items = parts if isinstance(parts, list) else [*names, *parts.values()]
        for start in range(0, len(items), _CHUNK):
            chunk = items[start : start + _CHUNK]
            if len(items) <= _CHUNK or needle.may_be_in(fingerprint(chunk)):
                yield from (text for item in chunk for text in _texts(item, needle, codec, seen, depth + 1))


def _written(channel: str, blob: Blob, needle: Needle, codec: Codec) -> Iterator[Any]:
    """The value, unless its bytes show that it lacks the text."""
    if blob[0] != "msgpack" or needle.may_be_in(blob[1]):
        yield codec.masked(one_of_many(codec.packed, blob), channel)


def _brought(history: History, step: Step, writes: Any, needle: Needle) -> Iterator[tuple[str, Any]]:
    """What a step brought into the state, by key."""
    entry = history.entry(step.id, step.ns)
    parent = history.ledger.parent(entry)
    own = by_task(writes.get(parent.id, ())) if parent and step.kind == "loop" else {}
    if own and parent and len(history.ledger.children(parent)) == 1:
        for write in (write for task in own.values() for write in task if layout.is_state(write.channel)):
            for value in _written(write.channel, write.blob, needle, history.codec):
                yield layout.state_key(write.channel), value
    elif step.kind != "input":
        before = state.keyed(history.at(parent)) if parent else {}
        for change in diff.changes(before, state.keyed(history.at(entry)), history.codec):
            if change.kind in ("added", "changed"):
                yield change.path, change.new


def _inherited(history: History, step: Step, needle: Needle) -> set[str]:
    """The matching texts that a subgraph's start may merely have taken over from the state around it."""
    outer = history.at(history.entry(step.id, step.ns)).enclosing
    return {*_texts(state.keyed(outer), needle, history.codec, set())} if outer else set()


def _failed_with(history: History, step: Step, needle: Needle) -> Hit | None:
    """It names what failed. The error itself may hold a secret, which the banner masks."""
    if step.mark != "error":
        return None
    found = failures(history.at(history.entry(step.id, step.ns)))
    own = (each for each in found if each.point.entry.id == step.id and needle.is_in(each.error))
    return next((Hit(step, "error", each.subject) for each in own), None)


def _hits(history: History, ns: str, needle: Needle) -> Iterator[Hit]:
    ledger = history.ledger
    writes = ledger.all_writes(ns)
    seen: set[Packed] = set()
    last: dict[str | None, set[tuple[str, str]]] = {}
    for step in steps(history, ledger.ordered(ns)) if ns else timeline(history):
        try:
            brought = [*_brought(history, step, writes, needle)]
            matches = [
                (key, text) for key, value in brought for text in _texts(value, needle, history.codec, seen)
            ]
            is_start = bool(matches and ns) and step.nodes == (layout.START,)
            inherited = _inherited(history, step, needle) if is_start else set()
            failure = _failed_with(history, step, needle)
        except DamagedError:
            continue
        # A node that rewrites a long list to change one item does not bring in the others again.
        is_rewrite = any(len(parts_of(value) or ()) > _CHUNK for _, value in brought)
        earlier = last.get(step.parent_id, set())
        last[step.id] = {*matches} or earlier
        for key, text in matches:
            if text not in inherited and not (is_rewrite and (key, text) in earlier):
                yield Hit(step, key, needle.excerpt(text))
                break
        else:
            if failure:
                yield failure


def search(history: History, text: str) -> Iterator[Hit]:
    """The steps that bring this text into the state or fail with it, oldest first, also inside subgraphs."""
    needle = Needle(text)
    history.refresh()
    places = history.ledger.namespaces() if needle.text else []
    return heapq.merge(*(_hits(history, ns, needle) for ns in places), key=lambda hit: hit.step.id)


def mentions(history: History, needle: Needle) -> bool:
    return any(any(_hits(history, ns, needle)) for ns in history.ledger.namespaces())


def _settled_by(clue: Clue, needle: Needle, codec: Codec) -> bool | None:
    if clue.blob is None:
        return None
    if clue.channel == layout.ERROR:
        stored = codec.fresh(clue.blob)
        if clue.metadata is None:
            return None if needle.is_in(text_of(stored)) else False
        return needle.is_in(status.shown_error(stored, clue.metadata) or "")
    values = _written(clue.channel, clue.blob, needle, codec) if layout.is_state(clue.channel) else ()
    if any(True for value in values for _ in _texts(value, needle, codec, set())):
        return True if clue.is_taken else None
    return False


def settled_by(clues: Sequence[Clue], needle: Needle, codec: Codec) -> bool | None:
    """What `mentions` would say of a thread with these clues, or None if they leave it open."""
    is_open = False
    for clue in clues:
        try:
            verdict = _settled_by(clue, needle, codec)
        except DamagedError:
            continue
        if verdict:
            return True
        is_open |= verdict is None
    return None if is_open else False
