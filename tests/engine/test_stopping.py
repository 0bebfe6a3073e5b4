"""Stop in a script, where no process can be ended."""

import threading
from typing import TypedDict

import pytest
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.store.base import PutOp

from agents import world
from agents.catalog import AGENTS, REQUEST
from forkpoint import ForkpointError, Run
from forkpoint.running import stopping


class State(TypedDict):
    n: int


def chain(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


class Latch:
    """Keeps a node inside its own code until the test lets it go."""

    def __init__(self):
        self.entered, self.released, self.entries = threading.Event(), threading.Event(), 0

    def block(self):
        self.entries += 1
        self.entered.set()
        assert self.released.wait(30)

    def stop(self, run):
        assert self.entered.wait(30)
        run.stop()
        return run.wait()


@pytest.fixture
def latch():
    made = Latch()
    yield made
    made.released.set()


def let_return(latch, stopped):
    latch.released.set()
    stopping.wait_for_stopped_nodes(stopped._point.ledger)


@pytest.mark.parametrize("what", ["subgraph", "tool", "task", "model", "store", "store batch"])
def test_a_stopped_sync_node_starts_nothing_even_if_it_catches_errors(debug, latch, what):
    effects, model = [], FakeListChatModel(responses=["one", "two"])

    def pay(state=None):
        """Pays."""
        effects.append("paid")

    actions = {
        "subgraph": lambda: chain(pay).invoke({"n": 0}),
        "tool": lambda: tool(pay).invoke({}),
        "task": lambda: task(pay)().result(),
        "model": lambda: model.invoke("hello"),
        "store": lambda: get_store().put(("paid",), "key", {}),
        "store batch": lambda: get_store().batch([PutOp(("paid",), "key", {})]),
    }

    def work(state):
        latch.block()
        try:
            actions[what]()
        except Exception:
            tool(pay).invoke({})

    stopped = latch.stop(debug(chain(work)).launch({"n": 0}))
    let_return(latch, stopped)
    assert (effects, model.i, stopped.status.name) == ([], 0, "stopped")
    assert stopped._point.ledger.workspace.events(stopped.thread.id, ["store"]) == []


def test_a_subgraph_takes_no_further_step_and_continue_does_not_repeat_the_one_under_way(debug, latch):
    effects = []

    def pay(state):
        latch.block()
        effects.append("paid")
        return {"n": 1}

    def ship(state):
        effects.append("shipped")

    def order(state):
        return inner.invoke(state)

    inner = chain(pay, ship)
    stopped = latch.stop(debug(chain(order)).launch({"n": 0}))
    let_return(latch, stopped)
    assert effects == ["paid"]
    assert stopped.run().values == {"n": 1}
    assert effects == ["paid", "shipped"]


def test_continue_refuses_while_the_stopped_node_is_at_work_and_other_threads_run(debug, latch, monkeypatch):
    def work(state):
        if state["n"] == 0:
            latch.block()
        return {"n": 5}

    debugger = debug(chain(work))
    stopped = latch.stop(debugger.launch({"n": 0}))
    with monkeypatch.context() as patch, pytest.raises(ForkpointError, match="has not returned"):
        patch.setattr(stopping, "PATIENCE_SECONDS", 0)
        stopped.run()
    assert latch.entries == 1
    assert debugger.start({"n": 1}).values == {"n": 5}
    latch.released.set()
    assert stopped.run().values == {"n": 5}


def test_continue_works_after_ctrl_c_in_a_node(debug):
    presses = [KeyboardInterrupt()]

    def work(state):
        if presses:
            raise presses.pop()
        return {"n": 5}

    debugger = debug(chain(work))
    with pytest.raises(KeyboardInterrupt):
        debugger.start({"n": 0}, "t")
    for execution in debugger._opened.runs.copy():
        Run(debugger.thread("t"), execution).wait()
    assert debugger.thread("t").snapshot().run().values == {"n": 5}


@pytest.mark.parametrize("name", ["sync", "async", "deep", "supervisor", "functional"])
def test_an_agent_stopped_inside_a_tool_is_continued_to_its_end(debug, latch, effects, monkeypatch, name):
    acted = world._acted
    monkeypatch.setattr(world, "_acted", lambda text: latch.block() or acted(text))
    stopped = latch.stop(debug(AGENTS[name].graph).launch(REQUEST))
    let_return(latch, stopped)
    assert stopped.thread.snapshot().id == stopped.id
    assert stopped.status.name == "stopped"
    assert stopped.run().status.name == "done"
