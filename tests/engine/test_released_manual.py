"""Programs written from the manual of 0.1.1 keep working. Change one only with a step in the changelog."""

from pathlib import Path
from typing import TypedDict

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from forkpoint import Debugger, ForkpointError, Run, RunOptions, Verdict

COUNTER = "forkpoint.demos.counter:graph"
OFFLINE = {"offline": True}

EXAMPLE = """
from forkpoint import Debugger

with Debugger("forkpoint.demos.counter:graph") as debugger:
    thread = debugger.start({"count": 0}).thread
    past = thread.snapshot(thread.timeline()[2].id)

    preview = past.edit({"count": 7}, preview=True)
    assert [(c.path, c.before, c.after) for c in preview.diff()] == [("count", 1, 7)]
    assert preview.next == ("Node2",)

    end = preview.save().run()
    assert end.values["count"] == 8
    assert end.blame("count").nodes == ("Node2",)
"""


class Text(TypedDict):
    text: str


@pytest.fixture
def counter():
    with Debugger(
        COUNTER, None, ".forkpoint", context=None, configurable=None, key=None, trace=False
    ) as opened:
        yield opened


def at(thread, position):
    return thread.snapshot(thread.timeline()[position].id)


def test_the_example():
    names = {}
    exec(EXAMPLE, names)
    assert names["end"].values["lnode"] == "node_2"


def test_the_debuggers_table(counter):
    paused = counter.start({"count": 0}, thread_id="a", context=None, configurable={}, pause_before=["Node2"])
    run = counter.launch({"count": 0}, thread_id="b", options=RunOptions(single_step=False))
    assert isinstance(run, Run)
    assert (paused.next, run.wait().values["count"]) == (("Node2",), 4)
    run.stop()
    assert [thread.id for thread in counter.threads(search="", offset=1, limit=1)] == ["a"]
    verdicts = [*counter.check(["Node1"], threads=["b"])]
    assert [(type(verdict), verdict.outcome) for verdict in verdicts] == [(Verdict, "same")] * 2
    counter.thread("b").export("b.forkpoint")
    assert counter.import_thread("b.forkpoint").snapshot().values["count"] == 4
    assert not counter.reload()
    with pytest.raises(ForkpointError, match="no thread `c`"):
        counter.thread("c")


def test_the_threads_table(counter):
    thread = counter.start({"count": 0, "scratch": "hi"}).thread
    steps = thread.timeline()
    last = steps[-1]
    assert (thread.id, thread.status, thread.updated) == ("1", "done", last.time)
    assert (last.parent_id, last.nodes, last.kind) == (steps[-2].id, ("Node2",), "loop")
    assert "count" in last.summary
    assert thread.find("count == 4") == [last]
    assert thread.search("node_2")[0].step == steps[3]
    assert thread.watch("count")[last.id].number == 4
    thread.configure(context=None, configurable={"tone": "dry"})
    assert at(thread, 2).run().metadata["tone"] == "dry"
    thread.delete()
    assert counter.threads() == []


def test_reading_a_snapshot(counter):
    end = counter.start({"count": 0})
    past = at(end.thread, 2)
    assert (past.nodes, past.next, past.interrupts, past.questions) == (("Node1",), ("Node2",), (), [])
    assert (past.parent_id, past.metadata["step"]) == (at(end.thread, 1).id, 1)
    assert (end.status.name, end.error, end.traceback, end.store()) == ("done", None, None, [])
    assert [task.node for task in past.tasks] == ["Node2"]
    assert ("count", "changed", 1, 4) in [(c.path, c.kind, c.before, c.after) for c in end.diff(other=past)]
    assert [revision.value for revision in end.revisions("count")][:4] == [4, 3, 2, 1]
    assert end.became_true("count > 0").id == past.id
    preview = past.edit(past.changed_at({"count": 7}), preview=True)
    assert any("count" in line for line in preview.explain())
    assert (preview.problems(), preview.upcoming_calls()) == ([], [])
    assert "count" in [change.path for change in preview.save().run().compare(end).changes]
    assert "snapshot" in compile(past.as_python(), "generated", "exec").co_names


def test_acting_on_a_snapshot(counter):
    past = at(counter.start({"count": 0}).thread, 2)
    assert past.act_as("Node2", {"count": 5}, task=None, goto=None).values["count"] == 6
    assert past.goto("Node1").next == ("Node1",)
    assert past.run(pause_after=["Node2"], approve=True).values["count"] == 2
    assert past.run(single_step=True).values["count"] == 2
    assert past.run(pause_when="count == 3").values["count"] == 3
    assert past.run(recorded=["Node2"]).values["count"] == 4
    assert past.launch(input=None, options=None, answers=None).wait().values["count"] == 4
    table = past.repeat(2)
    assert ([*table["count"]], [*table["_status"]], table["_path"].nunique()) == ([4, 4], ["done"] * 2, 1)
    assert "def test_" in Path(past.save_as_test("test_step.py")).read_text()
    edited = past.edit({"count": 9})
    edited.set_note("too high")
    edited.name_branch("nine")
    edited.delete_branch()
    assert edited.id not in [step.id for step in past.thread.timeline()]


def test_chats_calls_and_repair():
    with Debugger("forkpoint.demos.approval:graph", configurable=OFFLINE) as debugger:
        paused = debugger.start("What is the weather in SF?")
        end = paused.run()
        assert [call.kind for call in end.calls()] == ["model"]
        assert len(end.thread.calls()) == 3
        assert end.thread.totals("node")["calls"].sum() == end.thread.totals("branch")["calls"].sum() == 3
        question, _, *rest = end.values["messages"]
        broken = end.edit({"messages": [question, *rest]})
        assert (len(broken.problems()), broken.repair().problems()) == (1, [])


def test_answering():
    with Debugger("forkpoint.demos.booking:graph") as debugger:
        paused = debugger.start({"city": "Lisbon"})
        (interrupt,) = paused.interrupts
        assert [question.pending for question in paused.questions] == [True]
        assert paused.answer(True, run=False).next == paused.next
        assert paused.answer(True, interrupt_id=interrupt.id).error is None


def test_an_edit_inside_a_subgraph_and_applying_it():
    inner = StateGraph(Text).add_node("shout", lambda state: {"text": state["text"].upper()})
    builder = (
        StateGraph(Text).add_node("sub", inner.add_edge(START, "shout").compile()).add_edge(START, "sub")
    )
    config = {"configurable": {"thread_id": "t"}}
    with SqliteSaver.from_conn_string("app.sqlite") as saver:
        graph = builder.compile(saver)
        graph.invoke({"text": "a"}, config)
        with Debugger(graph, db="app.sqlite") as debugger:
            (inside,) = [each for each in at(debugger.thread("t"), 1).inner("sub") if each.next == ("shout",)]
            inside.edit({"text": "b"}).run().apply_to_source().confirm()
        assert graph.get_state(config).values == {"text": "B"}
