"""Paths into a state, written as in `messages[1].tool_calls[0].args.query`."""

import ast
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.values.plain import Thaw, parts_of, text_of


@dataclass(frozen=True)
class WithId:
    """A list's item wherever it has moved, such as a message."""

    id: str
    position: int


def write(segments: Sequence[Any]) -> str:
    text = ""
    for segment in segments:
        if isinstance(segment, str) and segment.isidentifier():
            text += f".{segment}" if text else segment
        else:
            text += (
                f"[{segment if type(segment) is int else json.dumps(text_of(segment), ensure_ascii=False)}]"
            )
    return text


def parse(text: str) -> tuple[Any, ...]:
    segments: list[Any] = []
    rest = text.strip()
    try:
        while rest:
            if rest[0] == "[":
                inner = rest[1:].lstrip()
                end = json.JSONDecoder().raw_decode(inner)[1] if inner[0] == '"' else inner.index("]")
                segments.append(json.loads(inner[:end]) if inner[0] == '"' else ast.literal_eval(inner[:end]))
                rest = inner[end:].lstrip()[1:].lstrip()
            else:
                rest = rest.removeprefix(".")
                end = min((rest.find(mark) for mark in ".[" if mark in rest), default=len(rest))
                segments.append(rest[:end].strip())
                rest = rest[end:]
    except (ValueError, SyntaxError, IndexError):
        segments = []
    if not segments or not all(isinstance(segment, str | int) for segment in segments):
        raise ForkpointError(f"`{text}` is not a path. Write one like order.total or messages[2].content.")
    return tuple(segments)


def id_of(item: Any) -> str | None:
    found = item.get("id") if isinstance(item, dict) else getattr(item, "id", None)
    return str(found) if isinstance(found, str | int) else None


def child(value: Any, segment: Any, thaw: Thaw) -> Any:
    parts = parts_of(thaw(value)) if value is not NOTHING else None
    if isinstance(parts, list):
        if isinstance(segment, WithId):
            # It has seldom moved, so look in its place first.
            nearby = itertools.chain(parts[segment.position : segment.position + 1], parts)
            return next((item for item in nearby if id_of(thaw(item)) == segment.id), NOTHING)
        return parts[segment] if type(segment) is int and -len(parts) <= segment < len(parts) else NOTHING
    if parts is None or segment in parts:
        return NOTHING if parts is None else parts[segment]
    return next((item for key, item in parts.items() if text_of(key) == text_of(segment)), NOTHING)


def follow(value: Any, segments: Sequence[Any], thaw: Thaw) -> Any:
    """The value at a path, or `NOTHING`."""
    for segment in segments:
        value = child(value, segment, thaw)
    return value


def replaced(value: Any, segments: Sequence[Any], new: Any, thaw: Thaw) -> Any:
    """The value with one part replaced. Objects on the way become dicts, which an edit turns back."""
    if not segments:
        return new
    parts, segment = parts_of(thaw(value)), segments[0]
    inner = child(value, segment, thaw)
    if parts is None or (inner is NOTHING and (len(segments) > 1 or isinstance(parts, list))):
        raise ForkpointError(f"There is no `{write(segments)}` in that place. Check the path.")
    copy: Any = [*parts] if isinstance(parts, list) else dict(parts)
    key = (
        segment
        if isinstance(parts, list)
        else next((k for k in parts if text_of(k) == text_of(segment)), segment)
    )
    copy[key] = replaced(inner, segments[1:], new, thaw)
    return copy


def anchored(value: Any, segments: Sequence[Any], thaw: Thaw) -> tuple[Any, ...]:
    """The same path with each list position tied to the item that is there now."""
    found: list[Any] = []
    for segment in segments:
        parts, value = parts_of(thaw(value)), child(value, segment, thaw)
        if isinstance(parts, list) and value is not NOTHING:
            position, key = segment % len(parts), id_of(thaw(value))
            unique = key is not None and sum(id_of(thaw(item)) == key for item in parts) == 1
            segment = WithId(key, position) if key and unique else position
        found.append(segment)
    return tuple(found)
