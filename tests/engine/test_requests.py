"""A step's model requests are rebuilt exactly, and with nothing sent."""

import json
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    dynamic_prompt,
)
from langchain_core.language_models import FakeListLLM
from langchain_core.output_parsers import StrOutputParser
from langgraph.graph import START, StateGraph

from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted
from forkpoint import ForkpointError, MissingSettingsError
from model_steps import State, each_api, made_by, single


def unordered(bodies):
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)


@pytest.mark.parametrize(
    ("name", "api"), [*((name, "chat") for name in AGENTS), ("deep", "anthropic"), ("sync", "responses")]
)
def test_the_rebuilt_requests_are_those_that_the_app_sent(debug, providers, effects, name, api):
    agent = AGENTS[name].on(providers, api)
    agent.run("app.sqlite")
    sent = providers.bodies
    effects.clear()
    thread = debug(agent.graph, "app.sqlite").thread("t")
    requests = [request for snapshot in made_by(thread) for request in snapshot.requests()]
    assert unordered(request.body for request in requests) == unordered(sent)
    assert all(request.rebuilt and request.reply and request.streamed is False for request in requests)
    assert (providers.bodies, effects) == (sent, [])


@each_api
@pytest.mark.parametrize("mode", ["values", "messages"])
def test_the_stored_reply_tells_whether_the_app_streamed(streamed, providers, api, mode):
    providers.script("Hello")
    (request,) = streamed(create_agent(providers.chat_model(api)), mode=mode).requests()
    assert (request.streamed, [request.body]) == (mode == "messages", providers.bodies)


def _ways(model):
    async def astream(state):
        return {"notes": ["".join([piece.text async for piece in model.astream("Hi")])]}

    async def ainvoke(state):
        return {"notes": [await (model | StrOutputParser()).ainvoke("Hi")]}

    def events(state):
        return {"notes": [model.stream_events("Hi", version="v3").output.text]}

    async def aevents(state):
        return {"notes": [(await (await model.astream_events("Hi", version="v3"))).text]}

    def careful(state):
        try:
            return {"notes": [model.with_retry().with_fallbacks([model]).invoke("Hi").text]}
        except Exception:
            return {"notes": ["gave up"]}

    def stream(state):
        return {"notes": ["".join(piece.text for piece in model.stream("Hi"))]}

    return {each.__name__: each for each in (stream, astream, ainvoke, events, aevents, careful)}


@pytest.mark.parametrize("way", _ways(None))
def test_each_way_of_calling_is_rebuilt_answered_and_recorded_once(streamed, providers, way):
    if "events" in way and not hasattr(Scripted, "_iter_v2_events"):
        pytest.skip("This langchain-core has no stream_events")
    providers.reply = lambda body: "Hello there"
    last = streamed(single(_ways(providers.chat_model())[way]))
    (request,) = last.requests()
    assert ([request.body], request.reply) == (providers.bodies, None)
    assert request.answer("Typed").use().values["notes"] == ["Typed"]
    assert len(providers.bodies) == 1
    (recorded,) = last.thread.snapshot(last.parent_id).run().requests()
    assert (recorded.rebuilt, recorded.body, recorded.reply.text) == (False, request.body, "Hello there")


def test_a_hold_gets_out_through_async_retry_and_fallback_middleware(streamed, providers):
    providers.script("Hello")
    middleware = [ModelFallbackMiddleware(providers.chat_model("anthropic")), ModelRetryMiddleware()]
    requests = streamed(create_agent(providers.chat_model(), middleware=middleware)).requests()
    assert [request.body for request in requests] == providers.bodies


def test_a_model_without_http_is_never_called_and_code_after_the_call_does_not_run(streamed):
    log = []

    class Counted(Scripted):
        def _generate(self, *args, **kwargs):
            log.append("model")
            return super()._generate(*args, **kwargs)

    def node(state):
        log.append("before")
        reply = Counted(role="clerk", turns=["Hello"]).invoke(state["messages"])
        log.append("after")
        return {"messages": [reply]}

    last = streamed(single(node))
    log.clear()
    (request,) = last.requests()
    assert (log, request.body, request.reply) == (["before"], None, last.values["messages"][-1])


def test_a_text_completion_model_is_refused_and_not_called(streamed):
    model = FakeListLLM(responses=["a", "b", "c"])
    last = streamed(single(lambda state: {"notes": [model.invoke("Hi")]}))
    with pytest.raises(ForkpointError, match="text completion"):
        last.requests()
    assert model.i == 1


def test_a_subagents_request_gets_the_apps_context(app, debug, providers):
    @dataclass
    class Context:
        tone: str

    @dynamic_prompt
    def toned(request):
        return f"Be {request.runtime.context.tone}."

    inner = create_agent(providers.chat_model(), middleware=[toned], context_schema=Context)
    graph = StateGraph(State, Context).add_node("inner", inner).add_edge(START, "inner").compile()
    providers.script("Hello")
    own = app(graph)
    own.run(REQUEST, context=Context("brief"))
    with pytest.raises(MissingSettingsError):
        debug(graph, own.path).thread("t").snapshot().requests()
    (request,) = debug(graph, own.path, context=Context("brief")).thread("t").snapshot().requests()
    assert (request.node, [request.body]) == ("inner:model", providers.bodies)


def test_a_node_that_now_fails_before_its_call_says_so(streamed, providers):
    model, prompts = providers.chat_model(), {"greeting": "Hi"}
    providers.script("Hello")
    last = streamed(single(lambda state: {"messages": [model.invoke(prompts["greeting"])]}))
    prompts.clear()
    with pytest.raises(ForkpointError, match=r"fails before its call.*greeting"):
        last.requests()
