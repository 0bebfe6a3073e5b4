"""The page says what a run keeps, whose question it is, and when a subagent's graph is not known."""

import runpy

import pytest

AGENT = """
import itertools
from langchain.agents import create_agent
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from agents.model import Scripted, call
from graphs import build

payments = itertools.count(1)
nodes = {"pay": lambda s: {"log": [f"payment {next(payments)}"]}, "ask": lambda s: {"x": interrupt("?")}}
paying = build("start>pay start>ask", nodes).compile()

one, two = (create_agent(Scripted(role=text, turns=[text])) for text in ("one", "two"))
twins = build("start>both", {"both": lambda s: two.invoke(one.invoke(s))}, MessagesState).compile()

def book(day: str):
    "Book."
    return interrupt("Sure?")

model = Scripted(role="clerk", turns=[[call("book", day="mon"), call("book", day="tue")]])
nodes = {"model": lambda s: {"messages": model.invoke(s["messages"])}, "tools": ToolNode([book])}
booking = build("start>model model>tools", nodes, MessagesState).compile()
"""


@pytest.fixture
def shown(tmp_path, app, open_page):
    def show(name, input):
        file = tmp_path / "agent.py"
        file.write_text(AGENT)
        own = app(runpy.run_path(str(file))[name])
        own.run(input)
        return open_page(f"{file}:{name}", "--db", own.path)

    return show


def test_replay_all_runs_what_an_answer_would_keep(shown):
    screen = shown("paying", {"x": 0})
    screen.shows("Finished, and not run again from here: pay.")
    screen.click("Replay all", screen.inspector.locator(".note"))
    screen.shows("replayed", screen.page.locator(".timeline"))
    screen.menu("Replay all")
    screen.click("Answer")
    screen.fill("Answer", "yes")
    screen.click("Answer and run", screen.form)
    screen.shows("payment 2")


def test_a_question_of_one_of_several_calls_says_so(shown):
    screen = shown("booking", {"messages": ["go"]})
    screen.shows("Several calls here can ask")


def test_a_step_whose_graph_is_in_doubt_says_so(shown):
    screen = shown("twins", {"messages": ["go"]})
    screen.rows.filter(has_text="subgraph").first.locator(".fold").click()
    screen.select("model")
    screen.shows("can run 2 graphs of this shape")
