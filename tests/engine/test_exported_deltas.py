"""An export holds the values of delta channels, so a reader without the graph sees them exactly."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import StateGraph
from pydantic import SecretStr

from features import HAS, delta
from forkpoint import ForkpointError
from forkpoint.history import state
from forkpoint.values import patches
from forkpoint.values.encoding import fingerprint

pytestmark = pytest.mark.skipif(not HAS["DeltaChannel"], reason="This LangGraph has no DeltaChannel.")


def merged(old, writes):
    new = dict(old)
    for write in writes:
        new |= write
    return {key: value for key, value in new.items() if value is not None}


def streamed(old, writes):
    """Changes its last message in place."""
    for text in writes:
        if old and len(old[-1].content) < 250:
            old[-1].content += text
        else:
            old.append(AIMessage(text, id=str(len(old))))
    return old


class State(TypedDict):
    turns: Annotated[int, operator.add]
    files: Annotated[dict, delta(merged)]
    said: Annotated[list, delta(streamed)]


def writer(steps, more=None):
    def write(values):
        n = values["turns"]
        files = {f"/{n}": "text " * 20, f"/{n - 2}": None, **(more or {})}
        return {"turns": 1, "files": files, "said": f"{n:3} " * 25}

    builder = StateGraph(State).add_node(write).add_edge("__start__", "write")
    builder.add_conditional_edges("write", lambda values: "write" if values["turns"] < steps else "__end__")
    return builder.compile()


def deltas(thread, keys):
    history = thread._history
    entries = [entry for ns in history.ledger.namespaces() for entry in history.ledger.ordered(ns)]
    states = {entry.id: thread.snapshot(entry.id).values for entry in reversed(entries)}
    return {id: {key: values.get(key) for key in keys} for id, values in states.items()}


def test_every_branch_is_exact_without_the_graph_and_stays_so_when_handed_on(debug):
    thread = debug(writer(6)).start({"turns": 0}).thread
    thread.snapshot(thread.timeline()[3].id).edit({"files": {"/mine": "x"}}).run()
    first = debug(workspace="first").import_thread(thread.export("t.forkpoint"))
    second = debug(workspace="second").import_thread(first.export("again.forkpoint"))
    for reader in (first, second):
        assert deltas(reader, ["files", "said"]) == deltas(thread, ["files", "said"])
        assert not state.inexact(reader.snapshot()._point)
    assert [s.id for s in first.find("len(said) == 2")] == [s.id for s in thread.find("len(said) == 2")]
    assert [hit.step.id for hit in first.search("/mine")] == [hit.step.id for hit in thread.search("/mine")]


def test_subagents_are_exact_too(debug, tmp_path):
    from agents.catalog import AGENTS

    AGENTS["deep"].run(tmp_path / "app.sqlite")
    thread = debug(AGENTS["deep"].graph, tmp_path / "app.sqlite").thread("t")
    reader = debug(workspace="reader").import_thread(thread.export("t.forkpoint"))
    assert len(thread._history.ledger.namespaces()) > 1
    assert deltas(reader, ["messages", "files"]) == deltas(thread, ["messages", "files"])


def test_the_file_and_the_import_grow_with_the_thread_and_no_faster(debug, app):
    sizes = []
    for steps in (20, 80):
        own = app(writer(steps), f"{steps}.sqlite")
        own.run({"turns": 0})
        file = debug(own.graph, own.path).thread("t").export(f"{steps}.forkpoint")
        reader = debug(workspace=f"reader {steps}").import_thread(file)
        events = reader._opened.workspace.events(reader.id, ["resolved"])
        sizes.append((file.stat().st_size, sum(len(event.blob[1]) for event in events)))
    assert all(large < 5 * small for small, large in zip(*sizes, strict=True)), sizes


def test_a_secret_in_a_delta_channel_is_masked(debug):
    thread = debug(writer(2, {"key": SecretStr("hunter2-hunter2")})).start({"turns": 0}).thread
    reader = debug(workspace="reader").import_thread(thread.export("t.forkpoint"))
    assert "hunter2" not in reader.snapshot().values["files"]["key"].get_secret_value()


def test_an_export_without_the_graph_says_what_it_lacks(debug, app, caplog):
    own = app(writer(3))
    own.run({"turns": 0})
    debug(own.graph, own.path).thread("t").export("whole.forkpoint")
    assert not caplog.text
    file = debug(db=own.path).thread("t").export("t.forkpoint")
    assert "lacks the exact values of `files`, `said`" in caplog.text
    reader = debug(workspace="reader").import_thread(file)
    assert sorted(state.inexact(reader.snapshot()._point)) == ["files", "said"]


def test_python_writes_no_archive_under_the_name_of_a_page(debug, tmp_path):
    with pytest.raises(ForkpointError, match=r"forkpoint export THREAD FILE\.html"):
        debug(writer(1)).start({"turns": 0}).thread.export(tmp_path / "t.HTML")
    assert not (tmp_path / "t.HTML").exists()


def test_a_patch_keeps_types_and_order():
    values = [None, 1, True, "", "aa", "aba", [], [1], [True], [1, 1], [2, 1, 3], (1,)]
    values += [{}, {"a": [1], "b": 2}, {"b": 2, "a": [1, 2]}, {"b": None}, {1: 0}, {True: 0}]
    for old in values:
        for new in values:
            assert fingerprint(patches.applied(old, patches.between(old, new))) == fingerprint(new)
