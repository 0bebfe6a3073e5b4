"""Threads that are too long to tell whole: what is folded, and what is never read."""

from collections import Counter

import pytest
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from forkpoint import Debugger
from forkpoint.service.records import Place
from forkpoint.service.requests.threads import FindSnapshot
from forkpoint.service.requests.timeline import FoldsAround, ReadStory, StoryRow
from forkpoint.service.service import LocalEngine
from forkpoint.sources.sqlite import SqliteSource
from graphs import Log, build

WINDOW = 25


def count(state):
    failed = [ToolMessage("no", tool_call_id="1", status="error")] if state["x"] == 30 else []
    return {"x": state["x"] + 1, "log": failed}


@pytest.fixture
def looped(tmp_path):
    """Opens a thread of 100 steps, which plain LangGraph wrote with this node."""
    opened = []

    def open_with(node):
        builder = StateGraph(Log).add_node("step", node).add_edge(START, "step")
        graph = builder.add_conditional_edges("step", lambda s: "step" if s["x"] < 98 else END).compile()
        config = {"configurable": {"thread_id": "t"}, "recursion_limit": 200}
        with SqliteSaver.from_conn_string(str(tmp_path / "app.sqlite")) as saver:
            graph.copy({"checkpointer": saver}).invoke({"x": 0}, config)
        opened.append(Debugger(graph, tmp_path / "app.sqlite", tmp_path / "workspace"))
        return opened[0].thread("t"), LocalEngine(opened[0]).ask

    yield open_with
    opened[0].close()


def rows(ask, opened=(), window=WINDOW, **options):
    request = ReadStory("t", dict.fromkeys(opened, True), window=window, **options)
    return [StoryRow(*row) for row in ask(request)]


def test_earlier_steps_fold_in_lots_that_open_to_the_very_same_rows(looped):
    _, ask = looped(count)
    shown = rows(ask)
    lots = shown[:3]
    assert [(row.title, row.badges) for row in lots] == [
        ("25 earlier steps", []),
        ("25 earlier steps", [["error", "1 failed call", ""]]),
        ("25 earlier steps", []),
    ]
    assert lots[0].summary.startswith("up to x = 23")
    whole = rows(ask, window=0)
    assert shown[3:] == whole[-WINDOW:]
    unfolded = [row for row in rows(ask, [lot.fold for lot in lots]) if row.id]
    assert [row._replace(within="") for row in unfolded] == whole
    assert {row.within for row in unfolded} == {"", *(lot.fold for lot in lots)}
    assert len(rows(ask, shows_all=True)) == 100


def test_an_early_step_gets_its_row_when_it_is_wanted_or_has_a_note(looped):
    thread, ask = looped(count)
    wanted, noted = thread.timeline()[10].id, thread.timeline()[52].id
    thread.snapshot(noted).set_note("Look here")
    assert [row.id for row in rows(ask) if row.id in (wanted, noted)] == [noted]
    folds = ask(FoldsAround(ReadStory("t", window=WINDOW), (wanted,)))
    assert len(folds) == 1
    assert wanted in [row.id for row in rows(ask, folds) if row.kind]


def test_a_step_inside_one_of_many_subgraph_runs_is_selected_without_reading_the_others(looped, monkeypatch):
    _, ask = looped(build("start>inner", {"inner": lambda state: {"x": state["x"] + 1}}).compile())
    inner = [row.id for row in rows(ask, [rows(ask)[-1].fold]) if row.lane]
    read, links = Counter(), SqliteSource.links
    monkeypatch.setattr(SqliteSource, "links", lambda *asked: read.update([asked[2]]) or links(*asked))
    assert [ask(FindSnapshot(Place("t", key))) for key in inner] == inner != []
    assert not read
