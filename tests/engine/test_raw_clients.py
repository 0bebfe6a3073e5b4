"""Calls made with the `openai` or `anthropic` client are recorded, rebuilt, sampled and answered."""

import asyncio
import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

import httpx
import pytest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph

from forkpoint import background
from forkpoint.prompts.prompt import EarlierCallError
from forkpoint.prompts.storing import prompt_of
from providers import KEY, Fail, Hang, Usage, call
from raw_clients import (
    APIS,
    SCHEMA,
    SYSTEM,
    WAYS,
    aask,
    ask,
    client_for,
    endpoint,
    request_for,
    said,
    turn_of,
)
from servers import wait_until

each_api = pytest.mark.parametrize("api", APIS)


class State(TypedDict, total=False):
    question: str
    answer: Any


def graph_of(node):
    return StateGraph(State).add_node("ask", node).add_edge(START, "ask").compile()


def asking(providers, api, way="create", is_async=False, **settings):
    client = client_for(providers, api, is_async=is_async, **settings)

    def node(state):
        return {"answer": said(ask(client, api, way, state["question"]))}

    async def anode(state):
        return {"answer": said(await aask(client, api, way, state["question"]))}

    return graph_of(anode if is_async else node)


def every_way(test):
    for name, values in (("api", APIS), ("way", WAYS), ("is_async", (False, True))):
        test = pytest.mark.parametrize(name, values)(test)
    return test


QUESTION = {"question": "Refund?"}
USER = {"role": "user", "content": "Hi"}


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
        given = request_for(api, "stream", "Refund?")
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
        return {"answer": httpx.post(url, json=request_for("chat", "create", "Hi")).elapsed.total_seconds()}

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
from forkpoint.running.http_calls import install
sys.modules["httpx"] = sys.modules["httpx2"] = None
install()
print({"openai", "anthropic", "langchain_openai"} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.fixture
def in_app(debug, tmp_path):
    """Lets the user's own app run a graph, and gives its last snapshot."""

    async def run(graph):
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "app.sqlite")) as saver:
            await graph.copy({"checkpointer": saver}).ainvoke(QUESTION, {"configurable": {"thread_id": "t"}})

    def last_of(graph):
        # On the loop of later runs, since here the app and the debugger share one client.
        background.wait(run(graph))
        return debug(graph, tmp_path / "app.sqlite").thread("t").snapshot()

    return last_of


@every_way
def test_an_apps_call_is_rebuilt_sampled_and_continued_from(in_app, providers, api, way, is_async):
    is_parsed = way == "parse"
    (request,) = in_app(asking(providers, api, way, is_async)).requests()
    (sent,) = providers.bodies
    assert (request.rebuilt, request.body, request.reply) == (True, sent, None)

    providers.script({"refund": False} if is_parsed else [call("pay", token="t")])
    (reply,) = request.sample(1, system="Be kind.", model="other")
    assert providers.bodies[1] == json.loads(json.dumps(sent).replace(SYSTEM, "Be kind.")) | {
        "model": "other"
    }
    assert providers.requests[1].key == providers.requests[0].key

    made = reply.use()
    assert made.values["answer"] == ({"refund": False} if is_parsed else ["", [["pay", {"token": "t"}]]])
    if not is_parsed:
        typed = request.answer("Typed", tool_calls=[{"name": "pay"}]).use()
        assert typed.values["answer"] == ["Typed", [["pay", {}]]]
    assert (len(providers.requests), providers.refused) == (2, [])
    assert [each for each in made.calls() if each.made] == []


@each_api
def test_a_refused_sample_spoils_only_itself(debug, providers, api):
    (request,) = debug(asking(providers, api)).start(QUESTION).requests()
    providers.script(Fail(429, f"Slow down, {KEY}"))
    replies = request.sample(3)
    assert sorted(reply.message is None for reply in replies) == [False, False, True]
    assert "answered 429: Slow down, ••••••" in "".join(reply.error for reply in replies)


def test_a_sample_that_times_out_says_so(debug, providers):
    (request,) = debug(asking(providers, "chat", timeout=2)).start(QUESTION).requests()
    providers.script(Hang())
    assert "did not answer in time" in request.sample(1)[0].error


@pytest.mark.parametrize("is_async", [False, True])
def test_a_client_that_the_node_closes_still_samples(in_app, providers, is_async):
    def node(state):
        with providers.openai() as client:
            return {"answer": said(ask(client, "chat"))}

    async def anode(state):
        async with providers.openai(is_async=True) as client:
            return {"answer": said(await aask(client, "chat"))}

    (request,) = in_app(graph_of(anode if is_async else node)).requests()
    assert [reply.message.text for reply in request.sample(2)] == ["Heard: Refund?"] * 2


def test_another_model_on_azure_is_another_deployment(debug, providers):
    paths = []

    def answer(request):
        paths.append(request.url.path)
        return httpx.Response(200, json={"choices": [{"message": {"role": "assistant", "content": "Hi"}}]})

    client = httpx.Client(transport=httpx.MockTransport(answer), base_url=providers.url)

    def node(state):
        client.post("/openai/deployments/small/chat/completions", json={"model": "small", "messages": [USER]})

    debug(graph_of(node)).start(QUESTION).requests()[0].sample(1, model="large")
    assert [path.split("/")[3] for path in paths] == ["small", "large"]


KEPT = {
    "response": lambda response: response,
    "dump": lambda response: response.model_dump(),
    "turn": turn_of,
    "both": lambda response: {"turn": turn_of(response), "response": response},
}


def twice(providers, api, keep):
    client = client_for(providers, api)

    def node(state):
        first = ask(client, api, question="Plan")
        second = ask(client, api, question=f"Do {said(first)[0]}")
        return {"answer": [keep(first), keep(second)]}

    providers.script("this", "Done")
    return graph_of(node)


@each_api
@pytest.mark.parametrize("keep", KEPT.values(), ids=KEPT)
def test_an_earlier_reply_that_the_node_kept_is_not_asked_for_again(in_app, providers, api, keep):
    requests = in_app(twice(providers, api, keep)).requests()
    assert [request.body for request in requests] == providers.bodies
    assert [request.reply.text for request in requests] == ["this", "Done"]


@each_api
def test_an_earlier_reply_that_is_lost_is_asked_for_only_with_leave(in_app, providers, api):
    end = in_app(twice(providers, api, lambda response: len(said(response)[0])))
    with pytest.raises(EarlierCallError):
        end.requests()
    assert len(providers.requests) == 2
    providers.script("that")
    assert [r.messages[-1].text for r in end.requests(make_calls=True)] == ["Plan", "Do that"]


@each_api
def test_a_recorded_earlier_call_is_answered_from_its_record(debug, providers, api):
    end = debug(twice(providers, api, lambda response: said(response)[0])).start(QUESTION)
    made = end.requests()[1].answer("Typed").use()
    assert (made.values["answer"], len(providers.requests)) == (["this", "Typed"], 2)


@each_api
def test_a_loop_that_keeps_its_own_chat_shows_each_steps_reply(in_app, providers, api):
    client = client_for(providers, api)

    def node(state):
        return {"answer": [*state.get("answer", ()), USER, *turn_of(ask(client, api))]}

    providers.script([call("pay", token="a")], [call("pay", token="b")])
    end = in_app(
        StateGraph(State).add_sequence([("one", node), ("two", node)]).add_edge(START, "one").compile()
    )
    (request,) = end.requests()
    assert (request.reply.tool_calls[0]["args"], len(providers.requests)) == ({"token": "b"}, 2)


def test_calls_in_a_subgraph_and_on_a_nodes_own_threads_belong_to_that_node(debug, providers):
    client = providers.openai()

    def node(state):
        with ThreadPoolExecutor(1) as pool:
            return {"answer": said(pool.submit(ask, client, "chat").result())}

    outer = StateGraph(State).add_node("inner", graph_of(node)).add_edge(START, "inner").compile()
    (request,) = debug(outer).start(QUESTION).requests()
    assert (request.node, request.rebuilt, request.reply.text) == ("inner:ask", False, "Heard: Refund?")


def test_a_node_that_wants_several_choices_gets_the_given_reply_for_each(debug, providers):
    client = providers.openai()
    graph = graph_of(lambda state: {"answer": [c.message.content for c in ask(client, "chat", n=2).choices]})
    assert debug(graph).start(QUESTION).requests()[0].answer("Same").use().values["answer"] == ["Same"] * 2


@each_api
def test_stop_ends_a_stream_and_the_call_is_recorded_as_cut_off(debug, providers, api):
    providers.script(Hang(after_events=1))
    run = debug(asking(providers, api, "stream", is_async=True)).launch(QUESTION)
    wait_until(lambda: providers.requests)
    run.stop()
    (made,) = run.wait().calls()
    assert (made.error.startswith("CancelledError"), made.output_tokens) == (True, None)
