"""A prompt's messages and tools as text for a reader, and where its tokens go."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from forkpoint.messages import chat
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.values import images
from forkpoint.values.plain import plain

_BYTES_IN_A_TOKEN = 4
_TOKENS_ROUND_A_MESSAGE = 4
_TOKENS_IN_AN_IMAGE = 800


class Piece(NamedTuple):
    """One block of a message's content."""

    text: str
    label: str = ""
    """Empty for plain text. Otherwise the block's type, or what a text block holds besides its text."""
    image: images.Image | None = None


class Shares(NamedTuple):
    """Estimated tokens, for each part of a prompt."""

    messages: tuple[int, ...]
    tools: tuple[int, ...]
    response_format: int
    is_scaled: bool
    """They add up to the total that the provider reported."""

    @property
    def total(self) -> int:
        return sum(self.messages) + sum(self.tools) + self.response_format


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=plain)


def role_of(message: BaseMessage) -> str:
    role = str(getattr(message, "role", message.type))
    return chat.ROLES.get(role, role)


def calls_of(message: BaseMessage) -> tuple[chat.ToolCall, ...]:
    return chat.calls_in(vars(message))


def arguments_of(call: chat.ToolCall) -> str:
    return call.args if isinstance(call.args, str) else as_json(call.args)


def pieces_of(message: BaseMessage) -> Iterator[Piece]:
    """Its content, less the blocks that repeat its tool calls."""
    content = message.content
    for block in content if isinstance(content, list) else filter(None, [content]):
        if isinstance(block, str):
            yield Piece(block)
        elif block.get("type") in chat.TEXT_BLOCKS:
            rest = {key: value for key, value in block.items() if key not in ("type", "text")}
            yield Piece(str(block.get("text", "")), as_json(rest) if rest else "")
        elif block.get("type") not in chat.CALL_BLOCKS:
            held = images.in_block(block)
            image = images.read(held) if held else None
            yield Piece(as_json(block, 2), "image" if held else str(block.get("type", "block")), image)


def text_of(message: BaseMessage) -> str:
    """All that the model reads of it. Ids are left out, since they say nothing to a person."""
    said = [piece.text for piece in pieces_of(message)]
    return "\n".join([*said, *(f"{call.name}({arguments_of(call)})" for call in calls_of(message))])


def definition_of(tool: Tool) -> dict[str, Any]:
    """All but its name and description."""
    return {**({} if tool.schema is None else {"parameters": tool.schema}), **tool.extras}


def system_count(prompt: Prompt) -> int:
    """How many system messages it begins with."""
    return len([*itertools.takewhile(lambda message: role_of(message) == "system", prompt.messages)])


def reported_tokens(reply: BaseMessage | None) -> int | None:
    """The size of the prompt, by the provider's count. A model that does not count may report 0."""
    used = getattr(reply, "usage_metadata", None) or {}
    return used.get("input_tokens") or None


def _estimate(text: str) -> float:
    return len(text.encode(errors="replace")) / _BYTES_IN_A_TOKEN


def _message_estimate(message: BaseMessage) -> float:
    # An image costs by its size on screen, which the length of its data does not tell.
    said = (_TOKENS_IN_AN_IMAGE if p.label == "image" else _estimate(p.text) for p in pieces_of(message))
    called = (_estimate(call.name + arguments_of(call)) for call in calls_of(message))
    return _TOKENS_ROUND_A_MESSAGE + sum(said) + sum(called)


def shares(prompt: Prompt, reported: int | None = None) -> Shares:
    """From the length of each part, since a tokenizer would have to be downloaded."""
    sizes = [
        *map(_message_estimate, prompt.messages),
        *(_estimate(tool.name + tool.description + as_json(definition_of(tool))) for tool in prompt.tools),
        0 if prompt.response_format is None else _estimate(as_json(prompt.response_format)),
    ]
    scale = reported / sum(sizes) if reported and any(sizes) else None
    # Rounding the running total, and not each part, keeps the sum exact.
    ends = [round(end * (scale or 1)) for end in itertools.accumulate(sizes, initial=0.0)]
    whole, count = [end - start for start, end in itertools.pairwise(ends)], len(prompt.messages)
    return Shares(tuple(whole[:count]), tuple(whole[count:-1]), whole[-1], is_scaled=scale is not None)
