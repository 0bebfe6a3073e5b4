"""The three model APIs: how each words a request, a whole reply and a streamed one."""

import json
import uuid
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Usage:
    """`input` includes `cached`, and `output` includes `reasoning`."""

    input: int = 11
    output: int = 7
    cached: int = 0
    reasoning: int = 0


@dataclass
class Asked:
    """What a script needs to know of a request, whichever API it came by."""

    question: str = ""
    """The user's last message. `call_ids` and `results` are those since."""
    call_ids: list = field(default_factory=list)
    """One list for each reply that called tools."""
    results: list = field(default_factory=list)
    tools: dict = field(default_factory=dict)
    must_call: str | None = None
    schema: dict | None = None

    def hear(self, question):
        self.question, self.call_ids, self.results = _text(question), [], []

    def offer(self, tools, schema_key, choice):
        self.tools = {tool["name"]: tool.get(schema_key) or {} for tool in tools if "name" in tool}
        if isinstance(choice, dict):
            choice = choice.get("function", choice).get("name") or choice["type"]
        if choice in ("required", "any"):
            choice = [*self.tools][-1]
        self.must_call = choice if choice in self.tools else None


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _id(prefix):
    return f"{prefix}{uuid.uuid4().hex}"


class Chat:
    def read(self, body):
        asked = Asked(schema=(body.get("response_format") or {}).get("json_schema", {}).get("schema"))
        tools = [tool["function"] for tool in body.get("tools") or ()]
        asked.offer(tools, "parameters", body.get("tool_choice"))
        for message in body["messages"]:
            if message["role"] == "user":
                asked.hear(message["content"])
            elif message["role"] == "tool":
                asked.results.append(_text(message["content"]))
            elif message.get("tool_calls"):
                asked.call_ids.append([call["id"] for call in message["tool_calls"]])
        return asked

    def whole(self, body, text, calls, usage):
        message = {"role": "assistant", "content": text or None}
        for call in calls:
            function = {"name": call["name"], "arguments": json.dumps(call["args"])}
            message.setdefault("tool_calls", []).append(
                {"id": call["id"], "type": "function", "function": function}
            )
        return {
            "id": _id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": "tool_calls" if calls else "stop", "message": message}],
            "usage": usage
            and {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, body, whole):
        [choice] = whole["choices"]
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"content": half} for half in _halves(choice["message"]["content"] or "")]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            parts = [call | {"function": call["function"] | {"arguments": ""}}]
            parts += [{"function": {"arguments": half}} for half in _halves(call["function"]["arguments"])]
            deltas += [{"tool_calls": [part | {"index": index}]} for part in parts]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
        if whole["usage"] and (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": whole["usage"]})
        head = {key: whole[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        return [*(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]


def _named(events):
    return [f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events]


class Responses:
    def read(self, body):
        asked = Asked(schema=body.get("text", {}).get("format", {}).get("schema"))
        asked.offer(body.get("tools") or (), "parameters", body.get("tool_choice"))
        items = body["input"]
        before = None
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            if item.get("role") == "user":
                asked.hear(item["content"])
            elif item.get("type") == "function_call_output":
                asked.results.append(_text(item["output"]))
            elif item.get("type") == before == "function_call":
                asked.call_ids[-1].append(item["call_id"])
            elif item.get("type") == "function_call":
                asked.call_ids.append([item["call_id"]])
            before = item.get("type")
        return asked

    def whole(self, body, text, calls, usage):
        output = []
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append({"type": "message", "id": _id("msg_"), "role": "assistant", "content": content})
        for call in calls:
            about = {"call_id": call["id"], "name": call["name"], "arguments": json.dumps(call["args"])}
            output.append({"type": "function_call", "id": _id("fc_"), **about})
        return {
            "id": _id("resp_"),
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
            "output": [item | {"status": "completed"} for item in output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "text": body.get("text", {"format": {"type": "text"}}),
            "usage": usage
            and {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "input_tokens_details": {"cached_tokens": usage.cached},
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, body, whole):
        events = [("created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}})]
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                [part], at = item["content"], at | {"content_index": 0}
                events += [
                    ("output_item.added", {"output_index": index, "item": item | {"content": []}}),
                    ("content_part.added", at | {"part": part | {"text": ""}}),
                    *(
                        ("output_text.delta", at | {"delta": h, "logprobs": []})
                        for h in _halves(part["text"])
                    ),
                    ("output_text.done", at | {"text": part["text"], "logprobs": []}),
                    ("content_part.done", at | {"part": part}),
                ]
            else:
                arguments = item["arguments"]
                events += [
                    ("output_item.added", {"output_index": index, "item": item | {"arguments": ""}}),
                    *(("function_call_arguments.delta", at | {"delta": half}) for half in _halves(arguments)),
                    ("function_call_arguments.done", at | {"arguments": arguments, "name": item["name"]}),
                ]
            events.append(("output_item.done", {"output_index": index, "item": item}))
        events.append(("completed", {"response": whole}))
        return _named(
            (f"response.{kind}", data | {"sequence_number": n}) for n, (kind, data) in enumerate(events)
        )


class Messages:
    def read(self, body):
        asked = Asked(schema=body.get("output_config", {}).get("format", {}).get("schema"))
        asked.offer(body.get("tools") or (), "input_schema", body.get("tool_choice"))
        for message in body["messages"]:
            blocks = [] if isinstance(message["content"], str) else message["content"]
            asked.results += [_text(b.get("content", "")) for b in blocks if b["type"] == "tool_result"]
            if ids := [block["id"] for block in blocks if block["type"] == "tool_use"]:
                asked.call_ids.append(ids)
            if message["role"] == "user" and _text(message["content"]):
                asked.hear(message["content"])
        return asked

    def whole(self, body, text, calls, usage):
        content = [{"type": "text", "text": text}] if text else []
        content += [{"type": "tool_use", "id": c["id"], "name": c["name"], "input": c["args"]} for c in calls]
        usage = usage or Usage()
        return {
            "id": _id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cached,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": 0,
                "output_tokens": usage.output,
            },
        }

    def events(self, body, whole):
        empty = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        events = [("message_start", {"message": whole | empty})]
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                start = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
            else:
                start, arguments = block | {"input": {}}, json.dumps(block["input"])
                deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
            events += [
                ("content_block_start", {"index": index, "content_block": start}),
                *(("content_block_delta", {"index": index, "delta": delta}) for delta in deltas),
                ("content_block_stop", {"index": index}),
            ]
        end = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        events += [("message_delta", {"delta": end, "usage": whole["usage"]}), ("message_stop", {})]
        return _named(events)
