"""How two requests differ: in a few words, and as a diff to copy into the code."""

import difflib
import hashlib
import json
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from forkpoint.messages import chat
from forkpoint.prompts import changing
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.values.plain import brief, plain

_BLANK = Prompt("", ())


class Difference(NamedTuple):
    """One part of a request, as text before and after."""

    part: str
    summary: str
    before: str
    after: str


def _json(value: Any) -> str:
    return "" if value is None else json.dumps(plain(value), indent=2, ensure_ascii=False)


def _message(value: BaseMessage) -> str:
    message = chat.read(value) or chat.Message("", "")
    calls = [f"{call.name}({json.dumps(plain(call.args), ensure_ascii=False)})" for call in message.calls]
    parts = [f"({part.kind} {digest(part.text)[:8]})" for part in message.parts]
    return "\n".join(filter(None, (f"[{message.role}]", message.text, *parts, *calls)))


def _chat(prompt: Prompt) -> str:
    return "\n".join(map(_message, changing.chat_of(prompt)))


def _tool(tool: Tool | None) -> str:
    if tool is None:
        return ""
    parts = tool.description, _json(tool.schema), _json(tool.extras or None)
    return "\n".join(filter(None, parts)) or tool.name


def _tools(before: Prompt, after: Prompt) -> list[Difference]:
    old, new = ({tool.name: tool for tool in each.tools} for each in (before, after))
    found = []
    for name in old | new:
        verb = "without " if name not in new else "new " if name not in old else ""
        found.append(
            Difference(f"tool {name}", f"{verb}tool {name}", _tool(old.get(name)), _tool(new.get(name)))
        )
    orders = ("\n".join(name for name in own if name in old and name in new) for own in (old, new))
    return [*found, Difference("order of tools", "order of tools", *orders)]


def _parameters(before: Prompt, after: Prompt) -> list[Difference]:
    def line(prompt: Prompt, name: str) -> str:
        return f"{name}={plain(prompt.parameters[name])!r}" if name in prompt.parameters else ""

    def summary(name: str) -> str:
        return f"{name}={brief(after.parameters[name], 24)}" if name in after.parameters else f"no {name}"

    names = {**before.parameters, **after.parameters}
    return [Difference(name, summary(name), line(before, name), line(after, name)) for name in names]


def between(before: Prompt, after: Prompt) -> list[Difference]:
    formats = _json(before.response_format), _json(after.response_format)
    every = [
        Difference("system prompt", "system prompt", *map(changing.system_text, (before, after))),
        Difference("messages", "messages", _chat(before), _chat(after)),
        *_tools(before, after),
        Difference("response format", "response format", *formats),
        Difference("model", f"model {after.model}", f"model={before.model!r}", f"model={after.model!r}"),
        *_parameters(before, after),
    ]
    return [each for each in every if each.before != each.after]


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
