"""The rule for tools in nodes and tools that people write themselves."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage, get_buffer_string
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from agents import world
from agents.catalog import REQUEST
from agents.model import Scripted, call
from agents.world import pay, refund, search
from tool_loops import changed, first, listed, loop, refunding, results


class State(MessagesState):
    last: object


class Page(BaseModel):
    text: str


@tool
def fetch(query: str) -> Page:
    """Fetch a page."""
    return Page(text=search.invoke(query))


def asked(state):
    return state["messages"][-1].tool_calls


def decorating(state):
    found = search.invoke(asked(state)[0]["args"])
    return {"messages": [ToolMessage(f"Found: {found}", tool_call_id=asked(state)[0]["id"])], "last": found}


def unpacking(state):
    page = fetch.invoke(asked(state)[0]["args"])
    return {"messages": [ToolMessage(page.text, tool_call_id=asked(state)[0]["id"])]}


def routing(state):
    return Command(update={"messages": [search.invoke(each) for each in asked(state)], "last": 1})


def exclaimed(update):
    return {"messages": [m.model_copy(update={"content": f"{m.content}!"}) for m in update["messages"]]}


def with_functions(state):
    world.effects.extend(each["args"]["query"] for each in asked(state))
    return {"messages": [ToolMessage(str(len(world.effects)), tool_call_id=c["id"]) for c in asked(state)]}


NODES = {
    "decorating": decorating,
    "routing": routing,
    "functions": with_functions,
    "fallbacks": ToolNode([search]).with_fallbacks([RunnableLambda(lambda state: {})], exception_key="error"),
    "adding": lambda state: ToolNode([search]).invoke(state) | {"last": 2},
    "wrapping": lambda state: exclaimed(ToolNode([search]).invoke(state)),
    "chained": ToolNode([search]) | exclaimed,
    "unpacking": unpacking,
}


@pytest.mark.parametrize("name", NODES)
def test_an_unchanged_replay_ends_as_the_app_did(opened, effects, name):
    queries = "a" if name in ("decorating", "unpacking") else "ab"
    wanted = [call("fetch" if name == "unpacking" else "search", query=query) for query in queries]
    _, end = opened(loop(NODES[name], wanted, state=State)[0])
    for _ in range(2):
        again = first(end).run()
        assert (again.status.name, results(again), effects) == ("done", results(end), [])
        assert again.values.get("last") == end.values.get("last")


def test_a_node_of_plain_functions_makes_all_its_calls_or_none(opened, effects):
    graph, model = loop(with_functions, [call("search", query="a")])
    debugger, end = opened(graph)
    assert [verdict.outcome for verdict in debugger.check("tools")] == ["skipped"]
    assert [*first(end).repeat(2)["_status"]] == ["done"] * 2
    changed(model, call("search", query="a"), call("search", query="b"))
    assert [recorded for *_, recorded in listed(first(end).run(pause_before=["tools"]))] == [False, False]
    paused = first(end).run()
    assert (paused.status.detail, effects) == ('needs search("a"), needs search("b")', [])
    assert (paused.run().status.name, effects) == ("done", ["a", "b"])


def test_a_node_of_plain_functions_that_asks_first_does_not_act_again(opened, effects):
    def node(state):
        if interrupt("Sure?") == "yes":
            return with_functions(state)
        return {"messages": [ToolMessage("declined", tool_call_id=asked(state)[0]["id"])]}

    debugger, end = opened(loop(node, [call("search", query="a")])[0], "yes")
    assert [verdict.outcome for verdict in debugger.check("tools")] == ["skipped"]
    assert results(first(end).run().answer("no")) == ["declined"]
    assert (results(first(end).run().answer("yes")), effects) == (results(end), [])


def test_a_failure_that_the_node_caught_is_not_replayed_as_a_success(opened):
    @tool
    def broken() -> str:
        """Fail."""
        raise ConnectionError("down")

    def node(state):
        try:
            text, status = broken.invoke({}), "success"
        except ConnectionError as error:
            text, status = str(error), "error"
        message = ToolMessage(text, tool_call_id=asked(state)[0]["id"], status=status)
        return {"messages": [message], "last": status}

    _, end = opened(loop(node, [call("broken")], state=State)[0])
    assert first(end).run().values["last"] == "error"


def test_a_node_that_only_reads_open_calls_is_not_held(opened):
    builder = StateGraph(State).add_edge(START, "ask").add_edge("ask", "report")
    builder.add_node(
        "ask", lambda state: {"messages": [AIMessage("", tool_calls=[call("end") | {"id": "1"}])]}
    )
    builder.add_node("report", lambda state: {"last": get_buffer_string(state["messages"])})
    assert first(opened(builder.compile())[1]).run().status.name == "done"


def test_a_call_that_is_held_on_a_thread_pauses_its_node(opened, effects):
    def node(state):
        made = []
        thread = threading.Thread(target=lambda: made.append(pay.invoke(asked(state)[0])))
        thread.start()
        thread.join()
        return {"messages": [made[0]]}

    graph, model = loop(node, [call("pay", amount=1)])
    _, end = opened(graph)
    changed(model, call("pay", amount=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading, "excepthook", lambda _: None)
        assert (first(end).run().status.detail, effects) == ("needs pay(2)", [])


def test_what_an_allowed_tool_calls_on_a_thread_is_part_of_it(opened, effects):
    @tool
    def look(query: str) -> str:
        """Search on another thread."""
        with ThreadPoolExecutor() as pool:
            return pool.submit(search.invoke, query).result()

    _, end = opened(loop(ToolNode([look]), [call("look", query="q")])[0])
    assert (first(end).run(allow="look").status.name, effects) == ("done", ["search q"])


@tool
async def slow() -> str:
    """Act, and take a while."""
    world.effects.append("slow")
    await asyncio.sleep(0.3)
    return "ok"


def test_a_call_beside_a_held_one_acts_once(opened, effects):
    async def node(state):
        tools = {"slow": slow, "refund": refund}
        return {"messages": await asyncio.gather(*(tools[c["name"]].ainvoke(c) for c in asked(state)))}

    graph, model = refunding(RunnableLambda(lambda state: asyncio.run(node(state)), node))
    debugger, end = opened(graph)
    debugger.allow_tools("slow")
    changed(model, call("slow"), call("refund", order="7"))
    assert (first(end).run().run().status.name, effects) == ("done", ["slow", "refund 7"])


def test_a_call_beside_a_held_subagent_acts_once(opened, effects):
    inner = Scripted(role="inner", turns=["Done"])
    agent = create_agent(inner, [refund])

    @tool
    def delegate(job: str) -> str:
        """Hand over a job."""
        return agent.invoke({"messages": [("user", job)]})["messages"][-1].content

    graph, model = loop(ToolNode([delegate, slow]), [call("delegate", job="1")])
    _, end = opened(graph)
    inner.turns.insert(0, [call("refund", order="7")])
    changed(model, call("delegate", job="2"), call("slow"))
    assert (first(end).run().run().run().status.name, effects) == ("done", ["slow", "refund 7"])


def test_subgraphs_side_by_side_keep_their_own_results(opened, effects):
    inner, _ = loop(routing, [call("search", query="q"), call("search", query="r")], state=State)

    async def node(state):
        ends = await asyncio.gather(*(inner.ainvoke(REQUEST) for _ in range(3)))
        return {"last": [end["messages"][-1].content for end in ends]}

    def in_turn(state):
        return {"last": [inner.invoke(REQUEST)["messages"][-1].content for _ in range(3)]}

    graph = StateGraph(State).add_node("all", RunnableLambda(in_turn, node)).add_edge(START, "all").compile()
    _, end = opened(graph)
    assert [first(end).run().values.get("last") for _ in range(3)] == [end.values["last"]] * 3
    assert effects == []


def test_repeat_does_not_enter_a_failed_tool_that_is_not_allowed(debug, app, effects):
    inner = StateGraph(State).add_node("fail", lambda state: 1 / 0).add_edge(START, "fail").compile()

    @tool
    def settle(amount: int) -> str:
        """Pay, and then report."""
        return pay.invoke({"amount": amount}) + str(inner.invoke({"messages": []}))

    graph, _ = loop(ToolNode([settle]), [call("settle", amount=1)])
    own = app(graph)
    with pytest.raises(ZeroDivisionError):
        own.run(REQUEST)
    statuses = debug(graph, own.path).thread("t").snapshot().repeat(3)["_status"]
    assert ([*statuses], effects) == (["needs settle(1)"] * 3, ["pay 1"])


def test_real_calls_takes_a_single_id(opened, effects):
    _, end = opened(refunding()[0])
    past = end.thread.snapshot(end.thread.steps_of("llm")[0].id)
    past.run(real_calls=past.upcoming_calls()[0].call.id)
    assert effects == ["refund 1"]
