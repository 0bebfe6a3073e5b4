"""A step's model requests are rebuilt exactly and with nothing sent, and a reply can take another's place."""

import asyncio
import contextlib
import json
import operator
from dataclasses import dataclass, replace
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    dynamic_prompt,
)
from langchain_core.language_models import FakeListLLM
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableParallel
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted
from agents.world import refund, search
from forkpoint import EarlierCallError, ForkpointError, MissingSettingsError
from providers import Fail, call

each_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])


class Verdict(BaseModel):
    refund: bool
    reason: str


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    notes: Annotated[list, operator.add]


def single(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node").compile()


def made_by(thread, node=None):
    found = [thread.snapshot(step.id) for step in thread.timeline()]
    return [each for each in found if node is None or each.nodes == (node,)]


def texts(request):
    return [message.text for message in request.messages]


def unordered(bodies):
    return sorted(json.dumps(body, sort_keys=True) for body in bodies)


@pytest.fixture
def ran(debug, tmp_path):
    """Lets the app run a graph through `astream`, and gives its last snapshot."""

    def run(graph, *inputs, mode="values"):
        async def drive():
            async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "app.sqlite")) as saver:
                own = graph.copy({"checkpointer": saver})
                for each in inputs or [REQUEST]:
                    async for _ in own.astream(each, {"configurable": {"thread_id": "t"}}, stream_mode=mode):
                        pass

        asyncio.run(drive())
        return debug(graph, tmp_path / "app.sqlite").thread("t").snapshot()

    return run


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
def test_the_stored_reply_tells_whether_the_app_streamed(ran, providers, api, mode):
    providers.script("Hello")
    (request,) = ran(create_agent(providers.chat_model(api)), mode=mode).requests()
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
def test_each_way_of_calling_is_rebuilt_answered_and_recorded_once(ran, providers, way):
    if "events" in way and not hasattr(Scripted, "_iter_v2_events"):
        pytest.skip("This langchain-core has no stream_events")
    providers.reply = lambda body: "Hello there"
    last = ran(single(_ways(providers.chat_model())[way]))
    (request,) = last.requests()
    assert ([request.body], request.reply) == (providers.bodies, None)
    assert request.answer("Typed").use().values["notes"] == ["Typed"]
    assert len(providers.bodies) == 1
    (recorded,) = last.thread.snapshot(last.parent_id).run().requests()
    assert (recorded.rebuilt, recorded.body, recorded.reply.text) == (False, request.body, "Hello there")


def test_a_hold_gets_out_through_async_retry_and_fallback_middleware(ran, providers):
    providers.script("Hello")
    middleware = [ModelFallbackMiddleware(providers.chat_model("anthropic")), ModelRetryMiddleware()]
    requests = ran(create_agent(providers.chat_model(), middleware=middleware)).requests()
    assert [request.body for request in requests] == providers.bodies


@each_api
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_structured_output_goes_through_the_nodes_parser_and_router(ran, providers, api, method):
    model, after = providers.chat_model(api).with_structured_output(Verdict, method=method), []

    def judge(state):
        verdict = model.invoke(state["messages"])
        after.append(verdict)
        return {"notes": [verdict.refund]}

    graph = StateGraph(State).add_node(judge).add_node("pay", lambda state: None).add_edge(START, "judge")
    graph.add_conditional_edges("judge", lambda state: END if state["notes"][-1] else "pay")
    (request,) = ran(graph.compile()).requests()
    assert ([request.body], request.streamed, len(after)) == (providers.bodies, None, 1)
    assert request.response_format or request.tools[0].name == "Verdict"
    no = {"refund": False, "reason": "late"}
    typed = (
        request.answer(json.dumps(no))
        if request.response_format
        else request.answer(tool_calls=[call("Verdict", **no)])
    )
    made = typed.use()
    assert (made.values["notes"], made.next) == ([False], ("pay",))


def test_a_model_without_http_is_never_called_and_code_after_the_call_does_not_run(ran):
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

    last = ran(single(node))
    log.clear()
    (request,) = last.requests()
    assert (log, request.body, request.reply) == (["before"], None, last.values["messages"][-1])


def test_a_text_completion_model_is_refused_and_not_called(ran):
    model = FakeListLLM(responses=["a", "b", "c"])
    last = ran(single(lambda state: {"notes": [model.invoke("Hi")]}))
    with pytest.raises(ForkpointError, match="text completion"):
        last.requests()
    assert model.i == 1


def _echo(body):
    return f"re {body['messages'][-1]['content']}"


@pytest.mark.parametrize("is_reversed", [False, True])
def test_earlier_calls_are_answered_from_the_thread(ran, providers, is_reversed):
    model, providers.reply = providers.chat_model(), _echo

    def node(state):
        draft = model.invoke("draft")
        both = [draft, model.invoke(draft.text)]
        return {"messages": both[::-1] if is_reversed else both}

    first, second = ran(single(node)).requests()
    assert [first.body, second.body] == providers.bodies
    assert (first.reply.text, second.reply.text) == ("re draft", "re re draft")
    made = second.answer("Typed").use()
    assert sorted(message.text for message in made.values["messages"][1:]) == ["Typed", "re draft"]
    assert len(providers.bodies) == 2
    assert "re Other" in [message.text for message in first.answer("Other").use().values["messages"]]


def test_an_earlier_call_that_the_thread_lacks_is_made_only_when_allowed(ran, providers):
    model, providers.reply = providers.chat_model(), _echo

    def refine(draft):
        return model.invoke(draft.text)

    def node(state):
        return {"messages": [refine(model.invoke("draft"))]}

    last = ran(single(node))
    with pytest.raises(EarlierCallError) as refusal:
        last.requests()
    assert ([each.reply for each in refusal.value.calls], len(providers.bodies)) == ([None], 2)
    first, second = last.requests(make_calls=True)
    assert [first.body, second.body, first.body] == providers.bodies
    assert (first.reply, second.reply.text) == (None, "re re draft")
    assert second.answer("Typed").use().values["messages"][-1].text == "Typed"
    assert len(providers.bodies) == 3


def test_a_reply_is_not_given_to_a_later_call_that_the_thread_lacks(ran, providers):
    model, providers.reply = providers.chat_model(), _echo

    def node(state):
        reply = model.invoke("answer")
        return {"messages": [reply], "notes": [model.invoke(reply.text).text]}

    first, second = ran(single(node)).requests(make_calls=True)
    assert (first.reply.text, texts(second), second.reply) == ("re answer", ["re answer"], None)


def test_each_call_of_a_batch_is_a_request(ran, providers):
    model, providers.reply = providers.chat_model(), _echo
    requests = ran(single(lambda state: {"notes": (model | StrOutputParser()).batch([*"abc"])})).requests()
    assert ([*map(texts, requests)], len(providers.bodies)) == ([["a"], ["b"], ["c"]], 3)
    assert requests[1].answer("Typed").use().values["notes"] == ["re a", "Typed", "re c"]


def test_parallel_tasks_are_kept_apart_and_keep_their_results(ran, providers):
    model, providers.reply = providers.chat_model(), _echo
    graph = StateGraph(State).add_node("ask", lambda text: {"messages": [model.invoke(text)]})
    graph.add_conditional_edges(START, lambda state: [Send("ask", text) for text in "abc"])
    requests = ran(graph.compile()).requests()
    assert [(texts(each), each.reply.text) for each in requests] == [([x], f"re {x}") for x in "abc"]
    made = requests[1].answer("Typed").use()
    assert [message.text for message in made.values["messages"][1:]] == ["re a", "Typed", "re c"]
    assert [(each.rebuilt, each.reply.text) for each in made.requests()] == [
        (True, "re a"),
        (False, "Typed"),
        (True, "re c"),
    ]
    assert len(providers.bodies) == 3


def test_a_question_before_the_call_keeps_its_answer_and_one_after_it_is_asked_again(ran, providers):
    model, providers.reply = providers.chat_model(), _echo

    def node(state):
        reply = model.invoke(interrupt("topic?"))
        return {"messages": [reply], "notes": [interrupt(f"send {reply.text}?")]}

    (request,) = ran(single(node), REQUEST, Command(resume="cats"), Command(resume="yes")).requests()
    assert texts(request) == ["cats"]
    waiting = request.answer("Typed").use()
    assert [each.value for each in waiting.questions if each.pending] == ["send Typed?"]
    done = waiting.answer("yes")
    assert (done.values["messages"][-1].text, done.requests()[0].reply.text) == ("Typed", "Typed")
    assert len(providers.bodies) == 2


def test_a_reply_is_used_inside_a_subagent_and_no_tool_runs(debug, providers, effects):
    agent = AGENTS["deep"].on(providers)
    agent.run("app.sqlite")
    sent = len(providers.bodies)
    effects.clear()
    thread = debug(agent.graph, "app.sqlite").thread("t")
    inner = next(found for each in made_by(thread) if "tools" in each.next and (found := each.inner("tools")))
    (request,) = next(each for each in inner if each.nodes == ("model",)).requests()
    made = request.answer(tool_calls=[call("search", query="other")]).use()
    assert (made.path, made.nodes) == (("tools",), ("model",))
    assert made.values["messages"][-1].tool_calls[0]["args"] == {"query": "other"}
    assert (len(providers.bodies), effects) == (sent, [])
    assert "typed reply" in thread.snapshot(made.parent_id).step.summary
    assert "typed reply" in made.enclosing[0].step.summary
    assert made.run(allow="*").status.name == "done"


def test_a_reply_is_used_in_a_task_of_an_entrypoint(opened, effects):
    _, last = opened(AGENTS["functional"].graph)
    made = last.requests()[2].answer("Enough").use()
    assert ([message.text for message in made.values["messages"]][-1], effects) == ("Enough", [])


def test_a_nodes_own_call_after_its_subgraph(ran, providers):
    model, providers.reply = providers.chat_model(), _echo
    inner = create_agent(model)

    def node(state):
        found = inner.invoke({"messages": ["look"]})["messages"][-1]
        return {"messages": [model.invoke(found.text)]}

    requests = ran(single(node)).requests()
    assert [(each.node, texts(each)) for each in requests] == [
        ("node", ["re look"]),
        ("node:model", ["look"]),
    ]
    assert requests[0].answer("Typed").use().values["messages"][-1].text == "Typed"
    assert len(providers.bodies) == 2


def test_a_tool_that_may_call_a_model_is_not_said_to_have_called_none(ran, debug, providers):
    model = providers.chat_model()

    @tool
    def summarise() -> str:
        """Summarise."""
        return model.invoke("sum").text

    providers.script([call("summarise")], "Short", "Done")
    last = ran(graph := create_agent(model, [summarise]))
    (step,) = made_by(last.thread, "tools")
    with pytest.raises(ForkpointError, match="`summarise` may call a model"):
        step.requests()
    debug(graph, "app.sqlite").allow_tools("summarise")
    assert [each.body for each in step.requests()] == [providers.bodies[1]]


def test_the_request_that_failed_is_shown_and_can_be_answered(started, providers):
    model = providers.chat_model()
    providers.reply = lambda body: Fail(400, "Too long.")
    (request,) = started(single(lambda state: {"messages": [model.invoke("Hi")]}), REQUEST).requests()
    assert ([request.body], request.reply) == (providers.bodies, None)
    assert request.answer("Typed").use().values["messages"][-1].text == "Typed"


def test_a_reply_that_the_node_rejects_is_that_branchs_error(started):
    model = Scripted(role="7", turns=[[]])
    last = started(single(lambda state: {"notes": [int(model.invoke("Hi").text or 0)]}), REQUEST)
    assert "invalid literal" in last.requests()[0].answer("seven").use().error
    with pytest.raises(ForkpointError, match="`name`"):
        last.requests()[0].answer(tool_calls=[{"args": 1}])


@each_api
def test_a_sender_changes_only_what_the_prompt_changes(ran, providers, api):
    providers.reply = lambda body: "Hello"
    model = providers.chat_model(api, temperature=0.5, max_tokens=50)
    (request,) = ran(create_agent(model, [search, refund])).requests()
    prompt, sender = request._live().prompt, request._live().sender
    sender.send(prompt)
    tools = [prompt.tools[0], replace(prompt.tools[1], description="Never.")]
    parameters = {k: v for k, v in prompt.parameters.items() if k != "temperature"} | {"top_p": 0.5}
    sender.send(replace(prompt, model="other", tools=tools, parameters=parameters))
    first, again, changed = providers.bodies
    expected = json.loads(json.dumps(first).replace(refund.description, "Never."))
    del expected["temperature"]
    assert (again, changed) == (first, expected | {"model": "other", "top_p": 0.5})


@pytest.mark.parametrize("name", AGENTS)
def test_any_step_continues_from_a_reply_with_no_call_made(debug, providers, effects, name):
    agent = AGENTS[name].on(providers)
    agent.run("app.sqlite")
    sent = len(providers.bodies)
    effects.clear()
    thread = debug(agent.graph, "app.sqlite").thread("t")
    request = [request for snapshot in made_by(thread) for request in snapshot.requests()][-1]
    made = request.answer("Enough").use()
    assert (made.values["messages"][-1].text, made.requests()[-1].reply.text) == ("Enough", "Enough")
    assert (len(providers.bodies), effects) == (sent, [])
    assert (thread.calls()["kind"] == "model").sum() == sent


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


def test_parallel_tasks_of_an_entrypoint_have_their_own_replies(ran, providers):
    model, providers.reply = providers.chat_model(), _echo

    @task
    async def ask(text):
        await asyncio.sleep(0.05 * (text == "a"))
        return await model.ainvoke(text)

    @entrypoint()
    async def graph(request: dict):
        return [reply.text for reply in await asyncio.gather(*map(ask, "abc"))]

    requests = ran(graph).requests()
    assert [(texts(each), each.reply.text) for each in requests] == [([x], f"re {x}") for x in "abc"]
    assert requests[0].answer("Typed").use().values == ["Typed", "re b", "re c"]
    assert len(providers.bodies) == 3


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_that_a_node_makes_at_once_have_their_own_replies(ran, providers, is_async):
    model, providers.reply = providers.chat_model(), _echo
    both = RunnableParallel(a=(lambda _: "a") | model, b=(lambda _: "b") | model)

    async def gathering(state):
        return {"messages": await asyncio.gather(model.ainvoke("a"), model.ainvoke("b"))}

    node = gathering if is_async else lambda state: {"messages": [*both.invoke(None).values()]}
    requests = ran(single(node)).requests()
    assert sorted((texts(each), each.reply.text) for each in requests) == [(["a"], "re a"), (["b"], "re b")]


def test_middleware_that_asks_a_model_first_needs_that_call_made(ran, providers):
    providers.script({"tools": ["search"]}, "Hello", {"tools": ["search"]})
    graph = create_agent(providers.chat_model(), [search, refund], middleware=[LLMToolSelectorMiddleware()])
    last = ran(graph)
    with pytest.raises(EarlierCallError):
        last.requests()
    choosing, asking = last.requests(make_calls=True)
    assert ([choosing.body, asking.body], asking.reply.text) == (providers.bodies[:2], "Hello")


def test_a_chain_of_two_models_is_not_taken_for_one_call(ran, providers):
    model, providers.reply = providers.chat_model(), _echo
    chain = model | StrOutputParser() | model | StrOutputParser()
    last = ran(single(lambda state: {"notes": [chain.invoke("a")]}))
    with pytest.raises(EarlierCallError):
        last.requests()
    assert [*map(texts, last.requests(make_calls=True))] == [["a"], ["re a"]]
    assert len(providers.bodies) == 3


def test_a_node_with_a_retry_policy_and_a_loop_of_its_own_makes_one_request(ran, providers):
    model, providers.reply = providers.chat_model(), _echo

    def node(state):
        for _ in range(3):
            with contextlib.suppress(Exception):
                return {"messages": [model.invoke("a")]}
        raise ConnectionError

    graph = StateGraph(State).add_node(node, retry_policy=RetryPolicy(initial_interval=0.01))
    (request,) = ran(graph.add_edge(START, "node").compile()).requests()
    assert ([request.body], request.reply.text) == (providers.bodies, "re a")


def test_a_node_that_now_fails_before_its_call_says_so(ran, providers):
    model, prompts = providers.chat_model(), {"greeting": "Hi"}
    providers.script("Hello")
    last = ran(single(lambda state: {"messages": [model.invoke(prompts["greeting"])]}))
    prompts.clear()
    with pytest.raises(ForkpointError, match=r"fails before its call.*greeting"):
        last.requests()


def test_a_routers_call_follows_its_nodes(ran, providers):
    model, providers.reply = providers.chat_model(), _echo
    graph = StateGraph(State).add_node("node", lambda state: {"messages": [model.invoke("a")]})
    graph.add_node("more", lambda state: None).add_edge(START, "node")
    graph.add_conditional_edges("node", lambda state: "more" if model.invoke("on?").text == "yes" else END)
    own, routers = ran(graph.compile()).requests()
    assert ([own.body, routers.body], own.reply.text, routers.reply) == (providers.bodies, "re a", None)
    assert routers.answer("yes").use().next == ("more",)


def test_two_stored_replies_keep_their_calls_when_a_third_is_not_stored(ran, providers):
    model, providers.reply = providers.chat_model(), _echo

    def node(state):
        both = [model.invoke("a"), model.invoke("b")]
        return {"messages": both, "notes": [model.with_structured_output(Verdict).invoke("c").reason]}

    providers.script("re a", "re b", {"refund": True, "reason": "late"})
    requests = ran(single(node)).requests()
    assert [each.body for each in requests] == providers.bodies


@each_api
def test_a_response_format_can_be_changed_and_taken_away(ran, providers, api):
    model = providers.chat_model(api).with_structured_output(Verdict, method="json_schema")
    (request,) = ran(single(lambda state: {"notes": [model.invoke("Hi").reason]})).requests()
    prompt, sender = request._live().prompt, request._live().sender
    wanted = json.loads(
        json.dumps(prompt.response_format).replace("reason", "cause").replace("Reason", "Cause")
    )
    assert "cause" in json.loads(sender.send(replace(prompt, response_format=wanted)).text)
    providers.script("Free")
    sender.send(replace(prompt, response_format=None))
    assert "schema" not in json.dumps(providers.bodies[-1])
