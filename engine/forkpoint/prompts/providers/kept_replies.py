"""Finds in a node's output the replies that it got from a provider's own client."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from forkpoint.prompts.providers.formats import FORMATS
from forkpoint.prompts.providers.wire import MISSHAPEN, present
from forkpoint.values.plain import parts_of, plain

_DEEPEST = 8
_MARKS = frozenset(("content", "tool_calls", "choices", "output", "call_id", "summary"))
"""A response, and each item of a model's turn, has one of these fields."""


def replies_in(value: Any) -> list[AIMessage]:
    """The replies that a node kept in this value, as the SDK's objects or as their JSON.

    Bare text does not count, nor a message made of it: the node may have written or changed that.
    A message has no id, so each reply's id tells its content, and is the same however it was kept.
    """
    found = [*_kept_in(value)]
    for reply in found:
        reply.response_metadata |= present(id=reply.id)
        said = json.dumps([reply.text, reply.tool_calls], sort_keys=True)
        reply.id = f"kept-{hashlib.sha256(said.encode()).hexdigest()[:24]}"
    return found


def _kept_in(value: Any, depth: int = _DEEPEST) -> Iterator[AIMessage]:
    parts = _own_parts(value)
    if not parts or not depth:
        return
    items = parts if isinstance(parts, list) else [value]
    chat: list[Any] = [plain(item) if _is_chat_item(item) else {} for item in items]
    for each in FORMATS:
        with contextlib.suppress(*MISSHAPEN):
            yield from [each.read_reply(item) for item in chat if each.is_response(item)] or each.read_kept(
                chat
            )
    others = [item for item, read in zip(items, chat, strict=True) if not read]
    for item in others if isinstance(parts, list) or not others else parts.values():
        yield from _kept_in(item, depth - 1)


def _own_parts(value: Any) -> Mapping[Any, Any] | list[Any] | None:
    """LangChain's messages hold a provider's items too, and are replies in their own right."""
    return None if isinstance(value, BaseMessage) else parts_of(value)


def _is_chat_item(value: Any) -> bool:
    parts = _own_parts(value)
    return isinstance(parts, Mapping) and ("role" in parts or "id" in parts) and not _MARKS.isdisjoint(parts)
