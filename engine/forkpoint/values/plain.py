"""Any value as JSON data or as a short text. Nothing here trusts a value's own `repr`."""

import base64
import enum
import math
from collections import deque
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send

from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat
from forkpoint.values import records
from forkpoint.values.encoding import Inert, Packed, is_secret
from forkpoint.values.secrets import MASK

Thaw = Callable[[Any], Any]

BYTES_PREFIX = "base64:"
DEEPEST = 100
_FILE_TIMES = ("created_at", "modified_at")
"""`deepagents` stores them with each file."""
_BRACKETS: dict[type, str] = {list: "[]", dict: "{}", tuple: "()", set: "{}"}


def untouched(value: Any) -> Any:
    return value


def text_of(value: Any) -> str:
    try:
        return MASK if is_secret(value) else str(value)
    except Exception:
        return f"<{type(value).__name__} that cannot be printed>"


def parts_of(value: Any) -> Mapping[Any, Any] | list[Any] | None:
    """What a value holds, by name or by position; None for a value with no parts."""
    if type(value) in (dict, list):
        return value  # type: ignore[no-any-return]
    if value is None or isinstance(value, str | int | float | bytes | type | enum.Enum):
        return None
    if is_secret(value):
        return None
    if isinstance(value, Inert):
        return value.data if isinstance(value.data, dict | list) else None
    if (fields := records.fields_of(value)) is not None:
        return fields
    if isinstance(value, Send):
        return {"node": value.node, "arg": value.arg}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, set | frozenset):
        return sorted(value, key=text_of)
    if isinstance(value, list | tuple | deque):
        return [*value]
    return value.tolist() if getattr(value, "ndim", 0) and hasattr(value, "tolist") else None


def type_label(value: Any) -> str:
    return value.name if isinstance(value, Inert) else type(value).__name__


def plain(value: Any, thaw: Thaw = untouched, depth: int = 0) -> Any:
    """The value as JSON data. `conform` turns this form back into the value."""
    value = thaw(value)
    if is_secret(value):
        return MASK
    if isinstance(value, enum.Enum):
        return plain(value.value, thaw, depth)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    parts = parts_of(value)
    if parts is not None and depth >= DEEPEST:
        return "…"
    if isinstance(parts, list):
        return [plain(item, thaw, depth + 1) for item in parts]
    if parts is not None:
        return {text_of(plain(key)): plain(item, thaw, depth + 1) for key, item in parts.items()}
    if isinstance(value, bytes | bytearray):
        return BYTES_PREFIX + base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return plain(value.data, thaw, depth) if isinstance(value, Inert) else text_of(value)


def _effects(message: chat.Message) -> dict[str, Any]:
    removes = {"removes": message.id} if message.role == "remove" else {}
    return removes | ({"status": "error"} if message.failed else {})


def essence(value: Any, thaw: Thaw = untouched, *, with_effects: bool = False) -> Any:
    """The value without what differs between any two runs: message ids, call ids, usage and timing.

    `with_effects` keeps that a tool's result is an error, and which message a `RemoveMessage` removes.
    """
    value = thaw(value)
    if message := chat.read(value):
        found: dict[str, Any] = {"role": message.role, "content": message.text}
        found |= _effects(message) if with_effects else {}
        found |= (
            {"tool_calls": [{"name": c.name, "args": plain(c.args)} for c in message.calls]}
            if message.calls
            else {}
        )
        return found | (
            {"parts": [[part.kind, part.text] for part in message.parts]} if message.parts else {}
        )
    parts = parts_of(value)
    if isinstance(parts, list):
        return [essence(item, thaw, with_effects=with_effects) for item in parts]
    if parts is None:
        return plain(value)
    is_call = parts.get("type") == "tool_call" if isinstance(parts.get("type"), str) else False
    is_file = parts.keys() - {"encoding"} == {"content", *_FILE_TIMES}
    skipped = ("id",) if is_call else _FILE_TIMES if is_file else ()
    return {
        text_of(key): essence(item, thaw, with_effects=with_effects)
        for key, item in parts.items()
        if key not in skipped
    }


def shorten(text: str, width: int) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1].rstrip("…") + "…"


def brief_call(call: chat.ToolCall, width: int = 60) -> str:
    arguments = call.args.values() if isinstance(call.args, dict) else [call.args]
    return shorten(f"{call.name}({', '.join(brief(argument, width) for argument in arguments)})", width)


def brief_content(message: chat.Message, width: int = 60) -> str:
    """Its text, or if it has none, the kinds of its other blocks, such as `[image]`."""
    kinds = "" if message.text else ", ".join(dict.fromkeys(part.kind for part in message.parts))
    return shorten(f"[{kinds}]", width) if kinds else brief(message.text, width)


def brief(value: Any, width: int = 60, thaw: Thaw = untouched) -> str:
    """One line of at most `width` characters, at a cost that does not grow with the value."""
    value = thaw(value) if type(value) is Packed else value
    if isinstance(value, str):
        return f'"{shorten(value, width - 2)}"'
    if value is None or value is NOTHING or type(value) in (int, float, bool):
        return shorten(repr(value), width)
    if isinstance(value, BaseMessage | dict) and (message := chat.read(value)):
        calls = ", ".join(brief_call(call, width) for call in message.calls[:4])
        return shorten(calls, width) or brief_content(message, width)
    if isinstance(value, enum.Enum):
        return shorten(f"{type(value).__name__}.{value.name}", width)
    if isinstance(value, bytes | bytearray):
        return f"{len(value):,} bytes"
    if hasattr(value, "shape") and hasattr(value, "dtype") and value.shape:
        return f"array{value.shape} of {value.dtype}"
    parts = parts_of(value)
    if parts is None:
        is_inert = isinstance(value, Inert) and not value.secret
        return shorten(f"{value.name}({text_of(value.data)})" if is_inert else text_of(value), width)
    shown: list[str] = []
    room = width
    for key, item in enumerate(parts) if isinstance(parts, list) else parts.items():
        if room < 10:
            shown.append("…")
            break
        name = "" if isinstance(parts, list) else f"{text_of(key)}: "
        shown.append(name + brief(item, max(room - len(name) - 2, 6), thaw))
        room -= len(shown[-1]) + 2
    brackets = _BRACKETS.get(type(value)) or (
        f"{type_label(value)}(",
        ")",
    )
    return shorten(brackets[0] + ", ".join(shown) + brackets[1], width)
