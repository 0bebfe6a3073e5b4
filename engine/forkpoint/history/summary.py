"""One line that says what a step did, from its writes or from its diff."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.sources.rows import Write
from forkpoint.values.codec import Codec, one_of_many
from forkpoint.values.diff import Change
from forkpoint.values.plain import brief, shorten

WIDTH = 90
_TOO_BIG_TO_GLANCE_AT = 2**20


def _result(message: chat.Message) -> str:
    if message.text[:1] in ("[", "{") and len(message.text) < 20_000:
        try:
            data = json.loads(message.text)
        except (ValueError, RecursionError):
            data = None
        items = data.get("results") if isinstance(data, dict) else data
        if isinstance(items, list):
            return f"{len(items)} result{'s' * (len(items) != 1)}"
    return ("error: " if message.failed else "") + brief(message.text, WIDTH)


def of_messages(value: Any, codec: Codec) -> str | None:
    """What the last of some messages says, or None if the value holds no messages."""
    last = codec.thaw(value[-1] if type(value) is list and value and not chat.fields_of(value) else value)
    message = chat.read(last)
    if message is None:
        return None
    if message.role == "remove":
        return "removed messages"
    return (
        _result(message) if message.role == "tool" else brief(last if message.calls else message.text, WIDTH)
    )


def of_input(value: Any, codec: Codec) -> str:
    value = codec.masked(codec.thaw(value))
    if not isinstance(value, dict) or chat.fields_of(value):
        return of_messages(value, codec) or brief(value, WIDTH, codec.thaw)
    said = [text for item in value.values() if (text := of_messages(item, codec))]
    pairs = (f"{key} = {brief(item, 40, codec.thaw)}" for key, item in itertools.islice(value.items(), 6))
    return shorten(said[0] if said else ", ".join(pairs), WIDTH)


def of_writes(writes: Sequence[Write], codec: Codec, signs: Mapping[str, str]) -> str:
    """`signs` tells, for each channel of a known graph, whether a write sets it or goes to a reducer."""
    first: list[str] = []
    rest: list[str] = []
    routes: list[str] = []
    for write in writes:
        if len(first) + len(rest) >= 5:
            break
        if write.channel == layout.RESUME:
            answers = codec.packed(write.blob)
            last = answers[-1] if isinstance(answers, list) and answers else answers
            first.append(f"answered {brief(last, 40, codec.thaw)}")
        elif not layout.is_state(write.channel):
            routes += filter(None, [layout.target(write.channel)])
        elif len(write.blob[1]) > _TOO_BIG_TO_GLANCE_AT:
            rest.append(f"{layout.state_key(write.channel)} ({len(write.blob[1]) / 1e6:.1f} MB)")
        elif said := of_messages(value := one_of_many(codec.packed, write.blob), codec):
            first.append(said)
        elif write.channel != layout.PREVIOUS:
            sign = signs.get(write.channel, "←")
            text = brief(codec.masked(value, write.channel), 40, codec.thaw)
            rest.append(f"{layout.state_key(write.channel)} {sign} {text}")
    return shorten(", ".join(first + rest) or ("→ " + ", ".join(routes) if routes else "no change"), WIDTH)


def of_changes(changes: Iterable[Change]) -> str:
    said: list[str] = []
    for change in itertools.islice(changes, 4):
        codec = change.codec
        name = next((str(s) for s in reversed(change.segments) if isinstance(s, str)), change.path)
        if {"additional_kwargs", "tool_call_chunks"} & {*change.segments[2:3]} and said:
            continue
        if change.kind == "moved" or change.new is NOTHING:
            said.append(f"{change.path} {change.kind}")
        elif change.kind == "added" and (text := of_messages(change.new, codec)):
            said.append(text)
        else:
            said.append(f"{name} = {brief(codec.masked(change.new, name), 60, codec.thaw)}")
    return shorten(", ".join(said), WIDTH) or "no change"
