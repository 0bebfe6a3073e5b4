"""What a front gets when it reads a snapshot. Every reply crosses the wire, as between two processes."""

import enum
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import StateGraph, add_messages

from agents.catalog import AGENTS
from forkpoint.history import condition_search
from forkpoint.service import wire
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests import finding, inspector
from forkpoint.service.requests.prompts import ReadPrompt
from forkpoint.service.requests.standing import ReadStanding
from forkpoint.service.service import LocalEngine

READS = (
    ReadStanding,
    inspector.ReadChanges,
    inspector.ReadChats,
    inspector.ReadState,
    inspector.ReadTasks,
    inspector.ReadCalls,
    ReadPrompt,
    inspector.ReadStore,
    inspector.ReadRaw,
)


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    data: Any


class Colour(enum.Enum):
    RED = 1


def graph_of(node):
    return StateGraph(State).add_node("work", node).set_entry_point("work").compile()


@pytest.fixture
def ran(debug):
    """Runs one node, and gives the engine, the last snapshot and its place."""

    def run(node):
        debugger = debug(graph_of(node))
        end = debugger.start({"data": 0})
        return LocalEngine(debugger), end, Place(end.thread.id, end.id)

    return run


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("has_graph", [True, False])
def test_every_step_of_a_real_agent_can_be_read_without_a_tool_acting(name, has_graph, debug, effects):
    agent = AGENTS[name]
    agent.run("app.sqlite")
    effects.clear()
    debugger = debug(agent.graph if has_graph else None, "app.sqlite")
    engine, history = LocalEngine(debugger), debugger._opened.history("t")
    history.refresh()
    entries = [entry for ns in history.ledger.namespaces() for entry in history.ledger.ordered(ns)]
    for entry in entries:
        standing, *_ = (engine.ask(read(Place("t", entry.id))) for read in READS)
        assert standing.position.step.id == entry.id
    assert entries
    assert not effects


def test_a_large_state_crosses_only_as_far_as_it_is_open(ran):
    engine, _, place = ran(lambda state: {"data": [["x" * 5000, n] for n in range(2000)]})
    first = engine.ask(inspector.ReadState(place))
    assert len(wire.encode(first)) < 20_000
    items = next(row for row in first.values.rows if row.key == "data").inside
    assert (len(items.rows), items.hidden, items.rows[0].inside) == (40, 1960, None)

    folds = Folds(flipped=(items.rows[0].part,), windows=((items.part, 1),))
    items = next(
        r for r in engine.ask(inspector.ReadState(place, folds)).values.rows if r.key == "data"
    ).inside
    text = items.rows[0].inside.rows[0]
    assert (len(items.rows), text.path, text.kind) == (120, "data[0][0]", "text, 5,000 characters")


def test_values_that_json_lacks_cross_as_text(ran):
    odd = {"nan": float("nan"), "bytes": b"\xff\x00", "colour": Colour.RED, "\0": "Excerpt", "set": {1}}
    engine, _, place = ran(lambda state: {"data": odd})
    (change,) = engine.ask(inspector.ReadChanges(place)).changes.changes
    assert {row.key: row.text.text for row in change.after.body.rows} == {
        "nan": "nan",
        "bytes": "2 bytes",
        "colour": "Colour(1)",
        "\0": '"Excerpt"',
        "set": "{1}",
    }


def test_a_call_id_that_is_used_again_gets_its_own_result_each_time(ran):
    def turn(result):
        call = {"name": "count", "args": {}, "id": "call_0"}
        return [AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id="call_0")]

    engine, _, place = ran(lambda state: {"messages": turn("one") + turn("two")})
    (chat,) = engine.ask(inspector.ReadChats(place))
    assert [
        [each.message.blocks[0].view.body.text.text for each in entry.results] for entry in chat.entries
    ] == [
        ["one"],
        ["two"],
    ]


def test_a_failed_step_has_its_error_and_what_it_printed(ran):
    def work(state):
        print("about to divide")
        return {"data": 1 / state["data"]}

    engine, _, place = ran(work)
    standing = engine.ask(ReadStanding(place))
    assert (standing.status, "ZeroDivisionError" in standing.error) == ("failed", True)
    (printed,) = engine.ask(inspector.ReadChanges(place)).printed
    assert (printed.node, printed.stream, printed.text.text) == ("work", "stdout", "about to divide\n")


def test_a_search_reads_the_thread_again_only_when_it_has_changed(ran, monkeypatch):
    engine, end, place = ran(lambda state: {"data": 5})
    reads, find = [], condition_search.find
    monkeypatch.setattr(condition_search, "find", lambda *arguments: reads.append(1) or find(*arguments))
    for limit in (1, 3):
        assert engine.ask(finding.SearchSteps(place.thread, "condition", "data > 1", limit)).ids == (end.id,)
    assert len(reads) == 1
    edited = end.edit({"data": 7})
    found = engine.ask(finding.SearchSteps(place.thread, "condition", "data > 1", 1))
    assert (found.ids, len(found.first)) == ((end.id, edited.id), 1)


def test_blame_says_whether_there_are_earlier_changes(ran):
    engine, _, place = ran(lambda state: {"data": 5})
    latest, whole = (engine.ask(finding.BlameValue(place, "data", limit)) for limit in (1, 2))
    assert ([each.text for each in latest.revisions], latest.has_more) == (["5"], True)
    assert ([each.text for each in whole.revisions], whole.has_more) == (["5", "0"], False)


def test_of_two_branches_the_older_is_on_the_left_whichever_is_selected(ran):
    engine, end, place = ran(lambda state: {"data": state["data"] + 1})
    newer = Place(place.thread, end.thread.snapshot(end.parent_id).edit({"data": 10}).run().id)
    (other,) = engine.ask(finding.ListOtherEnds(newer, 5)).branches
    assert other.place == place
    compared = engine.ask(finding.CompareBranches(newer, place))
    assert compared == engine.ask(finding.CompareBranches(place, newer))
    assert (compared.left.name, compared.right.name) == ("branch 1", "branch 2")
    assert [(c.before.text, c.after.text) for c in compared.changes.changes] == [("1", "11")]
