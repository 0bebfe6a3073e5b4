"""Every way to ask the `openai` and `anthropic` clients one question, each giving what the SDK parsed."""

import inspect
import json

from pydantic import BaseModel

APIS = ("chat", "responses", "anthropic")
WAYS = ("create", "stream", "parse")
_WHOLE = {"chat": "completion", "responses": "response", "anthropic": "message"}
SYSTEM = "Be exact: 2*3*4."
SCHEMA = {"type": "object", "properties": {"token": {"type": "string"}, "api_key": {"type": "string"}}}


class Verdict(BaseModel):
    refund: bool


def client_for(providers, api, **settings):
    return (providers.anthropic if api == "anthropic" else providers.openai)(**settings)


def endpoint(client, api):
    if api == "anthropic":
        return client.messages
    return client.chat.completions if api == "chat" else client.responses


def request_for(api, way, question):
    user, tool = {"role": "user", "content": question}, {"name": "pay", "description": "Pays."}
    if api == "chat":
        given = {"model": "gpt-4o-mini", "messages": [{"role": "system", "content": SYSTEM}, user]}
        given |= {"stream_options": {"include_usage": True}} if way == "stream" else {}
        tool, parsed = {"type": "function", "function": tool | {"parameters": SCHEMA}}, "response_format"
    elif api == "responses":
        given = {"model": "gpt-4o-mini", "instructions": SYSTEM, "input": question}
        tool, parsed = tool | {"type": "function", "parameters": SCHEMA}, "text_format"
    else:
        given = {"model": "claude-haiku-4-5", "system": SYSTEM, "messages": [user], "max_tokens": 99}
        tool, parsed = tool | {"input_schema": SCHEMA}, "output_format"
    return given | ({parsed: Verdict} if way == "parse" else {"tools": [tool]})


def _final(events, api):
    return getattr(events, f"get_final_{_WHOLE[api]}")()


def ask(client, api, way="create", question="Refund?", **more):
    asked = getattr(endpoint(client, api), way)(**request_for(api, way, question) | more)
    if way != "stream":
        return asked
    with asked as events:
        return _final(events, api)


async def aask(client, api, way="create", question="Refund?", **more):
    asked = getattr(endpoint(client, api), way)(**request_for(api, way, question) | more)
    if inspect.isawaitable(asked):
        return await asked
    async with asked as events:
        return await _final(events, api)


def said(response):
    """The parsed object as a dict, or the text and each call's name and arguments."""
    if hasattr(response, "choices"):
        message = response.choices[0].message
        parsed, text = getattr(message, "parsed", None), message.content or ""
        calls = [[c.function.name, json.loads(c.function.arguments)] for c in message.tool_calls or ()]
    elif hasattr(response, "output"):
        parsed, text = getattr(response, "output_parsed", None), response.output_text
        calls = [[c.name, json.loads(c.arguments)] for c in response.output if c.type == "function_call"]
    else:
        parsed = getattr(response, "parsed_output", None)
        text = "".join(block.text for block in response.content if block.type == "text")
        calls = [[block.name, block.input] for block in response.content if block.type == "tool_use"]
    return parsed.model_dump() if parsed else [text, calls]


def turn_of(response):
    """What an agent adds to its chat: the SDK's own objects."""
    if hasattr(response, "choices"):
        return [response.choices[0].message]
    return (
        response.output
        if hasattr(response, "output")
        else [{"role": "assistant", "content": response.content}]
    )
