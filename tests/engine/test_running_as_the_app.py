"""What works under `invoke` or `ainvoke` works in a run, and touches nothing of the app's."""

import asyncio
import operator
import sqlite3
import threading
import time
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.config import get_store
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.store.memory import InMemoryStore

import internals
from agents.catalog import REQUEST
from agents.model import Scripted, call
from forkpoint import ForkpointError
from graphs import before, texts


class Log(TypedDict):
    log: Annotated[list, operator.add]


def chain(*nodes, state=Log, **settings):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0][0]).compile(**settings)


def noting(name, ran):
    return name, lambda state: ran.append(name) or {"log": [name]}


def first(end):
    return end.thread.snapshot(end.thread.timeline()[0].id)


@pytest.mark.parametrize("is_async", [False, True])
def test_tasks_beside_a_failure_finish_and_are_kept(debug, is_async):
    ran, failures, has_failed = [], [True], threading.Event()

    def slow(name):
        def node(state):
            has_failed.wait(10)
            time.sleep(0.1)
            ran.append(name)
            return {"log": [name]}

        async def anode(state):
            return await asyncio.to_thread(node, state)

        return anode if is_async else node

    def bad(state):
        has_failed.set()
        if failures and failures.pop():
            raise ValueError("bad")
        return {"log": ["bad"]}

    builder = StateGraph(Log).add_node("a", slow("a")).add_node("b", slow("b")).add_node(bad)
    graph = builder.add_edge(START, "a").add_edge(START, "b").add_edge(START, "bad").compile()
    failed = debug(graph).start({"log": []})
    assert (failed.status.name, failed.kept) == ("failed", ["a", "b"])
    assert (sorted(failed.run().values["log"]), sorted(ran)) == (["a", "b", "bad"], ["a", "b"])


class Legacy(BaseTool):
    name: str = "legacy"
    description: str = "Has no async side."

    def _run(self):
        return "ran"

    async def _arun(self):
        raise NotImplementedError("legacy does not support async")


def test_a_tool_without_an_async_side_runs(debug):
    graph = create_agent(Scripted(role="model", turns=[[call("legacy")], "Done"]), [Legacy()])
    assert texts(debug(graph).start(REQUEST))[-1] == "Done: ran"


def test_sync_middleware_runs_under_many_others_and_in_an_async_graph(debug):
    from langchain.agents.middleware import ModelRetryMiddleware

    both = [type(f"Retry{n}", (ModelRetryMiddleware,), {})() for n in range(12)]
    polite = wrap_model_call(lambda request, handler: handler(request), name="polite")
    agent = create_agent(Scripted(role="model", turns=["Done"]), middleware=[*both, polite])

    async def delegate(state):
        return {"log": [(await agent.ainvoke(REQUEST))["messages"][-1].text]}

    assert debug(chain(("delegate", delegate))).start({"log": []}).values == {"log": ["Done: "]}


WITH_A_CONNECTION = """
import sqlite3
from typing import TypedDict
from langgraph.graph import START, StateGraph

connection = sqlite3.connect(":memory:")

class State(TypedDict):
    n: int

def ask(state):
    return {"n": connection.execute("SELECT ? + 1", [state["n"]]).fetchone()[0]}

graph = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
"""


def test_a_modules_own_sqlite_connection_works(debug):
    Path("bound.py").write_text(WITH_A_CONNECTION)
    debugger = debug("bound.py:graph")
    end = debugger.start({"n": 1})
    assert (end.error, end.values) == (None, {"n": 2})
    assert [*first(end).repeat(12)["n"]] == [2] * 12
    assert {verdict.outcome for verdict in debugger.check("ask")} == {"same"}


def test_so_it_does_when_another_thread_opens_the_graph(debug):
    Path("bound.py").write_text(WITH_A_CONNECTION)
    opened = []
    opener = threading.Thread(target=lambda: opened.append(debug("bound.py:graph")))
    opener.start()
    opener.join()
    assert opened[0].launch({"n": 1}).wait().values == {"n": 2}


def test_a_nested_graphs_own_saver_and_store_are_read_and_never_written(debug, app):
    connection, store = sqlite3.connect("app.sqlite", check_same_thread=False), InMemoryStore()

    def remember(state):
        get_store().put(("notes",), str(len(state["log"])), {"seen": True})
        return {"log": [f"saw {len(state['log'])}"]}

    helper = chain(("remember", remember), checkpointer=SqliteSaver(connection), store=store)

    def delegate(state):
        return {"log": helper.invoke({"log": ["asked"]}, {"configurable": {"thread_id": "sub"}})["log"][-1:]}

    graph = chain(("delegate", delegate))
    own = app(graph)
    own.run({"log": []})
    assert own.run({"log": []}) == {"log": ["saw 1", "saw 3"]}
    digest, debugger = own.digest(), debug(graph, own.path, store="empty")
    end = debugger.thread("t").snapshot()
    assert [verdict.outcome for verdict in debugger.check("delegate", ["t"])] == ["same", "same"]
    assert first(end).run().values == {"log": ["saw 1"]}
    assert end.run({"log": []}).run({"log": []}).values["log"][2:] == ["saw 5", "saw 7"]
    assert end.run({"log": []}).values["log"][2:] == ["saw 5"]
    assert (own.digest(), sorted(item.key for item in store.search(("notes",)))) == (digest, ["1", "3"])
    connection.close()


class Budgeted(Log):
    remaining_steps: RemainingSteps


def test_remaining_steps_are_those_that_the_app_had(debug, app):
    def spend(state):
        return {"log": [state["remaining_steps"]]}

    inner = chain(("x", spend), ("y", spend), state=Budgeted)
    graph = chain(
        ("a", spend), ("b", spend), ("inner", inner), ("c", spend), state=Budgeted, interrupt_before=["c"]
    )
    own = app(graph)
    paused = own.run({"log": []})
    own.run(None)
    debugger = debug(graph, own.path)
    assert {verdict.outcome for verdict in debugger.check(internals.nodes(debugger))} == {"same"}
    end = debugger.thread("t").snapshot()
    for past in (before(end, "b"), before(end, "inner").inner("inner")[2]):
        assert past.run().values["log"] == paused["log"]


def test_check_gives_a_subgraph_its_memory(debug, app):
    inner = chain(("count", lambda state: {"log": [len(state["log"])]}), checkpointer=True)
    graph = chain(("ask", lambda state: {"log": inner.invoke({"log": ["hi"]})["log"][-1:]}))
    own = app(graph)
    assert [own.run({"log": []}) for _ in range(3)][-1] == {"log": [1, 3, 5]}
    debugger = debug(graph, own.path)
    assert [verdict.outcome for verdict in debugger.check(internals.nodes(debugger))] == ["same"] * 6


@pytest.mark.parametrize("option", ["recorded", "pause_before", "pause_after"])
def test_a_node_without_checkpoints_is_refused_before_anything_runs(debug, option):
    ran = []
    end = debug(chain(("outer", chain(noting("pay", ran), checkpointer=False)))).start({"log": []})
    with pytest.raises(ForkpointError, match="Use `outer` instead"):
        first(end).run(**{option: ["pay"]})
    assert ran == ["pay"]


def through_a_task(inner):
    @task
    def delegate(state):
        return inner.invoke(state)

    return chain(("outer", lambda state: delegate(state).result()))


def after_a_task(inner):
    @task
    def prepare():
        return []

    return chain(("outer", lambda state: inner.invoke({"log": prepare().result()})))


@pytest.mark.parametrize("around", [through_a_task, after_a_task])
def test_a_subgraph_beside_a_task_pauses_and_answers_from_the_recording(debug, around):
    ran = []
    end = debug(around(chain(noting("look", ran), noting("pay", ran)))).start({"log": []})
    ran.clear()
    assert (first(end).run(recorded=["pay"]).values, ran) == (end.values, ["look"])
    ran.clear()
    paused = first(end).run(pause_before=["pay"])
    assert (paused.status.detail, ran) == ("breakpoint before outer:pay", ["look"])
    assert (paused.run(pause_before=["pay"]).values, ran) == (end.values, ["look", "pay"])


class Scratch(Log):
    scratch: Annotated[str, UntrackedValue]


def test_recorded_nodes_restart_nothing(debug):
    ran = []
    inner = chain(noting("pay", ran), noting("ship", ran))

    def outer(state):
        ran.append("outer")
        return inner.invoke({"log": []})

    nodes = (
        ("set", lambda state: {"scratch": "kept"}),
        ("outer", outer),
        ("get", lambda s: {"log": [s["scratch"]]}),
    )
    end = debug(chain(*nodes, state=Scratch)).start({"log": []})
    ran.clear()
    assert first(end).run(recorded=["pay", "ship"]).values["log"] == ["pay", "ship", "kept"]
    assert ran == ["outer"]
