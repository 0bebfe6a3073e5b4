"""The page while an editor holds a run, and the command that it offers for pdb."""

import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dap import Editor
from forkpoint.service.records import Place
from forkpoint_ui.cli.program import _parse
from forkpoint_ui.page.panes import stepping
from forkpoint_ui.project import Project
from servers import free_port

AGENT = """
from langgraph.graph import START, MessagesState, StateGraph

async def reply(state):
    text = state["messages"][-1].text.upper()
    return {"messages": [("ai", text)]}

graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
"""


def test_the_page_says_where_a_run_is_held_stays_usable_and_recovers(open_page):
    Path("agent.py").write_text(AGENT)
    port = free_port()
    screen = open_page("agent.py", "--debug-port", port)
    editor = Editor(port, "agent.py", "return {")
    screen.start("hello")
    assert (editor.await_stop(), editor.evaluate("text")) == ("reply", "'HELLO'")
    held = screen.page.locator(".note", has_text="Held in your editor")
    expect(held).to_contain_text("agent.py:6 in reply")
    screen.click("Code")
    screen.shows(f"127.0.0.1:{port}")
    editor.die()
    expect(held).to_have_count(0)
    screen.shows("done", screen.bar)


@pytest.mark.parametrize("thread", ["t1", "-x", "a b'; c", "agent.py"])
def test_the_offered_command_names_the_snapshot_and_holds_no_password(thread):
    Path("agent.py").write_text(AGENT)
    project = Project.of("agent.py:graph", "postgresql://me:secret@127.0.0.1/app", "ws")
    line, left_out = stepping.command(project, project.first, Place(thread, "0123456789abcdef"))
    parsed = _parse(shlex.split(line)[1:])
    assert (parsed.thread, parsed.snapshot, parsed.graph) == (thread, "456789abcdef", "agent.py:graph")
    assert left_out == ["--db"]
    assert "secret" not in line
