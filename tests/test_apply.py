"""Apply to source: afterwards the user's own app goes on from it, with plain LangGraph."""

import contextlib

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt

import shop
from forkpoint import ForkpointError
from graphs import before, build, snapshots
from test_subgraphs import nested, with_memory
from test_values import Deltas

CONFIG = {"configurable": {"thread_id": "t"}}


@pytest.fixture(params=["sqlite", "postgres"])
def deployed(request, debug, tmp_path):
    """Runs a graph on a real store. Gives that graph, and the thread's newest snapshot in Forkpoint."""
    is_sqlite = request.param == "sqlite"
    address = str(tmp_path / "app.sqlite") if is_sqlite else request.getfixturevalue("new_database")()
    with (SqliteSaver if is_sqlite else PostgresSaver).from_conn_string(address) as saver:
        saver.setup()

        def deploy(graph, *inputs):
            graph = graph.copy({"checkpointer": saver})
            for input in inputs:
                graph.invoke(input, CONFIG, durability="sync")
            return graph, debug(graph).thread("t").snapshot()

        yield deploy


def history(graph):
    return [(each.config, each.values, each.tasks) for each in graph.get_state_history(CONFIG)]


def test_a_real_pause_is_answered_for_the_app(deployed):
    calls = []
    nodes = {"ask": lambda s: {"log": [interrupt("?")]}}
    graph, paused = deployed(build("start>pay start>ask pay+ask>end", nodes, calls=calls).compile(), {"x": 0})
    earlier, plan = history(graph), paused.answer("yes", run=False).apply_to_source()
    assert (history(graph), plan.checkpoints, plan.changes) == (earlier, 1, [])
    plan.confirm()
    assert (graph.invoke(None, CONFIG)["log"], calls.count("pay")) == (["yes", "pay", "end"], 1)
    end = paused.thread.snapshot()
    assert (end.values["log"], end.nodes, end.step.ours) == (["yes", "pay", "end"], ("end",), False)


def test_a_repaired_branch_becomes_the_threads_newest(deployed):
    graph, paused = deployed(shop.graph, {"messages": ["hi"], "items": 1})
    plan = before(paused, "price", "wrap").edit({"items": 2}).run().apply_to_source()
    assert ("basket.total", 11, 31) in [(c.path, c.before, c.after) for c in plan.changes]
    plan.confirm()
    assert graph.invoke(Command(resume="ok"), CONFIG)["messages"][-1].text == "ok: 31"


def test_delta_channels_and_subgraphs_carry_over(deployed):
    graph, end = deployed(build("start>a a>b b>c", state=Deltas).compile(), {"log": ["in"]})
    before(end, "b").edit({"x": 1}).run(single_step=True).apply_to_source().confirm()
    assert graph.invoke(None, CONFIG) == {"x": 1, "log": ["in", *"abc"]}


def test_a_pause_inside_a_subgraph_is_answered_for_the_app(deployed):
    calls = []
    graph, paused = deployed(nested(calls, ask=True), {"text": "", "x": 0})
    paused.answer("A", run=False).apply_to_source().confirm()
    assert (graph.invoke(None, CONFIG)["text"], calls.count("i")) == ("amiA0nz", 1)


@pytest.mark.parametrize(("step", "heard"), [(0, "X"), (2, "a+X")])
def test_a_subgraphs_memory_goes_back_with_the_branch(deployed, step, heard):
    graph, end = deployed(with_memory(), {"text": "a"}, {"text": "b"}, {"text": "c"})
    snapshots(end.thread)[step].edit({"x": 1}).apply_to_source().confirm()
    assert graph.invoke({"text": "X"}, CONFIG)["text"] == heard


@pytest.mark.parametrize("planned_first", [True, False])
@pytest.mark.parametrize("answers", [1, 2])
def test_it_is_refused_if_the_thread_has_moved_on(deployed, planned_first, answers):
    graph, paused = deployed(
        build("start>ask", {"ask": lambda s: {"log": [interrupt(1), interrupt(2)]}}).compile(), {"x": 0}
    )
    edited = paused.edit({"x": 1})
    plan = edited.apply_to_source() if planned_first else None
    for _ in range(answers):
        graph.invoke(Command(resume="app"), CONFIG)
    moved = history(graph)
    with pytest.raises(ForkpointError, match="has moved on"):
        (plan or edited.apply_to_source()).confirm()
    assert history(graph) == moved


def test_a_failure_halfway_leaves_nothing_behind(deployed, monkeypatch):
    graph, end = deployed(build("start>a a>b").compile(), {"x": 0})
    earlier, plan = history(graph), before(end, "a").edit({"x": 1}).run().apply_to_source()
    for saver in (SqliteSaver, PostgresSaver):
        monkeypatch.setattr(saver, "put_writes", lambda *_: 1 / 0)
    with contextlib.suppress(ZeroDivisionError):
        plan.confirm()
        pytest.fail("the planted failure was not reached")
    assert history(graph) == earlier
