"""Refuses a changed request that no provider would take, before anything is sent.

Only what the change brings in is judged: what the app itself sent may always be sent again.
Each refusal begins with the path of the part at fault, by which a form finds its field.
"""

import difflib
import inspect
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from forkpoint.errors import ForkpointError
from forkpoint.messages import chat
from forkpoint.prompts import changing, schemas
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.values import paths
from forkpoint.values.plain import brief
from forkpoint.values.secrets import is_secret, secrets_in

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")


class _Range(NamedTuple):
    least: float = -math.inf
    most: float = math.inf
    is_whole: bool = False

    def holds(self, value: Any) -> bool:
        return type(value) in ((int,) if self.is_whole else (int, float)) and self.least <= value <= self.most

    def __str__(self) -> str:
        kind = "a whole number" if self.is_whole else "a number"
        if self.most < math.inf:
            return f"{kind} from {self.least} to {self.most}"
        return f"{kind} of at least {self.least}" if self.least > -math.inf else kind


_RANGES = {
    "temperature": _Range(0, 2),
    "top_p": _Range(0, 1),
    "top_k": _Range(0, is_whole=True),
    "top_logprobs": _Range(0, 20, is_whole=True),
    "seed": _Range(is_whole=True),
    "timeout": _Range(0.001),
    **dict.fromkeys(("frequency_penalty", "presence_penalty"), _Range(-2, 2)),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), _Range(1, is_whole=True)),
}
_PROVIDERS_RANGES = {("anthropic", "temperature"): _Range(0, 1)}
_SWITCHES = ("parallel_tool_calls", "logprobs", "store")
_STOPS = ("stop", "stop_sequences")
_USUAL = (*_RANGES, *_SWITCHES, *_STOPS, "tool_choice", "reasoning_effort")
_ELSEWHERE = {
    **dict.fromkeys(("model", "messages", "tools", "system", "response_format"), "has a field of its own"),
    **dict.fromkeys(("stream", "stream_options"), "is not for a sample, which is asked for whole"),
    "n": "is not for a sample, which is one reply. Ask for more samples",
}
_CLIENTS = {
    "openai": (
        ("openai.resources.chat.completions", "Completions"),
        ("openai.resources.responses", "Responses"),
    ),
    "anthropic": (("anthropic.resources.messages", "Messages"), ("anthropic.resources.beta", "Messages")),
}
"""Where each provider's package has a `create` that names all its parameters."""


def check(original: Prompt, prompt: Prompt, *, first: int = 0) -> None:
    """`first` is the number that the user knows the first message after the system prompt by."""
    if fault := next(_faults(original, prompt, first), None):
        raise ForkpointError(fault)


def _faults(original: Prompt, prompt: Prompt, first: int) -> Iterator[str]:
    if original.model and not prompt.model:
        yield f"`model` is empty. Give the name of a model, such as {original.model}."
    yield from _of_chat(changing.chat_of(original), changing.chat_of(prompt), first)
    names = [tool.name for tool in prompt.tools]
    for number, tool in enumerate(prompt.tools):
        if tool not in original.tools:
            yield from _of_tool(tool, f"tools[{number}]", is_repeated=names.count(tool.name) > 1)
    if prompt.response_format not in (None, original.response_format):
        yield from _of_format(prompt.response_format)
    for name, value in prompt.parameters.items():
        is_same = name in original.parameters and repr(original.parameters[name]) == repr(value)
        if not is_same and (fault := _of_parameter(name, value, original)):
            yield f"`{paths.write(('parameters', name))}` {fault}."
    known = [*_of_choice(original)]
    yield from (fault for fault in _of_choice(prompt) if fault not in known)


def _of_chat(original: Sequence[BaseMessage], changed: Sequence[BaseMessage], first: int) -> Iterator[str]:
    old, new = chat.read_all(original), chat.read_all(changed)
    if old and not new:
        yield "`messages` is empty, and a model needs at least one message to answer."
    open_before = [call.id for _, call in chat.unanswered(old)]
    for position, call in chat.unanswered(new):
        if call.id not in open_before:
            yield (
                f"`messages[{first + position}]` has a call of {call.name} with no result, which providers "
                "refuse. Add a tool message after it, or delete the call."
            )
    stray_before = [old[position].call_id for position in chat.orphans(old)]
    for position in chat.orphans(new):
        if new[position].call_id not in stray_before:
            yield (
                f"`messages[{first + position}]` is a tool result that follows no call of its own, which "
                "providers refuse. Delete it, or move it after its call."
            )


def _of_tool(tool: Tool, at: str, *, is_repeated: bool) -> Iterator[str]:
    if not isinstance(tool.name, str) or not _TOOL_NAME.fullmatch(tool.name):
        yield f"`{at}.name` is {brief(tool.name)}. A tool's name is made of letters, digits, _ and -."
    if is_repeated:
        yield f"`{at}.name` is {tool.name}, and so is another tool's. Give each its own name."
    if not isinstance(tool.description, str):
        yield f"`{at}.description` must be text, not {brief(tool.description)}."
    if tool.schema is None:
        return
    if fault := schemas.fault(tool.schema, is_strict=tool.extras.get("strict") is True):
        yield f"`{at}.schema`, of {tool.name}, is not a valid JSON schema: {fault}."
    elif tool.schema and tool.schema.get("type") != "object":
        yield f'`{at}.schema`, of {tool.name}, needs "type": "object", since arguments have names.'


def _of_format(given: Any) -> Iterator[str]:
    if not isinstance(given, Mapping):
        yield f'`response_format` must be an object such as {{"type": "json_object"}}, not {brief(given)}.'
    elif given.get("type") not in ("text", "json_object"):
        holder = given.get("json_schema", given)
        holder = holder if isinstance(holder, Mapping) else {}
        if given.get("type") == "json_schema" and "schema" not in holder:
            yield '`response_format` is of the type json_schema, but has no "schema".'
        elif fault := schemas.fault(holder.get("schema", given), is_strict=holder.get("strict") is True):
            yield f"`response_format` has no valid JSON schema: {fault}."


def _taken_by(provider: str) -> set[str]:
    """The parameters of the provider's own package. Empty if the app has not loaded one."""
    holders = (getattr(sys.modules.get(module), name, None) for module, name in _CLIENTS.get(provider, ()))
    return {name for holder in holders if holder for name in inspect.signature(holder.create).parameters}


def _of_name(name: str, original: Prompt) -> str | None:
    if name in _ELSEWHERE:
        return _ELSEWHERE[name]
    taken = _taken_by(original.provider)
    known = {*_USUAL, *taken, *original.parameters}
    if name in known:
        return None
    if meant := difflib.get_close_matches(name, sorted(known), 1, 0.85):
        return f"is not a known parameter. The nearest is {meant[0]}"
    return f"is not one that {original.provider} takes. A server's own go in extra_body" if taken else None


def _of_parameter(name: str, value: Any, original: Prompt) -> str | None:
    if is_secret(name, value) or secrets_in({name: value}):
        return "holds a key. Variants are stored and keys never are, so give it to the app's own client"
    if fault := _of_name(name, original):
        return fault
    allowed = _PROVIDERS_RANGES.get((original.provider, name)) or _RANGES.get(name)
    if allowed and not allowed.holds(value):
        return f"must be {allowed}, not {brief(value)}"
    if name in _SWITCHES and not isinstance(value, bool):
        return f"must be true or false, not {brief(value)}"
    texts = value if isinstance(value, list | tuple) else [value]
    if name in _STOPS and not all(isinstance(text, str) for text in texts):
        return f"must be a text or a list of texts, not {brief(value)}"
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return f"must be JSON data, not {brief(value)}"
    return None


def _of_choice(prompt: Prompt) -> Iterator[str]:
    for name in () if prompt.tools else ("tool_choice", "parallel_tool_calls"):
        if prompt.parameters.get(name) is not None:
            yield f"`parameters.{name}` is set, but there are no tools. Leave it out too."
    chosen = changing.chosen_tool(prompt.parameters.get("tool_choice"))
    if chosen is not None and chosen not in [tool.name for tool in prompt.tools]:
        yield f"`parameters.tool_choice` asks for {brief(chosen)}, which is not among the tools."
