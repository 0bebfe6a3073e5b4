"""Turns a model request into boxes to type in, and what was typed back into a request or a reply."""

import json
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING, Field
from forkpoint.history.point import Point
from forkpoint.messages import chat, revising
from forkpoint.prompts import changing
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.service import alterations, boxes
from forkpoint.service.requests.boxes import Box, Boxes, Typed, TypedParts
from forkpoint.service.requests.editing import RevisedMessage
from forkpoint.service.requests.playground import ToolBoxes, TypedPrompt, TypedTool
from forkpoint.values.plain import brief

_NO_ARGUMENTS = {"type": "object", "properties": {}}


def tool_boxes(tool: Tool) -> ToolBoxes:
    schema = None if tool.schema is None else boxes.json_box("schema", tool.schema)
    return ToolBoxes(tool.name, boxes.text_box("description", tool.description), schema)


def format_box(prompt: Prompt) -> Box:
    given = NOTHING if prompt.response_format is None else prompt.response_format
    return boxes.json_box("response_format", given, "None: the model replies freely")


def parameter_boxes(prompt: Prompt) -> Boxes:
    """One for each parameter that is set, and for those that are most often tried."""
    usual = [Field("temperature", "number", "float"), Field("top_p", "number", "float")]
    if not any(name.startswith("max_") and "tokens" in name for name in prompt.parameters):
        usual.append(Field("max_tokens", "integer", "int"))
    return boxes.boxes_of("parameters", dict(prompt.parameters), usual)


def _tool(typed: TypedTool, prompt: Prompt, at: str) -> Tool:
    tool = Tool("", schema=_NO_ARGUMENTS) if typed.position is None else prompt.tools[typed.position]
    if typed.name is not None:
        tool = replace(tool, name=typed.name.strip())
    if typed.description is not None:
        tool = replace(tool, description=boxes.with_line_ends_of(tool.description, typed.description))
    if typed.schema is not None:
        schema = boxes.read(Typed(f"{at}.schema", "json", typed.schema))
        if schema is NOTHING or schema is None:
            raise ForkpointError(
                f"`{at}.schema` is empty. With no arguments it is {json.dumps(_NO_ARGUMENTS)}."
            )
        tool = replace(tool, schema=schema)
    return tool


def _parameters(typed: TypedParts, prompt: Prompt) -> dict[str, Any]:
    """One whose box was emptied is left out."""
    old = dict(prompt.parameters)
    given = boxes.read_parts(typed, old)
    if given is NOTHING:
        return {}
    if not isinstance(given, dict):
        raise ForkpointError(f"`parameters` must be a JSON object, not {brief(given)}.")
    return {
        name: value for name, value in given.items() if value not in (None, "") or old.get(name, 0) == value
    }


def read(typed: TypedPrompt, start: Prompt, point: Point) -> Prompt:
    prompt = start
    if typed.chat:
        messages = alterations.typed_messages(typed.chat, changing.chat_of(start), point)
        prompt = changing.with_chat(prompt, messages)
    if typed.system is not None:
        prompt = changing.with_system(
            prompt, boxes.with_line_ends_of(changing.system_text(start), typed.system)
        )
    if typed.tools is not None:
        tools = (_tool(each, start, f"tools[{number}]") for number, each in enumerate(typed.tools))
        prompt = replace(prompt, tools=tuple(tools))
    if typed.response_format:
        given = boxes.read(typed.response_format)
        prompt = replace(prompt, response_format=None if given is NOTHING else given)
    model = prompt.model if typed.model is None else typed.model.strip()
    return replace(prompt, model=model, parameters=_parameters(typed.parameters, start))


def read_reply(typed: RevisedMessage, original: AIMessage | None) -> AIMessage:
    """A new message, with none of the original's ids, usage or reasoning."""
    said = chat.read(alterations.revised(typed, original or AIMessage(""), ("reply",)))
    if said is None or not (said.text.strip() or said.calls):
        raise ForkpointError("`reply` is empty. Type its text, or add a call.")
    for number, call in enumerate(said.calls):
        if not isinstance(call.args, dict):
            raise ForkpointError(
                f"`reply.tool_calls[{number}].args` must be a JSON object, not {brief(call.args)}."
            )
    reply: AIMessage = revising.compose("ai", said.text, [replace(call, id=None) for call in said.calls])
    return reply
