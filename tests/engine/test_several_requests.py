"""Where a step calls models several times, each request is matched with its own reply."""

import asyncio
import contextlib

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    LLMToolSelectorMiddleware,
)
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableParallel
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy

from agents.world import refund, search
from forkpoint import EarlierCallError, ForkpointError
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.prompts import ReadPrompt, RebuildPrompts
from forkpoint.service.service import LocalEngine
from model_steps import State, Verdict, echo, made_by, single, texts
from providers import call


@pytest.mark.parametrize("is_reversed", [False, True])
def test_earlier_calls_are_answered_from_the_thread(streamed, providers, is_reversed):
    model, providers.reply = providers.chat_model(), echo

    def node(state):
        draft = model.invoke("draft")
        both = [draft, model.invoke(draft.text)]
        return {"messages": both[::-1] if is_reversed else both}

    first, second = streamed(single(node)).requests()
    assert [first.body, second.body] == providers.bodies
    assert (first.reply.text, second.reply.text) == ("re draft", "re re draft")
    made = second.answer("Typed").use()
    assert sorted(message.text for message in made.values["messages"][1:]) == ["Typed", "re draft"]
    assert len(providers.bodies) == 2
    assert "re Other" in [message.text for message in first.answer("Other").use().values["messages"]]


def test_an_earlier_call_that_the_thread_lacks_is_made_only_when_allowed(streamed, providers):
    model, providers.reply = providers.chat_model(), echo

    def refine(draft):
        return model.invoke(draft.text)

    def node(state):
        return {"messages": [refine(model.invoke("draft"))]}

    last = streamed(single(node))
    with pytest.raises(EarlierCallError) as refusal:
        last.requests()
    assert ([each.reply for each in refusal.value.calls], len(providers.bodies)) == ([None], 2)
    first, second = last.requests(make_calls=True)
    assert [first.body, second.body, first.body] == providers.bodies
    assert (first.reply, second.reply.text) == (None, "re re draft")
    assert second.answer("Typed").use().values["messages"][-1].text == "Typed"
    assert len(providers.bodies) == 3


def test_a_reply_is_not_given_to_a_later_call_that_the_thread_lacks(streamed, providers):
    model, providers.reply = providers.chat_model(), echo

    def node(state):
        reply = model.invoke("answer")
        return {"messages": [reply], "notes": [model.invoke(reply.text).text]}

    first, second = streamed(single(node)).requests(make_calls=True)
    assert (first.reply.text, texts(second), second.reply) == ("re answer", ["re answer"], None)


def test_each_call_of_a_batch_is_a_request(streamed, providers):
    model, providers.reply = providers.chat_model(), echo
    requests = streamed(
        single(lambda state: {"notes": (model | StrOutputParser()).batch([*"abc"])})
    ).requests()
    assert ([*map(texts, requests)], len(providers.bodies)) == ([["a"], ["b"], ["c"]], 3)
    assert requests[1].answer("Typed").use().values["notes"] == ["re a", "Typed", "re c"]


def test_a_nodes_own_call_after_its_subgraph(streamed, providers):
    model, providers.reply = providers.chat_model(), echo
    inner = create_agent(model)

    def node(state):
        found = inner.invoke({"messages": ["look"]})["messages"][-1]
        return {"messages": [model.invoke(found.text)]}

    requests = streamed(single(node)).requests()
    assert [(each.node, texts(each)) for each in requests] == [
        ("node", ["re look"]),
        ("node:model", ["look"]),
    ]
    assert requests[0].answer("Typed").use().values["messages"][-1].text == "Typed"
    assert len(providers.bodies) == 2


def test_a_tool_that_may_call_a_model_is_not_said_to_have_called_none(streamed, debug, providers):
    model = providers.chat_model()

    @tool
    def summarise() -> str:
        """Summarise."""
        return model.invoke("sum").text

    providers.script([call("summarise")], "Short", "Done")
    last = streamed(graph := create_agent(model, [summarise]))
    (step,) = made_by(last.thread, "tools")
    with pytest.raises(ForkpointError, match="`summarise` may call a model"):
        step.requests()
    debug(graph, "app.sqlite").allow_tools("summarise")
    assert [each.body for each in step.requests()] == [providers.bodies[1]]


def test_a_node_that_answers_a_call_with_a_model_is_not_said_to_have_called_none(app, debug, providers):
    model = providers.chat_model()

    def reflect(state):
        (submitted,) = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(model.invoke("Good?").text, tool_call_id=submitted["id"])]}

    builder = StateGraph(State).add_node(reflect).add_node("tools", ToolNode([search]))
    graph = builder.add_edge(START, "reflect").compile()
    app(graph).run({"messages": [AIMessage("", tool_calls=[{"name": "Info", "args": {}, "id": "c"}])]})
    debugger = debug(graph, "app.sqlite")
    step = debugger.thread("t").snapshot()
    with pytest.raises(ForkpointError, match="`Info` may call a model"):
        step.requests()
    engine, place = LocalEngine(debugger), Place("t", step.id)
    engine.ask(RebuildPrompts(place))
    assert engine.ask(ReadPrompt(place, Folds())).needs_tool == "Info"
    debugger.allow_tools("Info")
    (request,) = step.requests()
    assert texts(request) == ["Good?"] and len(providers.bodies) == 1
    assert request.answer("Typed").use().values["messages"][-1].text == "Typed"


def test_parallel_tasks_of_an_entrypoint_have_their_own_replies(streamed, providers):
    model, providers.reply = providers.chat_model(), echo

    @task
    async def ask(text):
        await asyncio.sleep(0.05 * (text == "a"))
        return await model.ainvoke(text)

    @entrypoint()
    async def graph(request: dict):
        return [reply.text for reply in await asyncio.gather(*map(ask, "abc"))]

    requests = streamed(graph).requests()
    assert [(texts(each), each.reply.text) for each in requests] == [([x], f"re {x}") for x in "abc"]
    assert requests[0].answer("Typed").use().values == ["Typed", "re b", "re c"]
    assert len(providers.bodies) == 3


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_that_a_node_makes_at_once_have_their_own_replies(streamed, providers, is_async):
    model, providers.reply = providers.chat_model(), echo
    both = RunnableParallel(a=(lambda _: "a") | model, b=(lambda _: "b") | model)

    async def gathering(state):
        return {"messages": await asyncio.gather(model.ainvoke("a"), model.ainvoke("b"))}

    node = gathering if is_async else lambda state: {"messages": [*both.invoke(None).values()]}
    requests = streamed(single(node)).requests()
    assert sorted((texts(each), each.reply.text) for each in requests) == [(["a"], "re a"), (["b"], "re b")]


def test_middleware_that_asks_a_model_first_needs_that_call_made(streamed, providers):
    providers.script({"tools": ["search"]}, "Hello", {"tools": ["search"]})
    graph = create_agent(providers.chat_model(), [search, refund], middleware=[LLMToolSelectorMiddleware()])
    last = streamed(graph)
    with pytest.raises(EarlierCallError):
        last.requests()
    choosing, asking = last.requests(make_calls=True)
    assert ([choosing.body, asking.body], asking.reply.text) == (providers.bodies[:2], "Hello")


def test_a_chain_of_two_models_is_not_taken_for_one_call(streamed, providers):
    model, providers.reply = providers.chat_model(), echo
    chain = model | StrOutputParser() | model | StrOutputParser()
    last = streamed(single(lambda state: {"notes": [chain.invoke("a")]}))
    with pytest.raises(EarlierCallError):
        last.requests()
    assert [*map(texts, last.requests(make_calls=True))] == [["a"], ["re a"]]
    assert len(providers.bodies) == 3


def test_a_node_with_a_retry_policy_and_a_loop_of_its_own_makes_one_request(streamed, providers):
    model, providers.reply = providers.chat_model(), echo

    def node(state):
        for _ in range(3):
            with contextlib.suppress(Exception):
                return {"messages": [model.invoke("a")]}
        raise ConnectionError

    graph = StateGraph(State).add_node(node, retry_policy=RetryPolicy(initial_interval=0.01))
    (request,) = streamed(graph.add_edge(START, "node").compile()).requests()
    assert ([request.body], request.reply.text) == (providers.bodies, "re a")


def test_a_routers_call_follows_its_nodes(streamed, providers):
    model, providers.reply = providers.chat_model(), echo
    graph = StateGraph(State).add_node("node", lambda state: {"messages": [model.invoke("a")]})
    graph.add_node("more", lambda state: None).add_edge(START, "node")
    graph.add_conditional_edges("node", lambda state: "more" if model.invoke("on?").text == "yes" else END)
    own, routers = streamed(graph.compile()).requests()
    assert ([own.body, routers.body], own.reply.text, routers.reply) == (providers.bodies, "re a", None)
    assert routers.answer("yes").use().next == ("more",)


def test_two_stored_replies_keep_their_calls_when_a_third_is_not_stored(streamed, providers):
    model, providers.reply = providers.chat_model(), echo

    def node(state):
        both = [model.invoke("a"), model.invoke("b")]
        return {"messages": both, "notes": [model.with_structured_output(Verdict).invoke("c").reason]}

    providers.script("re a", "re b", {"refund": True, "reason": "late"})
    requests = streamed(single(node)).requests()
    assert [each.body for each in requests] == providers.bodies


class Clerk:
    def __init__(self, model):
        self.model, self.refunded = model, []

    def ask(self, state):
        return {"messages": [self.model.invoke(state["messages"])]}

    def act(self, state):
        (asked,) = state["messages"][-1].tool_calls
        self.refunded.append(asked["args"]["order"])
        return {"messages": [ToolMessage("Done", tool_call_id=asked["id"])]}


def test_a_rebuild_does_not_run_a_tool_node_whose_class_has_a_model_for_another_node(app, debug, providers):
    clerk = Clerk(providers.chat_model())
    providers.script([call("refund", order="77")])
    graph = StateGraph(State).add_sequence([clerk.ask, clerk.act]).add_edge(START, "ask").compile()
    app(graph).run({"messages": ["Refund 77"]})
    debugger = debug(graph, "app.sqlite")
    debugger.allow_tools("refund")
    assert (debugger.thread("t").snapshot().requests(), clerk.refunded) == ([], ["77"])
    assert debugger.plan_check().summary.startswith("1 thread, 1 task")
