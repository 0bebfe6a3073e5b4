"""The page says what it runs on and what it lacks, and `show()` ends quietly."""

import importlib.metadata
import json
import shutil
import signal
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

import shop
from forkpoint import Debugger
from servers import wait_until

SLOW = """
import pathlib, time
from langgraph.graph import START, MessagesState, StateGraph
import forkpoint_ui

def think(state):
    pathlib.Path("thinking").touch()
    time.sleep(600)

graph = StateGraph(MessagesState).add_node(think).add_edge(START, "think").compile()
forkpoint_ui.show(graph, port=0, browser=False)
print("after show")
"""


def test_without_a_graph_the_page_says_which_actions_need_one(open_page):
    with SqliteSaver.from_conn_string("app.db") as saver:
        config = {"configurable": {"thread_id": "1"}}
        shop.builder.compile(saver).invoke({"messages": ["hello"], "items": 1}, config)
    screen = open_page("--db", "app.db")
    screen.shows("No graph is open. Replay, Continue")
    screen.shows("forkpoint agent.py:graph")
    screen.shows(f"LangGraph {importlib.metadata.version('langgraph')}", screen.threads)


def test_a_graph_added_to_the_project_appears_without_a_restart(open_page):
    shutil.copy(shop.__file__, "agent.py")

    def declare(*names):
        graphs = dict.fromkeys(names, "./agent.py:builder")
        Path("langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))

    declare("orders")
    screen = open_page(".")
    declare("orders", "returns")
    screen.choose("Graph", "returns")
    screen.shows("returns", screen.page.locator(".st-key-head"))


@pytest.mark.parametrize("is_running", [False, True])
def test_ctrl_c_ends_show_without_a_traceback(open_page, is_running):
    Path("slow.py").write_text(SLOW)
    screen = open_page(command=[sys.executable, "slow.py"])
    if is_running:
        screen.start("Go")
        wait_until(Path("thinking").exists)
    process = screen.server.process
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    assert "after show" in process.stdout.read()
    assert "Traceback" not in screen.server.errors()
    with Debugger(shop.builder) as debugger:
        assert [thread.status for thread in debugger.threads(others=True)] == (
            ["stopped"] if is_running else []
        )
