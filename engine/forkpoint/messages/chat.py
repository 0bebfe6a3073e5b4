"""Reads a message of any form (object, plain dict, role and text) into one shape."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

ROLES = {
    **dict.fromkeys(("human", "user", "HumanMessageChunk"), "human"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "ai"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk", "FunctionMessageChunk"), "tool"),
    **dict.fromkeys(("system", "developer", "SystemMessageChunk"), "system"),
}
TEXT_BLOCKS = ("text", "input_text", "output_text")
CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "tool_call_chunk")


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: Any
    id: str | None = None
    """None for a legacy `function_call`, or for a new call that is to get one."""


@dataclass(frozen=True)
class Part:
    """A block of content that is not text."""

    kind: str
    """`reasoning`, `image`, or the block's own type."""
    text: str
    """The reasoning; for an image, its address or its data as a `data:` address."""


@dataclass(frozen=True)
class Message:
    role: str
    text: str
    id: str | None = None
    name: str | None = None
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    """For a tool result, the call it answers."""
    parts: tuple[Part, ...] = ()
    failed: bool = False


def fields_of(value: Any) -> Mapping[str, Any] | None:
    """A message's fields, or None if the value is no message."""
    if isinstance(value, BaseMessage):
        return vars(value)
    if isinstance(value, dict):
        role = value.get("role") or value.get("type")
        known = isinstance(role, str) and role in ROLES and ("content" in value or "tool_calls" in value)
        return value if known else None
    if type(value) in (list, tuple) and len(value) == 2 and isinstance(value[0], str) and value[0] in ROLES:
        return {"role": value[0], "content": value[1]}
    return None


def is_chat(value: Any, thaw: Callable[[Any], Any]) -> bool:
    """Whether a stored value is a list of messages. Only its last item is decoded to tell."""
    return type(value) is list and bool(value) and fields_of(thaw(value[-1])) is not None


def _arguments(stored: Any) -> Any:
    try:
        return json.loads(stored) if isinstance(stored, str) else stored
    except (ValueError, RecursionError):
        return stored


def _dicts(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if value and isinstance(value, list) else []


def _dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def calls_in(fields: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    calls = []
    for call in _dicts(fields.get("tool_calls")) + _dicts(fields.get("invalid_tool_calls")):
        inner = _dict(call.get("function")) or call
        arguments = _arguments(inner.get("args", inner.get("arguments")))
        calls.append(ToolCall(str(inner.get("name")), arguments, call.get("id")))
    if not calls:
        uses = [block for block in _dicts(fields.get("content")) if block.get("type") == "tool_use"]
        calls = [ToolCall(str(block.get("name")), block.get("input"), block.get("id")) for block in uses]
    legacy = _dict(_dict(fields.get("additional_kwargs")).get("function_call") or fields.get("function_call"))
    if legacy and not calls:
        calls = [ToolCall(str(legacy.get("name")), _arguments(legacy.get("arguments")))]
    return tuple(calls)


def part_of(block: dict[str, Any]) -> Part:
    kind = str(block.get("type"))
    if kind in ("reasoning", "thinking"):
        summary = "\n".join(str(item.get("text", "")) for item in _dicts(block.get("summary")))
        return Part("reasoning", str(block.get("reasoning") or block.get("thinking") or summary))
    if "image" in kind:
        inner = _dict(block.get("source")) or _dict(block.get("image_url")) or block
        data = inner.get("base64") or inner.get("data")
        inline = data and f"data:{inner.get('mime_type') or inner.get('media_type')};base64,{data}"
        return Part("image", str(inline or inner.get("url") or block.get("image_url") or ""))
    return Part(kind, "")


def text_in(block: Any) -> str | None:
    """What a block of content adds to the message's text, if it is text."""
    if not isinstance(block, dict):
        return str(block)
    if "type" not in block:
        return json.dumps(block, default=str, ensure_ascii=False, skipkeys=True)
    return str(block.get("text", "")) if block["type"] in TEXT_BLOCKS else None


def _text_and_parts(content: Any) -> tuple[str, tuple[Part, ...]]:
    blocks: list[Any] = content if isinstance(content, list) else [content or ""]
    texts = [text for block in blocks if (text := text_in(block)) is not None]
    parts = [part_of(b) for b in blocks if text_in(b) is None and b["type"] not in CALL_BLOCKS]
    return "\n".join(texts), tuple(parts)


def read(value: Any) -> Message | None:
    fields = fields_of(value)
    if fields is None:
        return None
    role, content = str(fields.get("role") or fields.get("type")), fields.get("content")
    text, parts = (content, ()) if type(content) is str else _text_and_parts(content)
    return Message(
        ROLES.get(role, role),
        text,
        fields.get("id"),
        fields.get("name"),
        calls_in(fields),
        fields.get("tool_call_id"),
        parts,
        fields.get("status") == "error",
    )


def read_all(values: Iterable[Any]) -> list[Message]:
    """A value that is no message becomes an empty one, so that positions stay as they are."""
    return [read(value) or Message("", "") for value in values]


def last_said(messages: Sequence[Message]) -> int:
    """The position of the last message that is no result. Its calls may yet be answered."""
    return max((position for position, message in enumerate(messages) if message.role != "tool"), default=0)


def unanswered(messages: Sequence[Message]) -> list[tuple[int, ToolCall]]:
    """Each call that no result follows, with its message's position."""
    found = []
    for position, message in enumerate(messages):
        results = []
        for later in range(position + 1, len(messages)) if message.calls else ():
            if messages[later].role != "tool":
                break
            results.append(messages[later].call_id)
        found += [(position, call) for call in message.calls if call.id not in results]
    return found


def orphans(messages: Sequence[Message]) -> list[int]:
    """The positions of results that follow no call of theirs. With no call at all, it may be mere data."""
    if not any(message.calls or message.call_id for message in messages):
        return []
    found: list[int] = []
    calls: list[str | None] = []
    for position, message in enumerate(messages):
        if message.role != "tool":
            calls = [call.id for call in message.calls]
        elif message.call_id not in calls:
            found.append(position)
    return found
