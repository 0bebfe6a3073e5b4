"""SQLite files of LangGraph 0.0, 0.2 and 0.6, against each version's own account of them."""

import json
import shutil
from pathlib import Path

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from graphs import CallsThenReports, before, snapshots, texts

FILES = sorted(Path(__file__).parents[1].joinpath("old-databases").glob("*.sqlite"))


def weather(city: str):
    """Look up the weather."""
    return f"mild in {city}"


def todays_graph():
    builder = StateGraph(MessagesState)
    builder.add_node(
        "agent", lambda state: {"messages": [CallsThenReports(calls=[]).invoke(state["messages"])]}
    )
    builder.add_node("tools", ToolNode([weather])).add_edge(START, "agent").add_edge("tools", "agent")
    return builder.add_conditional_edges("agent", tools_condition).compile()


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
@pytest.mark.parametrize("with_graph", [False, True])
def test_an_old_file_reads_as_its_own_version_read_it(debug, file, with_graph):
    path = Path(shutil.copy(file, "."))
    thread = debug(todays_graph() if with_graph else None, path).thread("chat")
    theirs = json.loads(file.with_suffix(".json").read_text())
    theirs = (theirs["history"] if isinstance(theirs, dict) else theirs)[::-1]
    for snapshot, recorded in zip(snapshots(thread), theirs, strict=True):
        assert (snapshot.id, snapshot.parent_id, [*snapshot.next]) == (
            recorded["id"],
            recorded["parent"],
            recorded["next"],
        )
        assert {*snapshot.values} <= {"messages"}
        messages = [(m.type, m.id, m.content) for m in snapshot.values.get("messages", [])]
        assert messages == [(m["type"], m["id"], m["content"]) for m in recorded["messages"]]
    assert [step.nodes for step in thread.timeline()[:4]] == [(), ("__start__",), ("agent",), ("tools",)]
    assert path.read_bytes() == file.read_bytes()


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_an_old_thread_is_edited_and_run_on_todays_langgraph(debug, file):
    past = before(debug(todays_graph(), shutil.copy(file, ".")).thread("chat").snapshot(), "tools")
    edited = past.edit(past.changed_at({"messages[-1].tool_calls[0].args.city": "Lima"}))
    assert texts(edited.run(allow="*"))[-1] == "Results: mild in Lima"
    assert past.edit(past.changed_at({"messages[-1].tool_calls": []})).next == ()
    assert len(texts(past.run())) == 4
