"""The code shown for a snapshot is run on plain LangGraph, and must make that snapshot."""

import pytest
from langchain_core.messages import HumanMessage
from langgraph.types import Command, interrupt

from agents.catalog import AGENTS, REQUEST
from delta_state import Deltas
from forkpoint.demos import approval, counter, memory
from forkpoint.values.plain import essence
from graphs import before, build, snapshots
from nested_graphs import deepest, nested
from rich_state import RICH, Rich, looking
from routed_graphs import LANES, commanding


@pytest.fixture
def made(app, debug):
    """Runs the app once, and gives its newest snapshot and a check of any snapshot's code."""

    def make(graph, *inputs):
        own = app(graph)
        for input in inputs:
            own.run(input)
        debugger = debug(graph, own.path)

        def check(snapshot, *expected):
            copy = app(graph, f"copy-{snapshot.id}.sqlite")
            own.connection.backup(copy.connection)
            code, names = snapshot.as_python(), {"graph": copy.graph}
            exec(code, names)
            assert essence(names["snapshot"].values) == essence(snapshot.values), code
            assert names["snapshot"].next == snapshot.next, code
            assert "forkpoint" not in code.replace("forkpoint.demos", "")
            assert all(text in code for text in expected), code

        return debugger.thread("t").snapshot() if inputs else debugger, check

    return make


def test_the_counter_walkthrough(made):
    end, check = made(counter.graph, {"count": 0, "scratch": "hi"})
    update = {"count": -3, "scratch": 'it\'s "x"\n'}
    check(end.act_as("Node2", update), "as_node='Node2'")
    check(end.edit({"count": -3}), "Overwrite(-3)")
    end.act_as("Node2", update).act_as("Node1", update).run().run({"count": -2})
    before(end, "Node2").run()
    for snapshot in snapshots(end.thread):
        check(snapshot)


def test_a_thread_that_began_here(made):
    debugger, check = made(approval.graph)
    paused = debugger.start("What is the weather in LA?")
    edited = paused.edit(paused.changed_at({"messages[1].tool_calls[0].args.query": "weather in Oslo"}))
    check(edited, "model_copy")
    edited.run().run("Do you remember?")
    paused.act_as("action", {"messages": [{"role": "tool", "content": "54"}]}).run()
    for snapshot in snapshots(paused.thread):
        check(snapshot)


def test_code_for_a_thread_that_began_here_does_not_add_to_a_used_thread(debug, app):
    own = app(build("start>a a>b").compile(), thread="1")
    own.run({"log": ["app"]})
    earlier, end = own.history(), debug(build("start>a a>b").compile()).start({"log": ["mine"]}, "1")
    for _ in range(2):
        names = {"graph": own.graph}
        exec(end.as_python(), names)
        assert names["snapshot"].values == end.values
    assert own.history() == earlier


def test_a_bare_list(made):
    end, check = made(memory.graph, [HumanMessage("My name is Sam.")])
    check(
        end.edit({"messages": [HumanMessage("My name is Kim."), *end.values[::-1][:1]]}).run(
            "What is my name?"
        )
    )


def test_where_update_state_would_be_wrong_it_says_why_and_stores_a_child(made):
    end, check = made(commanding().compile(), {"x": 0})
    check(before(end, "b").edit({"x": 1}), "would give another result", "put_child")
    check(before(end, "b").goto("c").run())


@pytest.mark.parametrize("graph", [build(LANES).compile(), build(LANES, state=Deltas).compile()])
def test_joins_and_delta_channels(made, graph):
    end, check = made(graph, {"x": 0, "log": []})
    check(before(end, "a2").edit({"log": ["mine"]}).run())
    check(before(end, "a2").edit({"x": 1}).run())
    check(before(end, "a2").act_as("a2", {"log": ["me"]}).run())


def test_rich_values(made):
    end, check = made(looking(Rich, []), RICH)
    changes = {
        "order.colour": "blue",
        "order.due": "2027-01-01",
        "place.city": "Rome",
        "grid[0][0]": 5,
        "tags": ["q"],
    }
    check(end.edit(end.changed_at(changes)))


@pytest.mark.parametrize("answered", [0, 1, 2])
def test_answers_past_and_pending(made, answered):
    graph = build("start>ask ask>b", {"ask": lambda s: {"log": [interrupt(1), interrupt(2)]}}).compile()
    end, check = made(graph, {"x": 0}, *[Command(resume="old")] * answered)
    snapshot = before(end, "ask").answer(None)
    check(snapshot.answer("second") if snapshot.next else snapshot)


def test_what_has_no_equivalent_says_so(made):
    end, _ = made(nested([]), {"text": ""})
    code = deepest(end).edit({"text": "X"}).run().as_python()
    with pytest.raises(NotImplementedError, match="restarts a subgraph"):
        exec(code, {"graph": None})


@pytest.mark.parametrize("name", ["sync", "supervisor"])
def test_code_for_a_replay_stops_before_it_would_repeat_a_recorded_call(made, app, effects, name):
    end, _ = made(AGENTS[name].graph, REQUEST)
    effects.clear()
    code = snapshots(end.thread)[0].run().as_python()
    with pytest.raises(NotImplementedError, match="no recording"):
        exec(code, {"graph": app(AGENTS[name].graph).graph})
    assert effects == []


def test_a_secret_that_the_run_had_is_named_and_not_written(debug):
    end = debug(build("start>a").compile()).start({}, configurable={"api_key": "hunter2"})
    assert ("api_key" in end.as_python(), "hunter2" in end.as_python()) == (True, False)
