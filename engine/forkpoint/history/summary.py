"""One line that says what a step did, from its writes or from its diff."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from forkpoint.graphs.schema import NOTHING
from forkpoint.history.gist import SCALARS, Written
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.values import paths
from forkpoint.values.codec import Codec
from forkpoint.values.diff import Change
from forkpoint.values.plain import brief, brief_call, brief_content, shorten

WIDTH = 90
NO_CHANGE = "no change"


def _result(message: chat.Message) -> str:
    if message.text[:1] in ("[", "{") and len(message.text) < 20_000:
        try:
            data = json.loads(message.text)
        except (ValueError, RecursionError):
            data = None
        items = data.get("results") if isinstance(data, dict) else data
        if isinstance(items, list):
            return f"{len(items)} result{'s' * (len(items) != 1)}"
        if isinstance(data, dict) and not message.failed and not chat.fields_of(data):
            return brief(data, WIDTH)
    return ("error: " if message.failed else "") + brief_content(message, WIDTH)


def _call(call: chat.ToolCall) -> str:
    """A subagent's task is told by its own row, and a list of records by its length."""
    arguments = call.args if isinstance(call.args, dict) else {}
    if isinstance(agent := arguments.get("subagent_type"), str):
        return f"{call.name}({agent})"
    only = next(iter(arguments.values())) if len(arguments) == 1 else None
    if isinstance(only, list) and len(only) > 1 and isinstance(only[0], dict):
        return f"{call.name}({len(only)} items)"
    return brief_call(call, WIDTH)


def of_messages(value: Any, codec: Codec) -> str | None:
    """What the last of some messages says, or None if the value holds no messages."""
    if type(value) in SCALARS:
        return None
    last = codec.thaw(value[-1] if type(value) is list and value and not chat.fields_of(value) else value)
    message = chat.read(last)
    if message is None:
        return None
    if message.role == "remove":
        return "removed messages"
    if message.calls:
        counts = Counter(map(_call, message.calls))
        return shorten(", ".join(call if n == 1 else f"{call} ×{n}" for call, n in counts.items()), WIDTH)
    return _result(message) if message.role == "tool" else brief_content(message, WIDTH)


def of_input(value: Any, codec: Codec) -> str:
    value = codec.masked(codec.thaw(value))
    if not isinstance(value, dict) or chat.fields_of(value):
        return of_messages(value, codec) or brief(value, WIDTH, codec.thaw)
    said = [text for item in value.values() if (text := of_messages(item, codec))]
    pairs = (f"{key} = {brief(item, 40, codec.thaw)}" for key, item in itertools.islice(value.items(), 6))
    return shorten(said[0] if said else ", ".join(pairs), WIDTH)


def of_writes(writes: Sequence[Written], codec: Codec, signs: Mapping[str, str]) -> str:
    """`signs` tells, for each channel of a known graph, whether a write sets it or goes to a reducer."""
    first: list[str] = []
    rest: list[str] = []
    routes: list[str] = []
    empty: list[str] = []
    for write in writes:
        if len(first) + len(rest) >= 5:
            break
        if write.channel == layout.RESUME:
            answers = write.value
            last = answers[-1] if isinstance(answers, list) and answers else answers
            first.append(f"answered {brief(last, 40, codec.thaw)}")
        elif not layout.is_state(write.channel):
            if target := layout.target(write.channel):
                routes.append(target)
        elif write.value is NOTHING:
            rest.append(f"{layout.state_key(write.channel)} ({write.size / 1e6:.1f} MB)")
        elif said := of_messages(write.value, codec):
            first.append(said)
        elif write.channel != layout.PREVIOUS:
            sign = signs.get(write.channel, "←")
            text = brief(codec.masked(write.value, write.channel), 40, codec.thaw)
            (empty if text in ("{}", "[]") else rest).append(
                f"{layout.state_key(write.channel)} {sign} {text}"
            )
    # Beside a message, an empty value is only noise.
    rest += [] if first else empty
    return shorten(", ".join(first + rest) or ("→ " + ", ".join(routes) if routes else NO_CHANGE), WIDTH)


def of_changes(changes: Iterable[Change]) -> str:
    said: list[str] = []
    for change in itertools.islice(changes, 4):
        codec = change.codec
        named = max((n for n, segment in enumerate(change.segments) if isinstance(segment, str)), default=0)
        key, *positions = change.segments[named:] or ("",)
        if {"additional_kwargs", "tool_call_chunks"} & {*change.segments[2:3]} and said:
            continue
        if change.kind == "moved" or change.new is NOTHING:
            said.append(f"{change.path} {change.kind}")
        elif change.kind == "added" and (text := of_messages(change.new, codec)):
            said.append(text)
        else:
            text = brief(codec.masked(change.new, key), 60, codec.thaw)
            said.append(f"{key}{paths.write(positions)} = {text}")
    return shorten(", ".join(said), WIDTH) or NO_CHANGE
