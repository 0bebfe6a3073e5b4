"""OpenAI's Responses, where one turn of the model is several items: reasoning, text and calls."""

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.prompts.providers import wire
from forkpoint.prompts.providers.chat_completions import message_with, role_of
from forkpoint.prompts.providers.wire import Json, present, without

PATH = "/responses"

_ITEM = "item"
"""The role of a message that stands for an item of another kind, which is its one block."""
_ENDS = ("response.completed", "response.incomplete", "response.failed")


def is_request(body: Json) -> bool:
    return isinstance(body.get("model"), str) or isinstance(body.get("prompt"), dict)


def is_response(data: Json) -> bool:
    return data.get("object") == "response" and "output" in data


def _read_content(content: str | list[Json]) -> Any:
    if isinstance(content, str):
        return content
    return [{**part, "type": "text"} if part["type"].endswith("put_text") else part for part in content]


def _write_content(message: BaseMessage) -> str | list[Json]:
    if isinstance(message.content, str):
        return message.content
    return [{**b, "type": "input_text"} if b["type"] == "text" else b for b in wire.blocks_of(message)]


def _is_models(item: Json) -> bool:
    kind = item.get("type") or ""
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def _read_turn(items: Sequence[Json], **about: Any) -> AIMessage:
    blocks: list[Json] = []
    for item in items:
        if "role" in item:
            said = _read_content(item["content"])
            blocks += [{"type": "text", "text": said}] if isinstance(said, str) else said
        elif item["type"] != "function_call":
            blocks.append(item)
    calls = [item for item in items if item.get("type") == "function_call"]
    read = wire.read_calls((call["call_id"], call["name"], call.get("arguments")) for call in calls)
    return AIMessage(wire.content_from(blocks), **read, **about)


def _read_item(item: Json) -> BaseMessage:
    if item.get("type") == "function_call_output":
        extras = without(item, "type", "call_id", "output")
        return ToolMessage(
            _read_content(item["output"]), tool_call_id=item["call_id"], additional_kwargs=extras
        )
    if "role" in item:
        extras = without(item, "role", "content")
        return message_with(item["role"], content=_read_content(item["content"]), additional_kwargs=extras)
    return message_with(_ITEM, content=[item])


def _read_input(body: Json) -> Iterator[tuple[list[BaseMessage], list[Json]]]:
    given = body.get("input") or []
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for is_turn, group in itertools.groupby(items, _is_models):
        together = [*group]
        if is_turn:
            yield [_read_turn(together)], together
        else:
            yield from (([_read_item(item)], [item]) for item in together)


def _function_calls(message: BaseMessage) -> list[Json]:
    return [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": text}
        for call_id, name, text in wire.calls_of(message)
    ]


def _write_items(messages: Sequence[BaseMessage]) -> Iterator[Json]:
    for message in messages:
        if isinstance(message, ToolMessage):
            result = {"call_id": message.tool_call_id, "output": _write_content(message)}
            yield {"type": "function_call_output", **result, **wire.extras_of(message)}
        elif isinstance(message, AIMessage):
            # OpenAI refuses reasoning without the very item that followed it, so a changed turn has none.
            blocks = wire.blocks_of(message)
            yield from (block for block in blocks if block["type"] not in ("text", "refusal", "reasoning"))
            if message.text:
                yield {"role": "assistant", "content": str(message.text)}
            yield from _function_calls(message)
        elif role_of(message) == _ITEM:
            yield from wire.blocks_of(message)
        else:
            yield {"role": role_of(message), "content": _write_content(message), **wire.extras_of(message)}


def _read_tool(item: Json) -> Tool:
    if item["type"] != "function":
        return Tool(item.get("name") or item["type"], extras=item)
    extras = without(item, "type", "name", "description", "parameters")
    return Tool(item["name"], item.get("description") or "", item.get("parameters") or {}, extras)


def _write_tool(tool: Tool) -> Json:
    if tool.schema is None and "type" in tool.extras:
        return {**tool.extras}
    described = present(description=tool.description, parameters=tool.schema)
    return {"type": "function", "name": tool.name, **described, **tool.extras}


def read_prompt(body: Json) -> Prompt:
    system = [SystemMessage(body["instructions"])] if body.get("instructions") else []
    text = body.get("text") or {}
    parameters = without(body, "model", "instructions", "input", "tools", "text", "stream")
    return Prompt(
        model=body.get("model", ""),
        messages=(*system, *(read[0] for read, _ in _read_input(body))),
        tools=tuple(map(_read_tool, body.get("tools") or ())),
        response_format=text.get("format"),
        parameters=parameters | present(text=without(text, "format")),
        provider="openai",
    )


def write_prompt(prompt: Prompt, sent: Json) -> Json:
    originals, messages, instructions = [*_read_input(sent)], [*prompt.messages], ""
    has_system_item = bool(originals) and isinstance(originals[0][0][0], SystemMessage)
    if (
        messages
        and isinstance(messages[0], SystemMessage)
        and (sent.get("instructions") or not has_system_item)
    ):
        instructions = str(messages.pop(0).text)
    items = wire.rewritten(messages, originals, _write_items)
    is_one_text = len(items) == 1 and items[0].get("role") == "user" and isinstance(items[0]["content"], str)
    tools = wire.rewritten(
        prompt.tools,
        [([_read_tool(item)], [item]) for item in sent.get("tools") or ()],
        lambda changed: map(_write_tool, changed),
    )
    text = {**prompt.parameters.get("text", {}), **present(format=prompt.response_format)}
    return without(prompt.parameters, "text") | present(
        model=prompt.model,
        instructions=instructions,
        input=items[0]["content"] if is_one_text and isinstance(sent.get("input"), str) else items,
        tools=tools,
        text=wire.ordered_like(sent.get("text"), text),
    )


def read_reply(response: Json) -> AIMessage:
    used = response.get("usage") or {}
    usage = wire.read_usage(
        used.get("input_tokens"),
        used.get("output_tokens"),
        cached=(used.get("input_tokens_details") or {}).get("cached_tokens"),
        reasoning=(used.get("output_tokens_details") or {}).get("reasoning_tokens"),
    )
    about = present(
        model_name=response.get("model"),
        status=response.get("status"),
        incomplete_details=response.get("incomplete_details"),
    )
    return _read_turn(
        response["output"], id=response.get("id"), usage_metadata=usage, response_metadata=about
    )


def read_kept(items: list[Json]) -> list[AIMessage]:
    groups = itertools.groupby(items, lambda item: _is_models(item) and {"id", "type"} <= item.keys())
    turns = [[*group] for is_turn, group in groups if is_turn]
    # Two messages in a row may be one reply or two.
    sure = [turn for turn in turns if sum("role" in item for item in turn) < 2]
    return [_read_turn(turn) for turn in sure if any(item.get("status") for item in turn)]


def _output(reply: AIMessage) -> Iterator[Json]:
    for is_said, blocks in itertools.groupby(
        wire.blocks_of(reply), lambda b: b["type"] in ("text", "refusal")
    ):
        if is_said:
            parts = [{"annotations": [], **b, "type": "output_text"} if "text" in b else b for b in blocks]
            message = {"type": "message", "role": "assistant", "status": "completed", "content": parts}
            yield {"id": wire.new_id("msg_"), **message}
        else:
            yield from blocks
    yield from ({"id": wire.new_id("fc_"), "status": "completed", **call} for call in _function_calls(reply))


def write_reply(reply: AIMessage, request: Json) -> Json:
    counts, cut_short = wire.Counts(reply), reply.response_metadata.get("incomplete_details")
    return {
        "id": wire.id_of(reply, "resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": wire.model_of(reply, request),
        "status": "incomplete" if cut_short else "completed",
        "incomplete_details": cut_short,
        "output": [*_output(reply)],
        "parallel_tool_calls": request.get("parallel_tool_calls", True),
        "tool_choice": request.get("tool_choice", "auto"),
        "tools": request.get("tools") or [],
        "usage": {
            "input_tokens": counts.given,
            "output_tokens": counts.made,
            "total_tokens": counts.given + counts.made,
            "input_tokens_details": {"cached_tokens": counts.cached},
            "output_tokens_details": {"reasoning_tokens": counts.reasoning},
        },
    }


def join(events: list[Json]) -> tuple[Json, bool]:
    response: Json = {}
    items: list[Json] = []
    unfinished = ""
    for event in events:
        response = event.get("response", response)
        if event.get("type") == "response.output_text.delta":
            unfinished += event["delta"]
        elif event.get("type") == "response.output_item.done":
            items.append(event["item"])
            unfinished = ""
    if unfinished:
        items.append({"role": "assistant", "content": unfinished})
    is_whole = any(event.get("type") in _ENDS for event in events)
    return response | {"output": response.get("output") or items}, is_whole


def _inside(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
    for n, part in enumerate(item["content"] if item["type"] == "message" else ()):
        field, at = "text" if "text" in part else "refusal", {"content_index": n, "logprobs": []}
        yield "content_part.added", {**at, "part": {**part, field: ""}}
        yield f"{part['type']}.delta", {**at, "delta": part[field]}
        yield f"{part['type']}.done", {**at, field: part[field]}
        yield "content_part.done", {**at, "part": part}


def split(response: Json, request: Json) -> list[Json | str]:
    begun: Json = {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    events: list[tuple[str, Json]] = [("created", begun), ("in_progress", begun)]
    for n, item in enumerate(response["output"]):
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        events.append(("output_item.added", {"output_index": n, "item": item | empty}))
        events += [(kind, {"output_index": n, "item_id": item["id"], **data}) for kind, data in _inside(item)]
        events.append(("output_item.done", {"output_index": n, "item": item}))
    events.append((response["status"], {"response": response}))
    return [
        {"type": f"response.{kind}", "sequence_number": n, **data} for n, (kind, data) in enumerate(events)
    ]
