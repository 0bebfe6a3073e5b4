"""The page outlives a node that crashes or blocks, and shows what it printed."""

from pathlib import Path

AGENT = """
import os, time
from langgraph.graph import START, MessagesState, StateGraph

def work(state):
    print("about to", state["messages"][-1].text)
    if state["messages"][-1].text == "crash":
        os._exit(3)
    while not os.path.exists("go"):
        time.sleep(0.01)
    with open("payments", "a") as file:
        file.write("paid")

graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile()
"""


def test_a_crash_is_a_failed_step_and_a_stopped_node_pays_only_when_continued(open_page):
    Path("agent.py").write_text(AGENT)
    screen = open_page("agent.py")
    screen.start("crash")
    screen.shows("exited with code 3")
    screen.shows("about to crash")
    screen.start("pay")
    screen.shows("about to pay")
    screen.click("Stop")
    screen.shows("stopped", screen.bar)
    screen.click("Continue")
    screen.shows("running", screen.bar)
    Path("go").touch()
    screen.shows("done", screen.bar)
    assert Path("payments").read_text() == "paid"
