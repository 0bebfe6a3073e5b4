"""Prompts, the playground, bisect and totals on other people's agents, through real clients over HTTP."""

import asyncio
import json
from dataclasses import replace

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from pydantic import BaseModel

from agents.catalog import AGENTS, REQUEST
from agents.model import call
from agents.world import balance
from forkpoint import RunOptions
from graphs import build
from providers import KEY, Usage

each_agent = pytest.mark.parametrize("name", AGENTS)
each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])


class Verdict(BaseModel):
    """What to do about the order."""

    refund: bool
    token: str


@pytest.fixture
def ran(providers, debug, effects):
    """Lets the app run an agent, and gives its thread and the bodies that it sent."""

    def run(agent, inputs=None):
        agent.run("app.sqlite", inputs=inputs)
        sent = providers.bodies
        providers.requests.clear()
        effects.clear()
        return debug(agent.graph, "app.sqlite").thread("t"), sent

    return run


def steps_of(thread):
    """Every snapshot of the thread, those inside subgraphs too."""
    return [thread.snapshot(id) for id in thread._history.ledger.entries()]


def requests_of(thread):
    found = {}
    for snapshot in steps_of(thread):
        for request in snapshot.requests():
            found[request._call.task_id, request._call.order] = request
    return [*found.values()]


def as_texts(bodies):
    return sorted(json.dumps(body, indent=1, sort_keys=True) for body in bodies)


def assert_rebuilt_as_sent(thread, sent, providers, effects):
    assert as_texts(request.body for request in requests_of(thread)) == as_texts(sent)
    assert (providers.requests, effects) == ([], [])


@each_agent
@pytest.mark.parametrize(
    ("api", "streaming"), [("chat", False), ("chat", True), ("responses", False), ("anthropic", True)]
)
def test_each_rebuilt_request_is_the_one_that_the_app_sent(ran, providers, effects, name, api, streaming):
    settings = {"streaming": True} if streaming else {}
    thread, sent = ran(AGENTS[name].on(providers, api, temperature=0.5, **settings))
    assert {bool(body.get("stream")) for body in sent} == {streaming}
    assert_rebuilt_as_sent(thread, sent, providers, effects)


@pytest.mark.parametrize("name", ["approval", "deep", "supervisor"])
def test_an_agent_that_the_app_awaited_is_rebuilt_too(ran, providers, effects, name):
    thread, sent = ran(replace(AGENTS[name].on(providers), is_async=True))
    assert_rebuilt_as_sent(thread, sent, providers, effects)


@each_api
@pytest.mark.parametrize("strategy", [ProviderStrategy, ToolStrategy])
@pytest.mark.parametrize("is_async", [False, True])
def test_structured_output_is_rebuilt_sampled_and_parsed(ran, providers, effects, api, strategy, is_async):
    model = providers.chat_model(api, "judge", [[call("balance", account="a")], "Judged"])
    graph = create_agent(model, [balance], response_format=strategy(Verdict))
    thread, sent = ran(replace(AGENTS["sync"], built=graph, is_async=is_async))
    assert_rebuilt_as_sent(thread, sent, providers, effects)

    verdict = {"refund": False, "token": "other"}
    providers.script(verdict if strategy is ProviderStrategy else [call("Verdict", **verdict)])
    [reply] = thread.snapshot().requests()[-1].sample(1)
    assert providers.bodies == sent[-1:]
    assert reply.use().values["structured_response"] == Verdict(**verdict)


@each_api
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_a_nodes_own_structured_output_is_rebuilt_and_parsed(ran, providers, effects, api, method):
    judge = providers.chat_model(api).with_structured_output(Verdict, method=method)
    graph = build("start>judge", {"judge": lambda state: {"log": [judge.invoke("Decide.").token]}}).compile()
    thread, sent = ran(replace(AGENTS["sync"], built=graph), [{"x": 0}])
    assert_rebuilt_as_sent(thread, sent, providers, effects)

    verdict = {"refund": False, "token": "other"}
    providers.script(verdict if method == "json_schema" else [call("Verdict", **verdict)])
    [reply] = thread.snapshot().requests()[0].sample(1)
    assert providers.bodies == sent
    assert reply.use().values["log"] == ["other"]


@pytest.mark.parametrize("name", ["sync", "async", "deep"])
def test_an_app_that_streams_its_graph_differs_only_in_streaming(providers, debug, effects, name):
    graph, config = AGENTS[name].on(providers).graph, {"configurable": {"thread_id": "t"}}

    async def stream():
        async with AsyncSqliteSaver.from_conn_string("app.sqlite") as saver:
            own = graph.copy({"checkpointer": saver})
            async for _ in own.astream(REQUEST, config, stream_mode="messages", subgraphs=True):
                pass

    if AGENTS[name].is_async:
        asyncio.run(stream())
    else:
        with SqliteSaver.from_conn_string("app.sqlite") as saver:
            [
                *graph.copy({"checkpointer": saver}).stream(
                    REQUEST, config, stream_mode="messages", subgraphs=True
                )
            ]
    requests = requests_of(debug(graph, "app.sqlite").thread("t"))
    assert all(body["stream"] for body in providers.bodies)
    assert False not in {request.streamed for request in requests}
    assert as_texts(request.body | {"stream": True} for request in requests) == as_texts(providers.bodies)


@each_agent
@pytest.mark.parametrize("stream", [False, True])
def test_a_run_here_records_each_request_as_sent(providers, debug, name, stream):
    agent = AGENTS[name].on(providers)
    end = debug(agent.graph).launch(REQUEST, options=RunOptions(stream=stream)).wait()
    for answer in agent.answers:
        end = end.answer(answer)
    requests = requests_of(end.thread)
    assert not any(request.rebuilt for request in requests)
    assert as_texts(request.body for request in requests) == as_texts(providers.bodies)


@each_agent
def test_the_playground_sends_only_what_was_changed(ran, providers, effects, name, tmp_path):
    thread, _ = ran(AGENTS[name].on(providers))
    for request in requests_of(thread):
        providers.requests.clear()
        replies = request.sample(2, temperature=0.25, model="gpt-4o")
        assert [reply.error for reply in replies] == ["", ""]
        assert providers.bodies == [request.body | {"temperature": 0.25, "model": "gpt-4o"}] * 2
    [reply] = request.sample(1, system="Be brief.")
    system = providers.bodies[-1]["messages"][0]
    assert system["role"] == "system"
    assert system["content"] in ("Be brief.", [{"type": "text", "text": "Be brief."}])
    assert (reply.error, effects, providers.refused) == ("", [], [])
    assert not any(KEY.encode() in file.read_bytes() for file in (tmp_path / "workspace").iterdir())


@each_agent
def test_the_graph_goes_on_from_a_sampled_reply_at_each_call(ran, providers, effects, name):
    thread, _ = ran(AGENTS[name].on(providers))
    for request in requests_of(thread):
        providers.script("Changed my mind")
        [reply] = request.sample(1)
        providers.requests.clear()
        made = reply.use()
        assert made.values["messages"][-1].text == "Changed my mind"
        assert (providers.requests, effects) == ([], [])
        assert (made.run().error, providers.refused) == (None, [])


@each_agent
def test_totals_count_each_call_once(ran, providers, name):
    providers.usage = Usage(input=1000, output=100, cached=400, reasoning=30)
    thread, sent = ran(AGENTS[name].on(providers))
    totals = thread.totals().sum(numeric_only=True)
    counts = totals[["model_calls", "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens"]]
    assert [*counts] == [len(sent) * each for each in (1, 1000, 100, 400, 30)]
    # gpt-4o-mini, in dollars for a million tokens: 0.15 read, 0.075 cached, 0.60 written.
    assert totals.cost == pytest.approx(len(sent) * (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6)


def test_bisect_finds_the_decision_inside_a_deep_agents_subagent(ran, providers):
    turns = iter([[call("write_file", file_path="/notes.md", content="wrong")]])

    def researcher(body):
        said = [message["content"] for message in body["messages"]]
        if said[1] == "research CDC" and len(said) == 4:
            return next(turns, "No notes")

    providers.reply = researcher
    thread, _ = ran(AGENTS["deep"].on(providers))
    found = thread.snapshot().bisect("'/notes.md' in files", allow="*")
    assert (found.verdict, found.step.nodes, len(found.step.path)) == ("found", ("model",), 1)
    assert found.step.values["messages"][0].text == "research CDC"
    assert len(found.step.values["messages"]) == 4
    assert "/notes.md" not in found.good.values["files"]
