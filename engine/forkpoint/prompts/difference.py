"""How two requests differ.

`between` is for a variant: a few words, and a diff to copy into the code. `item_by_item` is for a call and
the one before it, whose chats are matched message by message.
"""

import difflib
import hashlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage

from forkpoint.messages import chat
from forkpoint.prompts import changing, showing
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.values.diff import matched
from forkpoint.values.plain import brief, plain

_BLANK = Prompt("", ())

Kind = Literal["model", "system", "message", "tool", "response format", "parameter"]


class Difference(NamedTuple):
    """One part of a request, as text before and after."""

    part: str
    summary: str
    before: str
    after: str


class Item(NamedTuple):
    """One setting or message that differs."""

    part: Kind
    name: str
    """The tool's or parameter's name, or the message's role."""
    before: str | None
    after: str | None
    """As text. None on the side that lacks it."""
    position: int | None = None
    """A message's, in the later prompt."""


def _json(value: Any, indent: int | None = None) -> str:
    return showing.as_json(plain(value), indent)


def _tool(tool: Tool) -> str:
    definition = [_json(each, 2) for each in (tool.schema, tool.extras or None) if each is not None]
    return "\n".join(filter(None, (tool.description, *definition))) or tool.name


def _settings(prompt: Prompt) -> dict[Kind, dict[str, str]]:
    """All of a request but its messages, as texts by name."""
    return {
        "model": {"": prompt.model},
        "tool": {tool.name: _tool(tool) for tool in prompt.tools},
        "response format": {} if prompt.response_format is None else {"": _json(prompt.response_format, 2)},
        "parameter": {name: _json(value) for name, value in prompt.parameters.items()},
    }


def _changed_settings(before: Prompt, after: Prompt) -> dict[Kind, list[Item]]:
    old, new = _settings(before), _settings(after)
    return {
        kind: [
            Item(kind, name, old[kind].get(name), new[kind].get(name))
            for name in old[kind] | new[kind]
            if old[kind].get(name) != new[kind].get(name)
        ]
        for kind in old
    }


def _attachment(block: dict[str, Any]) -> str:
    """A block that is not text, by a digest of what it holds."""
    part = chat.part_of(block)
    return f"({part.kind} {digest(part.text or _json(block))[:8]})"


def _message(value: BaseMessage) -> str:
    message = chat.read(value) or chat.Message("", "")
    calls = [f"{call.name}({_json(call.args)})" for call in message.calls]
    blocks = [block for block in value.content if isinstance(block, dict) and chat.text_in(block) is None]
    parts = [_attachment(block) for block in blocks if block["type"] not in chat.CALL_BLOCKS]
    return "\n".join(filter(None, (f"[{message.role}]", message.text, *parts, *calls)))


def _chat(prompt: Prompt) -> str:
    return "\n".join(map(_message, changing.chat_of(prompt)))


def _order_of_tools(before: Prompt, after: Prompt) -> Difference:
    old, new = (dict.fromkeys(tool.name for tool in each.tools) for each in (before, after))
    orders = ("\n".join(name for name in own if name in old and name in new) for own in (old, new))
    return Difference("order of tools", "order of tools", *orders)


def _as_code(item: Item, before: Prompt, after: Prompt) -> Difference:
    """A setting as it would stand in the agent's code."""
    name = item.name
    if item.part == "model":
        return Difference(
            "model", f"model {after.model}", f"model={before.model!r}", f"model={after.model!r}"
        )
    if item.part == "parameter":
        old, new = (
            f"{name}={plain(each.parameters[name])!r}" if name in each.parameters else ""
            for each in (before, after)
        )
        return Difference(
            name, f"{name}={brief(after.parameters[name], 24)}" if new else f"no {name}", old, new
        )
    part = said = f"{item.part} {name}".strip()
    if item.part == "tool" and item.before is None:
        said = f"new {part}"
    elif item.part == "tool" and item.after is None:
        said = f"without {part}"
    return Difference(part, said, item.before or "", item.after or "")


def between(before: Prompt, after: Prompt) -> list[Difference]:
    changed = _changed_settings(before, after)
    others = [*changed["response format"], *changed["model"], *changed["parameter"]]
    every = [
        Difference("system prompt", "system prompt", *map(changing.system_text, (before, after))),
        Difference("messages", "messages", _chat(before), _chat(after)),
        *(_as_code(item, before, after) for item in changed["tool"]),
        _order_of_tools(before, after),
        *(_as_code(item, before, after) for item in others),
    ]
    return [each for each in every if each.before != each.after]


def _system(prompt: Prompt) -> str | None:
    return "\n".join(map(showing.text_of, prompt.messages[: showing.system_count(prompt)])) or None


def _said(prompt: Prompt) -> Sequence[tuple[str, str]]:
    return [
        (showing.role_of(message), showing.text_of(message))
        for message in prompt.messages[showing.system_count(prompt) :]
    ]


def _changed_messages(before: Prompt, after: Prompt) -> Iterator[Item]:
    """A message that gives way to one of its own role counts as changed."""
    old, new, first = _said(before), _said(after), showing.system_count(after)
    for differs, group in itertools.groupby(matched(old, new), lambda pair: None in pair):
        pairs = [*group] if differs else []
        gone = [old[pair.old] for pair in pairs if pair.old is not None]
        come = [pair.new for pair in pairs if pair.new is not None]
        changed = 0
        for (role, text), position in zip(gone, come, strict=False):
            if role != new[position][0]:
                break
            changed += 1
            yield Item("message", role, text, new[position][1], first + position)
        for role, text in gone[changed:]:
            yield Item("message", role, text, None)
        for position in come[changed:]:
            yield Item("message", new[position][0], None, new[position][1], first + position)


def item_by_item(before: Prompt, after: Prompt) -> Iterator[Item]:
    changed = _changed_settings(before, after)
    yield from changed["model"]
    if _system(before) != _system(after):
        yield Item("system", "", _system(before), _system(after))
    yield from (*changed["tool"], *changed["response format"], *changed["parameter"])
    yield from _changed_messages(before, after)


def summary(found: list[Difference]) -> str:
    """Such as `system prompt, temperature=0`. Empty if nothing differs."""
    return ", ".join(each.summary for each in found)


def as_diff(found: list[Difference]) -> str:
    """A unified diff, with a heading for each part."""
    lines: list[str] = []
    for each in found:
        before, after = (text.split("\n") if text else [] for text in (each.before, each.after))
        lines += difflib.unified_diff(before, after, each.part, each.part, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]


def size(prompt: Prompt) -> int:
    """In characters."""
    return sum(len(each.after) for each in between(_BLANK, prompt))


def fingerprint(prompt: Prompt) -> str:
    """Equal for requests that differ only in the ids of their messages and calls."""
    return digest(repr((sorted(between(_BLANK, prompt)), [tool.name for tool in prompt.tools])))
