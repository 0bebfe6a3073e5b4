"""What nodes print and log, in Chromium."""

from playwright.sync_api import expect

AGENT = """
import logging
from langgraph.graph import MessagesState, StateGraph

def plan(state):
    print("thinking <b>hard</b>")
    logging.getLogger("app").warning("slow provider")

def divide(state):
    print("about to divide")
    return 1 / 0

graph = StateGraph(MessagesState).add_sequence([plan, divide]).set_entry_point("plan").compile()
"""


def test_prints_and_logs_show_as_text_on_their_step_alone(open_page, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    screen = open_page("agent.py:graph")
    screen.start("hello")
    printed = screen.inspector.locator(".printed pre")
    expect(printed).to_have_text(["thinking <b>hard</b>", "WARNING app: slow provider", "about to divide"])
    screen.press("Home")
    expect(printed).to_have_count(0)
