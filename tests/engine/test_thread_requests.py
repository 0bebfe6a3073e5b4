"""What a front learns of threads and their timelines by requests."""

from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from forkpoint import Debugger, ForkpointError
from forkpoint.service.handlers.threads import lack_record
from forkpoint.service.records import Place
from forkpoint.service.requests.finding import WatchExpression
from forkpoint.service.requests.threads import FindSnapshot, FindThread, PageThreads, TakePulse
from forkpoint.service.requests.timeline import FoldsAround, ReadStory, StoryRow
from forkpoint.service.service import LocalEngine
from forkpoint.travel.settings import Lacking


class Count(TypedDict):
    n: int


def around(name, node):
    return StateGraph(Count).add_node(name, node).add_edge(START, name).compile()


@pytest.fixture
def debugger():
    with Debugger(
        around("outer", around("middle", around("add", lambda state: {"n": state["n"] + 1})))
    ) as one:
        one.start({"n": 0}, "First")
        yield one


@pytest.fixture
def ask(debugger):
    return LocalEngine(debugger).ask


def rows(ask, *opened):
    return [StoryRow(*row) for row in ask(ReadStory("First", dict.fromkeys(opened, True)))]


def test_a_snapshot_two_subgraphs_deep_gets_a_row_once_the_folds_around_it_are_open(debugger, ask):
    (step,) = debugger.thread("First").steps_of("outer:middle:add")
    assert step.id not in [row.id for row in rows(ask)]
    enclosing = ask(FoldsAround(ReadStory("First"), (step.id,)))
    (found,) = [row for row in rows(ask, *enclosing) if row.id == step.id]
    assert (found.nodes, found.lane) == (["add"], 2)
    assert ask(FoldsAround(ReadStory("First"), (rows(ask)[-1].id,))) == []


def test_an_edit_opens_a_lane_and_changes_the_pulse_which_reading_does_not(debugger, ask):
    before = ask(TakePulse("First", 5))
    middle = rows(ask)[0]
    assert ask(TakePulse("First", 5)) == before
    edited = debugger.thread("First").snapshot(middle.id).edit({"n": 7})
    assert ask(TakePulse("First", 5)).thread != before.thread
    assert [(row.id, row.kind) for row in rows(ask) if row.lane and row.id] == [(edited.id, "edit")]
    assert ask(WatchExpression("First", "n"))[edited.id] == ["7", 7]


def test_threads_come_a_page_at_a_time(debugger, ask):
    debugger.start({"n": 5}, "Second")
    newer, older = ask(PageThreads(1)), ask(PageThreads(1, offset=1))
    assert [(page.threads[0].id, page.has_more) for page in (newer, older)] == [
        ("Second", True),
        ("First", False),
    ]
    assert older.threads[0].status == "done"


def test_ids_are_found_as_people_type_them(ask):
    newest = rows(ask)[-1].id
    assert ask(FindThread(" first ")) == "First"
    assert (
        ask(FindSnapshot(Place("First"))) == ask(FindSnapshot(Place("First", newest[-8:].upper()))) == newest
    )
    with pytest.raises(ForkpointError, match="no thread `third`"):
        ask(FindThread("third"))


def test_the_banner_names_only_the_first_of_many_lacking_values():
    lacking = Lacking(context=tuple("abcdef"))
    assert lack_record(lacking).text == "the context values `a`, `b`, `c`, `d` (2 more)"
    assert "`f`" in str(lacking.error())
