"""Calls made with the `openai` or `anthropic` client are recorded, rebuilt, sampled and answered."""

import asyncio
import gzip
import json
import subprocess
import sys
from typing import Any, TypedDict

import httpx
import pytest
from langgraph.graph import START, StateGraph

from forkpoint.prompts.storing import prompt_of
from providers import Fail, Hang, Usage, call
from raw_clients import APIS, SCHEMA, SYSTEM, WAYS, aask, arguments, ask, client_for, endpoint, said

each_api = pytest.mark.parametrize("api", APIS)


class State(TypedDict, total=False):
    question: str
    answer: Any


def graph_of(node):
    return StateGraph(State).add_node("ask", node).add_edge(START, "ask").compile()


def asking(providers, api, way="create", is_async=False, **settings):
    client = client_for(providers, api, is_async=is_async, **settings)

    def node(state):
        return {"answer": said(ask(client, api, way, state["question"]), api, way)}

    async def anode(state):
        return {"answer": said(await aask(client, api, way, state["question"]), api, way)}

    return graph_of(anode if is_async else node)


def every_way(test):
    for name, values in (("api", APIS), ("way", WAYS), ("is_async", (False, True))):
        test = pytest.mark.parametrize(name, values)(test)
    return test


QUESTION = {"question": "Refund?"}


@every_way
def test_a_call_is_recorded_as_it_was_sent(debug, providers, api, way, is_async):
    providers.usage = Usage(input=50, output=20, cached=30, reasoning=0 if api == "anthropic" else 5)
    providers.script({"refund": True} if way == "parse" else [call("pay", token="t")])
    end = debug(asking(providers, api, way, is_async)).start(QUESTION)
    (made,) = end.calls()
    prompt = prompt_of(made)
    assert [prompt.body] == providers.bodies
    assert (prompt.streamed, [m.text for m in prompt.messages]) == (way == "stream", [SYSTEM, "Refund?"])
    if way == "parse":
        assert json.loads(made.output.text) == end.values["answer"] == {"refund": True}
        assert "refund" in json.dumps(prompt.response_format)
    else:
        assert (prompt.tools[0].schema, made.output.tool_calls[0]["args"]) == (SCHEMA, {"token": "t"})
    assert (made.input_tokens, made.output_tokens, made.cached_tokens) == (50, 20, 30)
    assert (made.reasoning_tokens or 0) == providers.usage.reasoning
    assert (made.node, made.error, made.base_url.removesuffix("/v1")) == ("ask", None, providers.url)


@each_api
@pytest.mark.parametrize("way", ["create", "stream"])
def test_a_clients_retries_are_one_call(debug, providers, api, way):
    providers.script(Fail(500), Fail(429), "At last")
    (made,) = debug(asking(providers, api, way, max_retries=2)).start(QUESTION).calls()
    assert (len(providers.requests), made.output.text, made.error) == (3, "At last", None)


@each_api
@pytest.mark.parametrize("way", ["create", "stream"])
def test_a_refusal_is_recorded_once_and_without_the_key(debug, providers, api, way, tmp_path):
    client = client_for(providers, api, max_retries=1, api_key="plainwordkey")

    def node(state):
        try:
            ask(client, api, way)
        except Exception as error:
            return {"answer": error.status_code}

    providers.script(Fail(500), Fail(401, "Wrong: plainwordkey"))
    end = debug(graph_of(node)).start(QUESTION)
    assert end.values["answer"] == 401
    assert [made.error for made in end.calls()] == ["The provider answered 401: Wrong: ••••••"]
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"plainwordkey" in f.read_bytes()]


@each_api
def test_a_timeout_is_the_calls_error(debug, providers, api):
    client = client_for(providers, api, timeout=0.05)

    def node(state):
        with pytest.raises(Exception, match="timed out"):
            ask(client, api)

    providers.script(Hang())
    (made,) = debug(graph_of(node)).start(QUESTION).calls()
    assert ("Timeout" in made.error, made.output, made.input_tokens) == (True, None, None)


@each_api
@pytest.mark.parametrize("closes", [True, False])
def test_a_stream_is_not_held_back_and_one_that_is_left_is_recorded_so(debug, providers, api, closes):
    kept = []

    def node(state):
        given = arguments(api, "stream", "Refund?")
        kept.append(endpoint(client_for(providers, api), api).create(**given, stream=True))
        next(kept[0])
        if closes:
            kept[0].close()

    providers.script(Hang(after_events=1))
    (made,) = debug(graph_of(node)).start(QUESTION).calls()
    kept[0].close()
    assert (made.error, made.output_tokens) == ("The stream ended before the reply did.", None)


def test_calls_at_the_same_time_are_each_recorded(debug, providers):
    client = providers.openai(is_async=True, max_retries=1)

    async def node(state):
        await asyncio.gather(*(aask(client, "chat", question=question) for question in "abc"))

    providers.script(Fail(500))
    calls = debug(graph_of(node)).start(QUESTION).calls()
    assert sorted((made.input[-1].text, made.output.text) for made in calls) == [
        (q, f"Heard: {q}") for q in "abc"
    ]


def test_plain_httpx_counts_too_but_not_its_other_requests(debug, providers):
    def node(state):
        httpx.post(f"{providers.url}/search", json={"query": "x"})
        url = providers.url.replace("//", "//bob:hunter22@") + "/v1/chat/completions?key=hunter22"
        return {"answer": httpx.post(url, json=arguments("chat", "create", "Hi")).elapsed.total_seconds()}

    (made,) = debug(graph_of(node)).start(QUESTION).calls()
    assert (made.output.text, made.base_url) == ("Heard: Hi", f"{providers.url}/v1")


def test_a_compressed_stream_is_read(debug, providers):
    chunk = {"choices": [{"index": 0, "delta": {"content": "Packed"}, "finish_reason": "stop"}]}
    packed = gzip.compress(f"data: {json.dumps(chunk)}\n\n".encode())
    response = httpx.Response(
        200, headers={"content-encoding": "gzip"}, content=iter([packed[:9], packed[9:]])
    )
    client = httpx.Client(transport=httpx.MockTransport(lambda request: response), base_url=providers.url)

    def node(state):
        with client.stream("POST", "/chat/completions", json={"messages": [], "stream": True}) as stream:
            return {"answer": [*stream.iter_lines()]}

    assert [made.output.text for made in debug(graph_of(node)).start(QUESTION).calls()] == ["Packed"]


@each_api
@pytest.mark.parametrize("streaming", [False, True])
def test_a_langchain_model_is_one_call_with_the_body_that_left(debug, providers, api, streaming):
    model = providers.chat_model(api, streaming=streaming, max_retries=1)
    model = model.bind_tools([{"name": "pay", "description": "Pays.", "parameters": SCHEMA}])
    providers.script(Fail(500), "Done")
    (made,) = debug(graph_of(lambda state: {"answer": model.invoke("Hi").text})).start(QUESTION).calls()
    prompt = prompt_of(made)
    assert (prompt.body, prompt.streamed) == (providers.bodies[-1], streaming)
    assert (prompt.tools[0].schema, made.base_url.removesuffix("/v1")) == (SCHEMA, providers.url)


def test_the_hook_needs_neither_library_nor_sdk():
    code = """
import sys
from forkpoint.running import http_calls
sys.modules["httpx"] = sys.modules["httpx2"] = None
http_calls.install()
print({"openai", "anthropic", "langchain_openai"} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
