"""A provider's JSON becomes a prompt or a reply, and goes back with nothing else changed."""

import json
from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

import refusals
from forkpoint.history.usage import Call
from forkpoint.prompts.prompt import Tool
from forkpoint.prompts.providers import anthropic_messages, chat_completions, responses
from forkpoint.prompts.providers.formats import ModelRequest, format_at, request_in
from forkpoint.prompts.providers.kept_replies import replies_in
from forkpoint.prompts.storing import call_fields, prompt_of, storable
from forkpoint.values.secrets import MASK
from raw_clients import APIS, SCHEMA, ask, client_for

CACHED = {"cache_control": {"type": "ephemeral"}}
CHAT = {
    "temperature": 0,
    "messages": [
        {"role": "developer", "content": "Rules"},
        {"content": [{"type": "text", "text": "Pay"}], "role": "user", "name": "bob"},
        {
            "role": "assistant",
            "refusal": None,
            "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "pay", "arguments": '{ "n":1 }'}},
                {"id": "b", "type": "function", "function": {"name": "pay", "arguments": "{broken"}},
            ],
        },
        {"role": "tool", "tool_call_id": "a", "content": "paid"},
        {"role": "tool", "tool_call_id": "b", "content": "failed"},
    ],
    "model": "m",
    "tools": [{"function": {"name": "pay", "parameters": SCHEMA, "strict": False}, "type": "function"}],
    "response_format": None,
    "stream": False,
}
RESPONSES = {
    "temperature": 0,
    "instructions": "Rules",
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Pay"}]},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "pay", "arguments": '{ "n":1 }'},
        {"type": "function_call", "id": "fc_2", "call_id": "b", "name": "pay", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "paid"},
        {"type": "function_call_output", "call_id": "b", "output": "failed"},
    ],
    "model": "m",
    "tools": [{"type": "function", "name": "pay", "parameters": SCHEMA, "strict": False}],
    "text": {"format": {"type": "json_object"}, "verbosity": "low"},
}
ANTHROPIC = {
    "max_tokens": 9,
    "system": [{"type": "text", "text": "Rules", **CACHED}],
    "messages": [
        {"role": "user", "content": "Pay"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "s"},
                {"type": "tool_use", "id": "a", "name": "pay", "input": {"n": 1}},
                {"type": "tool_use", "id": "b", "name": "pay", "input": {}, **CACHED},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "paid", "is_error": False},
                {"type": "tool_result", "tool_use_id": "b", "content": "failed", "is_error": True, **CACHED},
            ],
        },
    ],
    "model": "m",
    "tools": [{"name": "pay", "input_schema": SCHEMA, **CACHED}],
    "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}, "effort": "low"},
}
REQUESTS = {
    "chat": ModelRequest(chat_completions, CHAT),
    "responses": ModelRequest(responses, RESPONSES),
    "anthropic": ModelRequest(anthropic_messages, ANTHROPIC),
}
each_format = pytest.mark.parametrize("asked", REQUESTS.values(), ids=REQUESTS)


def with_message(prompt, at, **changes):
    messages = [*prompt.messages]
    messages[at] = messages[at].model_copy(update=changes)
    return replace(prompt, messages=messages)


@each_format
def test_each_format_reads_as_the_same_chat(asked):
    prompt = asked.prompt()
    assert [message.type for message in prompt.messages] == ["system", "human", "ai", "tool", "tool"]
    assert [message.text for message in prompt.messages] == ["Rules", "Pay", "", "paid", "failed"]
    assert prompt.messages[2].tool_calls[0]["args"] == {"n": 1}
    assert [(tool.name, tool.schema) for tool in prompt.tools] == [("pay", SCHEMA)]
    assert (prompt.model, prompt.body, prompt.streamed) == ("m", asked.body, False)


@each_format
def test_an_unchanged_prompt_is_the_same_json_in_the_same_order(asked):
    numbered = with_message(asked.prompt(), 2, id="given-later")
    assert json.dumps(asked.changed_to(numbered).body) == json.dumps(asked.body)


@each_format
@pytest.mark.parametrize(("at", "old"), [(0, "Rules"), (1, "Pay"), (4, "failed")])
def test_changed_text_changes_nothing_else(asked, at, old):
    content = asked.prompt().messages[at].content
    changed = with_message(asked.prompt(), at, content=json.loads(json.dumps(content).replace(old, "New")))
    expected = json.loads(json.dumps(asked.body).replace(f'"{old}"', '"New"'))
    assert asked.changed_to(changed).body == expected


@pytest.mark.parametrize(
    ("api", "check"),
    [
        ("chat", refusals.check_chat),
        ("responses", refusals.check_responses),
        ("anthropic", refusals.check_messages),
    ],
)
def test_a_new_prompt_is_one_that_the_provider_takes(api, check):
    asked = REQUESTS[api]
    calls = [{"id": name, "name": "look", "args": {"at": "é"}} for name in "xy"]
    results = [ToolMessage("seen", tool_call_id=name) for name in "xy"]
    messages = [SystemMessage("S"), HumanMessage("H"), AIMessage("A", tool_calls=calls), *results]
    tools = (Tool("look", "Looks.", SCHEMA),)
    new = {"model": "n", "tools": tools, "parameters": {"max_tokens": 5} if api == "anthropic" else {}}
    changed = asked.changed_to(replace(asked.prompt(), messages=messages, response_format=None, **new))
    check(changed.body)
    read = changed.prompt()
    assert [*read.messages] == messages
    assert {name: getattr(read, name) for name in new} == new
    assert read.response_format is None


def test_items_and_tools_of_the_providers_own_pass_through():
    item, tool = {"type": "item_reference", "id": "x"}, {"type": "web_search"}
    asked = ModelRequest(responses, {"model": "m", "input": [item], "tools": [tool]})
    prompt = asked.prompt()
    assert prompt.tools == (Tool("web_search", extras=tool),)
    longer = replace(prompt, messages=[*prompt.messages, HumanMessage("More")])
    assert asked.changed_to(longer).body == asked.body | {
        "input": [item, {"role": "user", "content": "More"}]
    }


def test_a_misshapen_request_is_still_shown_whole():
    prompt = ModelRequest(chat_completions, {"model": "m", "messages": ["bare"]}).prompt()
    assert (prompt.messages, prompt.parameters) == ((), {"messages": ["bare"]})


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("/v1/embeddings", '{"model": "m", "input": "x"}'),
        ("/v1/messages/count_tokens", '{"model": "m", "messages": []}'),
        ("/v1/messages", '{"to": "bob", "text": "hi"}'),
        ("/forms/7/responses", '{"input": "yes"}'),
        ("/v1/chat/completions", "not JSON"),
    ],
)
def test_other_requests_are_no_model_calls(path, content):
    assert not (format_at(path) and request_in(format_at(path), content.encode()))


def stream_of(*events):
    return "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode()


def test_a_chat_streams_pieces_add_up():
    def piece(index, **call):
        return {
            "choices": [
                {"index": 0, "delta": {"role": "assistant", "tool_calls": [{"index": index, **call}]}}
            ]
        }

    content = b": keep-alive\r\n\r\n" + stream_of(
        piece(0, id="a", function={"name": "pay", "arguments": '{"n"'}),
        piece(1, id="b", function={"name": "look", "arguments": ""}),
        piece(0, function={"arguments": ": 1}"}),
        piece(0, id="c", function={"name": "pay", "arguments": "{}"}),
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]},
    )
    reply, error = ModelRequest(chat_completions, CHAT | {"stream": True}).outcome(200, content)
    assert [(call["id"], call["args"]) for call in reply.tool_calls] == [
        ("a", {"n": 1}),
        ("b", {}),
        ("c", {}),
    ]
    assert (error, reply.usage_metadata) == (None, None)


@each_format
def test_a_reply_survives_being_streamed_and_a_cut_stream_is_said_to_be_cut(asked):
    streamed = ModelRequest(asked.format, asked.body | {"stream": True})
    given = AIMessage("Sure\u2028é", tool_calls=[{"id": "a", "name": "pay", "args": {"n": 1}}])
    _, content = streamed.answer(given)
    reply, error = streamed.outcome(200, content)
    assert (reply.text, reply.tool_calls, error) == (given.text, given.tool_calls, None)
    reply, error = streamed.outcome(
        200, content[: content.rindex(b"\n\n", 0, content.index(b'"pay"', content.index(b"Sure"))) + 9]
    )
    assert (reply.text, reply.usage_metadata) == (given.text, None)
    assert str(error) == "The stream ended before the reply did."


@each_format
def test_an_error_inside_a_stream_and_a_page_that_is_no_reply_are_errors(asked):
    failure = stream_of({"type": "error", "error": {"message": "Overloaded"}})
    streamed = ModelRequest(asked.format, asked.body | {"stream": True})
    assert str(streamed.outcome(200, failure).error) == "The provider failed: Overloaded"
    assert str(asked.outcome(200, b"<p>Log in</p>").error).endswith("is no reply: <p>Log in</p>")


@pytest.mark.parametrize("api", APIS)
def test_a_message_that_the_node_may_have_written_is_no_kept_reply(providers, api):
    providers.script("First")
    response = ask(client_for(providers, api), api)
    kept = {"a": [response], "b": response.model_dump(), "c": {"role": "assistant", "content": "Changed"}}
    assert [reply.text for reply in replies_in(kept)] == ["First", "First"]


def test_keys_are_masked_in_settings_and_schemas_and_messages_are_not():
    server = {
        "type": "mcp",
        "server_url": "https://bob:hunter22@127.0.0.1/mcp?api_key=hunter22",
        "authorization": "hunter22",
        "headers": {"X-Team": "hunter22"},
    }
    body = RESPONSES | {"tools": [server, *RESPONSES["tools"]], "metadata": {"token": "hunter22"}}
    prompt = ModelRequest(responses, body | {"instructions": "password = x"}).prompt()
    safe = storable(prompt)
    assert "hunter22" not in repr(safe)
    assert safe.tools[1].schema == safe.body["tools"][1]["parameters"] == SCHEMA
    assert (safe.body["instructions"], safe.parameters["metadata"]) == ("password = x", {"token": MASK})
    assert prompt_of(Call("model", node="n", **call_fields(prompt))) == safe


def test_a_record_from_before_prompts_opens_as_one():
    parameters = {"model": "m", "_type": "openai-chat", "stream": False, "stop": None, "seed": 1}
    old = Call("model", "m", "n", [HumanMessage("Hi")], parameters | {"tools": CHAT["tools"]})
    prompt = prompt_of(old)
    assert (prompt.parameters, prompt.streamed, prompt.body) == ({"seed": 1}, None, None)
    assert prompt.tools == REQUESTS["chat"].prompt().tools
    assert prompt_of(Call("model", "m", "n", output=AIMessage("Told by a message"))) is None
