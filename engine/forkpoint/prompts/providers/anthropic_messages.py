"""Anthropic's Messages, where tool calls and their results are blocks of a message."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.json import parse_partial_json

from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.prompts.providers import wire
from forkpoint.prompts.providers.wire import Json, present, without

PATH = "/v1/messages"

_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
"""The field of a block that each kind of delta adds to."""


def is_request(body: Json) -> bool:
    return isinstance(body.get("messages"), list) and "model" in body


def is_response(data: Json) -> bool:
    return data.get("type") == "message" and "stop_reason" in data and "usage" in data


def _read_assistant(content: str | list[Json], **about: Any) -> AIMessage:
    if isinstance(content, str):
        return AIMessage(content, **about)
    calls = [
        {"id": b["id"], "name": b["name"], "args": b["input"]} for b in content if b["type"] == "tool_use"
    ]
    said = [block for block in content if block["type"] != "tool_use"]
    return AIMessage(wire.content_from(said), tool_calls=calls, **about)


def _read_result(block: Json) -> ToolMessage:
    return ToolMessage(
        block.get("content") or "",
        tool_call_id=block["tool_use_id"],
        status="error" if block.get("is_error") else "success",
        additional_kwargs=without(block, "type", "content", "tool_use_id"),
    )


def _read_messages(item: Json) -> list[BaseMessage]:
    content = item["content"]
    if item["role"] == "assistant":
        return [_read_assistant(content)]
    if item["role"] == "system":
        return [SystemMessage(content)]
    if isinstance(content, str) or not content:
        return [HumanMessage(content)]
    read: list[BaseMessage] = []
    for are_results, group in itertools.groupby(content, lambda block: block["type"] == "tool_result"):
        blocks = [*group]
        read += map(_read_result, blocks) if are_results else [HumanMessage([*blocks])]
    return read


def _assistant_blocks(message: AIMessage) -> list[Json]:
    uses = [
        {
            "type": "tool_use",
            "id": call["id"] or wire.new_id("toolu_"),
            "name": call["name"],
            "input": call["args"],
        }
        for call in message.tool_calls
    ]
    return [*wire.blocks_of(message), *uses]


def _write_result(message: ToolMessage) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": message.tool_call_id}
    block |= present(content=message.content) | wire.extras_of(message)
    if message.status == "error" or "is_error" in block:
        block["is_error"] = message.status == "error"
    return block


def _write_messages(messages: Sequence[BaseMessage]) -> list[Json]:
    items: list[Json] = []
    for before, message in zip([None, *messages], messages, strict=False):
        if isinstance(before, ToolMessage) and isinstance(message, ToolMessage):
            items[-1]["content"].append(_write_result(message))
        elif isinstance(before, ToolMessage) and isinstance(message, HumanMessage):
            items[-1]["content"] += wire.blocks_of(message)
        elif isinstance(message, ToolMessage):
            items.append({"role": "user", "content": [_write_result(message)]})
        elif isinstance(message, AIMessage):
            items.append({"role": "assistant", "content": wire.content_from(_assistant_blocks(message))})
        else:
            role = "system" if isinstance(message, SystemMessage) else "user"
            items.append({"role": role, "content": message.content})
    return items


def read_tool(item: Json) -> Tool:
    if "input_schema" not in item:
        return Tool(item.get("name") or item["type"], extras=item)
    extras = without(item, "name", "description", "input_schema")
    return Tool(item["name"], item.get("description") or "", item["input_schema"], extras)


def _write_tool(tool: Tool) -> Json:
    if tool.schema is None and "type" in tool.extras:
        return {**tool.extras}
    schema = tool.schema or {"type": "object"}
    return {"name": tool.name, **present(description=tool.description), "input_schema": schema, **tool.extras}


def read_prompt(body: Json) -> Prompt:
    system = [SystemMessage(body["system"])] if body.get("system") else []
    output = body.get("output_config") or {}
    parameters = without(
        body, "model", "system", "messages", "tools", "output_config", "output_format", "stream"
    )
    return Prompt(
        model=body["model"],
        messages=(*system, *(message for item in body["messages"] for message in _read_messages(item))),
        tools=tuple(map(read_tool, body.get("tools") or ())),
        response_format=output.get("format") or body.get("output_format"),
        parameters=parameters | present(output_config=without(output, "format")),
        provider="anthropic",
    )


def write_prompt(prompt: Prompt, sent: Json) -> Json:
    leading = [*itertools.takewhile(lambda message: isinstance(message, SystemMessage), prompt.messages)]
    system = (
        leading[0].content if len(leading) == 1 else [b for each in leading for b in wire.blocks_of(each)]
    )
    messages = wire.rewritten(
        prompt.messages[len(leading) :],
        [(_read_messages(item), [item]) for item in sent["messages"]],
        _write_messages,
    )
    tools = wire.rewritten(
        prompt.tools,
        [([read_tool(item)], [item]) for item in sent.get("tools") or ()],
        lambda changed: map(_write_tool, changed),
    )
    body = {
        "model": prompt.model,
        "messages": messages,
        **present(system=system, tools=tools),
        **prompt.parameters,
    }
    if prompt.response_format and sent.get("output_format"):
        body["output_format"] = prompt.response_format
    elif prompt.response_format:
        output = {**body.get("output_config", {}), "format": prompt.response_format}
        body["output_config"] = wire.ordered_like(sent.get("output_config"), output)
    return body


def read_reply(response: Json) -> AIMessage:
    used = response.get("usage") or {}
    given = used.get("input_tokens")
    cached, stored = used.get("cache_read_input_tokens"), used.get("cache_creation_input_tokens")
    usage = wire.read_usage(
        None if given is None else given + (cached or 0) + (stored or 0),
        used.get("output_tokens"),
        cached=cached,
        stored=stored,
        reasoning=(used.get("output_tokens_details") or {}).get("thinking_tokens"),
    )
    about = present(
        model_name=response.get("model"),
        stop_reason=response.get("stop_reason"),
        stop_sequence=response.get("stop_sequence"),
    )
    return _read_assistant(
        response["content"], id=response.get("id"), usage_metadata=usage, response_metadata=about
    )


def read_kept(items: list[Json]) -> list[AIMessage]:
    turns = [item.get("content") for item in items if item.get("role") == "assistant"]
    return [
        _read_assistant(blocks)
        for blocks in turns
        if isinstance(blocks, list) and any(b["type"] == "tool_use" or "citations" in b for b in blocks)
    ]


def write_reply(reply: AIMessage, request: Json) -> Json:
    counts, reason = wire.Counts(reply), reply.response_metadata.get("stop_reason")
    if reason in (None, "tool_use", "end_turn"):
        reason = "tool_use" if reply.tool_calls else "end_turn"
    return {
        "id": wire.id_of(reply, "msg_"),
        "type": "message",
        "role": "assistant",
        "model": wire.model_of(reply, request),
        "content": _assistant_blocks(reply),
        "stop_reason": reason,
        "stop_sequence": reply.response_metadata.get("stop_sequence"),
        "usage": {
            "input_tokens": counts.given - counts.cached - counts.stored,
            "output_tokens": counts.made,
            "cache_read_input_tokens": counts.cached,
            "cache_creation_input_tokens": counts.stored,
        },
    }


def join(events: list[Json]) -> tuple[Json, bool]:
    response: Json = {}
    blocks: dict[int, Json] = {}
    inputs: dict[int, str] = {}
    usage: Json = {}
    for event in events:
        kind, at, delta = event.get("type"), event.get("index", 0), event.get("delta", {})
        if kind == "message_start":
            response = event["message"]
            # Its count of output tokens is only the first of them.
            usage = without(response.get("usage") or {}, "output_tokens")
        elif kind == "message_delta":
            response |= delta
            usage |= {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
        elif kind == "content_block_start":
            blocks[at] = event["content_block"]
        elif field := _PIECES.get(delta.get("type")):
            blocks[at][field] = blocks[at].get(field, "") + delta[field]
        elif delta.get("type") == "input_json_delta":
            inputs[at] = inputs.get(at, "") + delta["partial_json"]
        elif delta.get("type") == "citations_delta":
            blocks[at]["citations"] = [*(blocks[at].get("citations") or ()), delta["citation"]]
    for at, text in inputs.items():
        blocks[at]["input"] = parse_partial_json(text or "{}") or {}
    return response | {"content": [*blocks.values()], "usage": usage}, bool(response.get("stop_reason"))


def _block_events(block: Json) -> Iterator[Json]:
    deltas = [{"type": kind, field: block[field]} for kind, field in _PIECES.items() if field in block]
    empty: Json = {field: "" for field in _PIECES.values() if field in block}
    if "input" in block:
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        empty["input"] = {}
    yield {"type": "content_block_start", "content_block": block | empty}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}


def split(response: Json, request: Json) -> list[Json | str]:
    ending = {name: response[name] for name in ("stop_reason", "stop_sequence")}
    blocks = enumerate(response["content"])
    return [
        {"type": "message_start", "message": {**response, "content": [], **dict.fromkeys(ending)}},
        *({**event, "index": n} for n, block in blocks for event in _block_events(block)),
        {"type": "message_delta", "delta": ending, "usage": response["usage"]},
        {"type": "message_stop"},
    ]
