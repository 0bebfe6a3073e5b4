"""Changes parts of a request. A part that is not given stays exactly as it was."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat, revising
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.values.codec import Codec
from forkpoint.values.plain import brief

_SCHEMA_KEYS = ("parameters", "input_schema", "schema")


def system_of(prompt: Prompt) -> BaseMessage | None:
    """The first message, if it is a system message. Any other counts as part of the chat."""
    first = chat.read(prompt.messages[0]) if prompt.messages else None
    return prompt.messages[0] if first and first.role == "system" else None


def system_text(prompt: Prompt) -> str:
    message = chat.read(system_of(prompt))
    return message.text if message else ""


def chat_of(prompt: Prompt) -> Sequence[BaseMessage]:
    return prompt.messages[1:] if system_of(prompt) else prompt.messages


def kind_of_choice(prompt: Prompt) -> Any:
    """Its `tool_choice`, or the `type` of one that is an object: `auto`, `any`, `function` and so on."""
    choice = prompt.parameters.get("tool_choice")
    return choice.get("type") if isinstance(choice, dict) else choice


def chosen_tool(choice: Any) -> Any:
    """The name of the tool that a `tool_choice` insists on, if any."""
    if isinstance(choice, Mapping):
        inner = choice.get("function", choice)
        return inner.get("name") if isinstance(inner, Mapping) else inner
    return None if choice in (None, True, False, "auto", "any", "none", "required") else choice


def with_system(prompt: Prompt, text: str) -> Prompt:
    """An empty text takes the system prompt away. Blocks of it that the text leaves alone stay blocks."""
    if not isinstance(text, str):
        raise ForkpointError(f"`system` must be text, not {brief(text)}.")
    if text == system_text(prompt):
        return prompt
    old = system_of(prompt)
    new = [revising.revise(old, text=text) if old else SystemMessage(text)] if text.strip() else []
    return replace(prompt, messages=(*new, *chat_of(prompt)))


def _settled(prompt: Prompt, given: Any) -> list[BaseMessage]:
    """As objects, in which every copy of a call agrees. A new tool result answers the first open call."""
    if isinstance(given, str | Mapping | BaseMessage) or not isinstance(given, Iterable):
        raise ForkpointError(f"`messages` must be a list of messages, not {brief(given)}.")
    items, own = [*given], {*map(repr, prompt.messages)}
    olds = [item if isinstance(item, BaseMessage) and repr(item) in own else None for item in items]
    return revising.settle(items, olds, (), ("messages",), Codec(), as_objects=True)


def with_chat(prompt: Prompt, given: Any) -> Prompt:
    """Other messages after the same system prompt."""
    return replace(prompt, messages=(*filter(None, [system_of(prompt)]), *_settled(prompt, given)))


def with_messages(prompt: Prompt, given: Any) -> Prompt:
    """The system prompt stays, unless the messages begin with one."""
    whole = replace(prompt, messages=tuple(_settled(prompt, given)))
    return whole if system_of(whole) else with_chat(prompt, whole.messages)


def _tool(given: Any, known: Sequence[Tool]) -> Tool:
    if isinstance(given, Tool):
        return given
    if isinstance(given, str):
        if found := next((tool for tool in known if tool.name == given), None):
            return found
        names = ", ".join(tool.name for tool in known) or "none"
        raise ForkpointError(f"`tools` names {brief(given)}, which this request lacks. Its tools: {names}.")
    try:
        fields = dict(given if isinstance(given, Mapping) else convert_to_openai_tool(given))
    except (ValueError, TypeError) as error:
        raise ForkpointError(f"`tools` holds {brief(given)}, which is not a tool: {error}") from None
    if isinstance(fields.get("function"), Mapping):
        fields = dict(fields["function"])
    if fields.get("type", "function") not in ("function", "custom"):
        return Tool(str(fields.get("name") or fields["type"]), extras=fields)
    schema = next(
        (fields[key] for key in _SCHEMA_KEYS if key in fields), {"type": "object", "properties": {}}
    )
    read = ("type", "name", "description", *_SCHEMA_KEYS)
    extras = {key: value for key, value in fields.items() if key not in read}
    return Tool(fields.get("name", ""), fields.get("description") or "", schema, extras)


def with_tools(prompt: Prompt, given: Any) -> Prompt:
    """Each is a `Tool`, the name of one that the request has, or anything that `bind_tools` takes."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise ForkpointError(f"`tools` must be a list of tools or of their names, not {brief(given)}.")
    return replace(prompt, tools=tuple(_tool(each, prompt.tools) for each in given))


def with_response_format(prompt: Prompt, given: Any) -> Prompt:
    """JSON, a class such as a Pydantic model, or None for free text."""
    if isinstance(given, type):
        tool = _tool(given, ())
        given = {"type": "json_schema", "json_schema": {"name": tool.name, "schema": tool.schema}}
    return replace(prompt, response_format=given)


def with_parameters(prompt: Prompt, given: Mapping[str, Any]) -> Prompt:
    """One that is given as None is not sent."""
    merged = {**prompt.parameters, **given}
    kept = {name: value for name, value in merged.items() if value is not None or name not in given}
    return replace(prompt, parameters=kept)


def changed(
    prompt: Prompt,
    /,
    *,
    system: str | None = None,
    messages: Any = None,
    tools: Any = None,
    model: str | None = None,
    response_format: Any = NOTHING,
    **parameters: Any,
) -> Prompt:
    new = prompt if messages is None else with_messages(prompt, messages)
    if system is not None:
        new = with_system(new, system)
    if tools is not None:
        new = with_tools(new, tools)
    if model is not None:
        new = replace(new, model=model.strip())
    if response_format is not NOTHING:
        new = with_response_format(new, response_format)
    return with_parameters(new, parameters)
