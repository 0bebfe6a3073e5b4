"""The rule for tools in the page, on an agent whose tool writes to a file."""

import os
import runpy
import sqlite3
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect

AGENT = """
import sqlite3
from pathlib import Path
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, wrap_model_call
from agents.model import Scripted, call

connection = sqlite3.connect(":memory:")

def refund(order: str) -> str:
    "Refund an order."
    with open("refunds.txt", "a") as file:
        print(order, file=file)
    return f"refunded {order}"

@wrap_model_call
def pick_order(request, handler):
    connection.execute("SELECT 1")
    turns = [[call("refund", order=Path("order.txt").read_text())], "Settled"]
    return handler(request.override(model=Scripted(role="clerk", turns=turns)))

@after_model
def look(state, runtime):
    return None

graph = create_agent(Scripted(role="clerk", turns=[]), [refund], middleware=[pick_order, look])
"""


def refunds():
    return Path("refunds.txt").read_text().split()


@pytest.fixture
def screen(open_page, monkeypatch):
    Path("clerk.py").write_text(AGENT)
    Path("order.txt").write_text("1")
    with sqlite3.connect("app.sqlite", check_same_thread=False) as connection:
        graph = runpy.run_path("clerk.py")["graph"].copy({"checkpointer": SqliteSaver(connection)})
        graph.invoke({"messages": ["Refund it."]}, {"configurable": {"thread_id": "t"}})
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    return open_page("clerk.py:graph", "--db", "app.sqlite")


def replay_with(screen, order):
    Path("order.txt").write_text(order)
    screen.press("Home")
    screen.click("Replay")
    screen.shows(f'needs refund("{order}")', screen.bar)


def test_a_recorded_call_acts_only_on_a_click(screen):
    screen.select("model")
    screen.shows("from the recording")
    screen.click("Replay")
    expect(screen.rows.filter(has_text="recorded")).to_have_count(1)
    assert refunds() == ["1"]
    screen.select("model")
    screen.click("Run it for real")
    screen.shows("done", screen.bar)
    assert refunds() == ["1", "1"]


def test_a_new_call_is_run_once_given_a_result_or_allowed(screen):
    screen.click("Messages")
    replay_with(screen, "2")
    screen.click("Run once")
    screen.shows("Settled: refunded 2")
    replay_with(screen, "3")
    screen.click("Give a result")
    screen.fill('Result of refund(order: "3")', "made up")
    screen.click("Save and run")
    screen.shows("Settled: made up")
    replay_with(screen, "4")
    screen.click("Always allow refund")
    screen.shows("Settled: refunded 4")
    screen.click("allow refund ×")
    replay_with(screen, "5")
    screen.menu("Repeat many times")
    screen.click("Run", screen.form)
    screen.shows('needs refund("5")', screen.form.locator(".outcomes"))
    assert refunds() == ["1", "2", "4"]
