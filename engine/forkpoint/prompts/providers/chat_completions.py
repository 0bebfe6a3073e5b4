"""OpenAI's Chat Completions, which most other providers and local servers speak too."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.prompts.providers import wire
from forkpoint.prompts.providers.wire import Json, present, without

PATH = "/chat/completions"

ROLE = "__openai_role__"
"""Where LangChain notes that a system message has the role `developer`."""
_OTHER_CALLS = "__other_calls__"
"""Calls of tools that are not functions."""
_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
_SAID_ONCE = ("role", "id", "type", "name")
"""Some servers repeat these in each chunk. Other text comes in pieces."""


def is_request(body: Json) -> bool:
    return isinstance(body.get("messages"), list)


def is_response(data: Json) -> bool:
    return data.get("object") == "chat.completion" and "choices" in data


def role_of(message: BaseMessage) -> str:
    role = message.additional_kwargs.get(ROLE) or getattr(message, "role", None)
    return str(role or _ROLES.get(message.type, "assistant"))


def message_with(role: str, **fields: Any) -> BaseMessage:
    """A message that is neither the model's nor a tool's."""
    if role == "developer":
        fields["additional_kwargs"] = {**fields.get("additional_kwargs", {}), ROLE: role}
    if role in ("system", "developer"):
        return SystemMessage(**fields)
    return HumanMessage(**fields) if role == "user" else ChatMessage(role=role, **fields)


def _fields(item: Json) -> Json:
    extras = present(**without(item, "role", "content", "name", "tool_calls", "tool_call_id"))
    return {"content": item.get("content") or "", "name": item.get("name"), "additional_kwargs": extras}


def _read_assistant(item: Json, **about: Any) -> AIMessage:
    fields, calls = _fields(item), item.get("tool_calls") or []
    if others := [call for call in calls if not call.get("function")]:
        fields["additional_kwargs"][_OTHER_CALLS] = others
    functions = [(call.get("id"), call["function"]) for call in calls if call.get("function")]
    read = wire.read_calls((call_id, each["name"], each.get("arguments")) for call_id, each in functions)
    return AIMessage(**fields, **read, **about)


def _read_message(item: Json) -> BaseMessage:
    if item["role"] == "assistant":
        return _read_assistant(item)
    if item["role"] == "tool":
        return ToolMessage(tool_call_id=item.get("tool_call_id", ""), **_fields(item))
    return message_with(item["role"], **_fields(item))


def _write_message(message: BaseMessage) -> Json:
    item = {"role": role_of(message), "content": message.content, **present(name=message.name)}
    if isinstance(message, ToolMessage):
        item["tool_call_id"] = message.tool_call_id
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}
        for call_id, name, text in wire.calls_of(message)
    ]
    if calls := calls + message.additional_kwargs.get(_OTHER_CALLS, []):
        item |= {"content": wire.content_from(wire.blocks_of(message)) or None, "tool_calls": calls}
    return item | wire.extras_of(message)


def read_tool(item: Json) -> Tool:
    if "function" not in item:
        kind = item.get("type") or next(iter(item), "tool")
        return Tool(str((item.get(kind) or item).get("name", kind)), extras=item)
    function = item["function"]
    extras = without(function, "name", "description", "parameters")
    return Tool(function["name"], function.get("description") or "", function.get("parameters") or {}, extras)


def write_tool(tool: Tool) -> Json:
    if tool.schema is None and tool.extras:
        return {**tool.extras}
    function = {"name": tool.name, **present(description=tool.description, parameters=tool.schema)}
    return {"type": "function", "function": {**function, **tool.extras}}


def read_prompt(body: Json) -> Prompt:
    return Prompt(
        model=body.get("model", ""),
        messages=tuple(map(_read_message, body["messages"])),
        tools=tuple(map(read_tool, body.get("tools") or ())),
        response_format=body.get("response_format"),
        parameters=without(body, "model", "messages", "tools", "response_format", "stream"),
        provider="openai",
    )


def write_prompt(prompt: Prompt, sent: Json) -> Json:
    messages = wire.rewritten(
        prompt.messages,
        [([_read_message(item)], [item]) for item in sent["messages"]],
        lambda changed: map(_write_message, changed),
    )
    tools = wire.rewritten(
        prompt.tools,
        [([read_tool(item)], [item]) for item in sent.get("tools") or ()],
        lambda changed: map(write_tool, changed),
    )
    optional = present(model=prompt.model, tools=tools, response_format=prompt.response_format)
    return {"messages": messages, **optional, **prompt.parameters}


def read_reply(response: Json) -> AIMessage:
    first, *others = response["choices"]
    used = response.get("usage") or {}
    usage = wire.read_usage(
        used.get("prompt_tokens"),
        used.get("completion_tokens"),
        cached=(used.get("prompt_tokens_details") or {}).get("cached_tokens"),
        reasoning=(used.get("completion_tokens_details") or {}).get("reasoning_tokens"),
    )
    about = present(
        model_name=response.get("model"),
        finish_reason=first.get("finish_reason"),
        logprobs=first.get("logprobs"),
        other_choices=others,
    )
    return _read_assistant(
        first["message"], id=response.get("id"), usage_metadata=usage, response_metadata=about
    )


def read_kept(items: list[Json]) -> list[AIMessage]:
    return [
        _read_assistant(item)
        for item in items
        if item.get("role") == "assistant"
        and ("refusal" in item or any("function" in call for call in item.get("tool_calls") or ()))
    ]


def write_reply(reply: AIMessage, request: Json) -> Json:
    message, about, counts = _write_message(reply), reply.response_metadata, wire.Counts(reply)
    is_wordless = "tool_calls" in message or "refusal" in message
    message["content"] = str(reply.text) or (None if is_wordless else "")
    reason = "tool_calls" if "tool_calls" in message else "stop"
    if about.get("finish_reason") in ("length", "content_filter", "function_call"):
        reason = about["finish_reason"]
    first = {"message": message, "finish_reason": reason, "logprobs": about.get("logprobs")}
    choices = [first, *about.get("other_choices", ())]
    wanted = request.get("n") or 1
    return {
        "id": wire.id_of(reply, "chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": wire.model_of(reply, request),
        "choices": [{**choices[n % len(choices)], "index": n} for n in range(wanted)],
        "usage": {
            "prompt_tokens": counts.given,
            "completion_tokens": counts.made,
            "total_tokens": counts.given + counts.made,
            "prompt_tokens_details": {"cached_tokens": counts.cached},
            "completion_tokens_details": {"reasoning_tokens": counts.reasoning},
        },
    }


def _add(whole: Json, delta: Json) -> None:
    for name, piece in delta.items():
        so_far = whole.get(name)
        if name == "tool_calls":
            _add_calls(whole.setdefault(name, []), piece or ())
        elif not so_far:
            whole[name] = piece
        elif isinstance(piece, dict):
            _add(so_far, piece)
        elif isinstance(piece, str | list) and name not in _SAID_ONCE:
            whole[name] = so_far + piece


def _add_calls(calls: list[Json], pieces: Sequence[Json]) -> None:
    for piece in pieces:
        # Some servers give every call the same index, or none.
        same = [call for call in calls if call.get("index") == piece.get("index")]
        if same and (not piece.get("id") or piece["id"] == same[-1].get("id")):
            _add(same[-1], piece)
        else:
            calls.append(piece)


def join(events: list[Json]) -> tuple[Json, bool]:
    response: Json = {}
    choices: dict[int, Json] = {}
    for event in events:
        response |= present(**without(event, "choices"))
        for piece in event.get("choices") or ():
            choice = choices.setdefault(piece.get("index", 0), {"message": {}})
            _add(choice["message"], piece.get("delta") or {})
            _add(choice, present(logprobs=piece.get("logprobs")))
            choice |= present(finish_reason=piece.get("finish_reason"))
    is_whole = bool(choices) and all("finish_reason" in choice for choice in choices.values())
    return response | {"choices": [choices[n] for n in sorted(choices)]}, is_whole


def _deltas(choice: Json) -> Iterator[Json]:
    message = choice["message"]
    yield {"delta": {"role": "assistant"}, "finish_reason": None}
    said = without(message, "role", "tool_calls")
    yield {"delta": said, "logprobs": choice.get("logprobs"), "finish_reason": None}
    for n, call in enumerate(message.get("tool_calls") or ()):
        yield {"delta": {"tool_calls": [{**call, "index": n}]}, "finish_reason": None}
    yield {"delta": {}, "finish_reason": choice["finish_reason"]}


def split(response: Json, request: Json) -> list[Json | str]:
    head = without(response, "choices", "usage") | {"object": "chat.completion.chunk"}
    events = [
        {**head, "choices": [{"index": choice["index"], **delta}]}
        for choice in response["choices"]
        for delta in _deltas(choice)
    ]
    if (request.get("stream_options") or {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": response["usage"]})
    return [*events, "[DONE]"]
