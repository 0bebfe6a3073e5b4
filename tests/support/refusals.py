"""What OpenAI and Anthropic answer with status 400. Parameter names come from their own SDKs' types."""

import re


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def check_chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    ranges = {"temperature": (0, 2), "frequency_penalty": (-2, 2), "presence_penalty": (-2, 2)}
    _check_parameters(body, CompletionCreateParamsStreaming.__annotations__, ("model", "messages"), ranges)
    require(body.get("stream") or not body.get("stream_options"), "'stream_options' needs 'stream'.")
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    require(body.get("tools") or "parallel_tool_calls" not in body, "'parallel_tool_calls' needs 'tools'.")
    _check_tools(body, [tool.get("function", {}) for tool in body.get("tools") or ()], "parameters")
    wanted = body.get("response_format") or {"type": "text"}
    _check_format(wanted.get("type"), wanted.get("json_schema", {}))
    waiting = set()
    for message in body["messages"]:
        role, calls = message.get("role"), message.get("tool_calls")
        require(role in ("system", "developer", "user", "assistant", "tool"), f"Invalid role: {role!r}.")
        require(calls or isinstance(message.get("content"), str | list), "Invalid value for 'content'.")
        require(calls != [], "Invalid 'tool_calls': empty array.")
        if role == "tool":
            _answer(waiting, message.get("tool_call_id"))
            continue
        _check_answered(waiting)
        for call in calls or ():
            require(isinstance(call["function"].get("arguments"), str), "'arguments' must be a string.")
            waiting.add(call.get("id"))
    _check_answered(waiting)


def check_responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    known, ranges = ResponseCreateParamsStreaming.__annotations__, {"temperature": (0, 2)}
    _check_parameters(body, known, ("model", "input"), ranges)
    functions = [tool for tool in body.get("tools") or () if tool.get("type") == "function"]
    _check_tools(body, functions, "parameters")
    wanted = body.get("text", {}).get("format") or {"type": "text"}
    _check_format(wanted.get("type"), wanted)
    waiting = set()
    for item in () if isinstance(body["input"], str) else body["input"]:
        if item.get("type") == "function_call":
            waiting.add(item.get("call_id"))
        elif item.get("type") == "function_call_output":
            _answer(waiting, item.get("call_id"))
    _check_answered(waiting)


def check_messages(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    known = {*MessageCreateParamsStreaming.__annotations__, "temperature", "top_p", "top_k"}
    _check_parameters(body, known, ("model", "messages", "max_tokens"), {"temperature": (0, 1)})
    custom = [tool for tool in body.get("tools") or () if tool.get("type") in (None, "custom")]
    require(all("input_schema" in tool for tool in custom), "tools.input_schema: Field required")
    _check_tools(body, custom, "input_schema")
    waiting = set()
    for message in body["messages"]:
        role, content = message.get("role"), message.get("content")
        require(role in ("user", "assistant"), f"Invalid role: {role!r}.")
        require(content, "Each message must have content.")
        blocks = [] if isinstance(content, str) else content
        for block in blocks:
            if block["type"] == "tool_result":
                _answer(waiting, block.get("tool_use_id"))
        _check_answered(waiting)
        waiting = {block.get("id") for block in blocks if block["type"] == "tool_use"}
    _check_answered(waiting)


def _answer(waiting, call_id):
    require(call_id in waiting, f"The result for {call_id} does not follow a tool call.")
    waiting.remove(call_id)


def _check_answered(waiting):
    require(not waiting, f"Each tool call must be followed by its result: {sorted(map(str, waiting))}.")


def _check_parameters(body, known, required, ranges):
    for name in required:
        require(body.get(name), f"Missing required parameter: '{name}'.")
    counts = dict.fromkeys(("n", "max_tokens", "max_completion_tokens", "max_output_tokens"), (1, 128_000))
    for name, value in body.items():
        require(name in known, f"Unknown parameter: '{name}'.")
        if value is not None and (bounds := {"top_p": (0, 1), **counts, **ranges}.get(name)):
            is_number = type(value) is int or (type(value) is float and name not in counts)
            require(is_number, f"Invalid type for '{name}': {value!r}.")
            require(bounds[0] <= value <= bounds[1], f"Invalid '{name}': {value} is outside {bounds}.")


def _check_tools(body, tools, schema_key):
    names = [tool.get("name") for tool in tools]
    for tool in tools:
        _check_schema(tool, tool.get(schema_key) or {"type": "object"})
    require(len(set(names)) == len(names), "Tool names must be unique.")
    require(body.get("tools") or not body.get("tool_choice"), "'tool_choice' needs 'tools'.")
    if isinstance(choice := body.get("tool_choice"), dict):
        name = choice.get("function", choice).get("name")
        require(name in (None, *names), f"'tool_choice' names {name!r}, which is not among the tools.")


def _check_format(kind, holder):
    require(kind in ("text", "json_object", "json_schema"), f"Invalid response format: {kind!r}.")
    if kind == "json_schema":
        _check_schema(holder, holder.get("schema"))


def _check_schema(holder, schema):
    from jsonschema import Draft202012Validator, SchemaError

    name = holder.get("name")
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name or ""), f"Invalid name: {name!r}.")
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise Refused(f"Invalid schema for '{name}': {error.message}") from error
    require(schema.get("type") == "object", f"Invalid schema for '{name}': its type must be 'object'.")
    if holder.get("strict"):
        is_closed = schema.get("additionalProperties") is False
        require(is_closed, f"Invalid schema for '{name}': 'additionalProperties' must be false.")
