"""A prompt as a recorded call holds it: without keys, and with its messages stored once."""

import dataclasses
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage, HumanMessage

from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.prompts.providers import anthropic_messages, chat_completions
from forkpoint.prompts.providers.wire import present, without
from forkpoint.values.secrets import masked_request

if TYPE_CHECKING:
    from forkpoint.history.usage import Call

_READ_BY_THE_MODEL = ("messages", "input", "system", "instructions", "response_format")
"""Only known keys are masked in these, since the text that a model read must be shown exactly."""


def storable(prompt: Prompt) -> Prompt:
    """With a mask for each key among its settings."""
    tools = tuple(dataclasses.replace(tool, extras=masked_request(tool.extras)) for tool in prompt.tools)
    body = prompt.body and {**prompt.body, **masked_request(without(prompt.body, *_READ_BY_THE_MODEL))}
    return dataclasses.replace(prompt, tools=tools, parameters=masked_request(prompt.parameters), body=body)


def call_fields(prompt: Prompt) -> dict[str, Any]:
    """The fields of a `Call` from which `prompt_of` gives this prompt."""
    safe = storable(prompt)
    tools = [*map(chat_completions.write_tool, safe.tools)]
    return {
        "name": safe.model,
        "provider": safe.provider,
        "input": [*safe.messages],
        "parameters": {**safe.parameters, **present(tools=tools, response_format=safe.response_format)},
        "prompt": {"body": safe.body, "streamed": safe.streamed},
    }


def prompt_of(call: "Call") -> Prompt | None:
    """None if only a message tells of the call."""
    if call.kind != "model" or call.input is None:
        return None
    given, stored = call.input if isinstance(call.input, list) else [call.input], call.parameters or {}
    parameters = without(stored, "tools", "response_format")
    if call.prompt is None:
        # Older records hold LangChain's invocation parameters, whose `stream` says nothing of the request.
        invoked = without(parameters, "model", "model_name", "_type", "stream")
        parameters = {name: value for name, value in invoked.items() if value is not None}
    return Prompt(
        model=call.name,
        messages=tuple(each if isinstance(each, BaseMessage) else HumanMessage(str(each)) for each in given),
        tools=tuple(map(_tool_in, stored.get("tools") or ())),
        response_format=stored.get("response_format"),
        parameters=parameters,
        provider=call.provider,
        **call.prompt or {},
    )


def _tool_in(stored: Any) -> Tool:
    if not isinstance(stored, dict):
        return Tool(str(stored))
    read = anthropic_messages.read_tool if "input_schema" in stored else chat_completions.read_tool
    return read(stored)
