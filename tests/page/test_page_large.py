"""The page in real Chromium on what is too large to show whole, or too slow to show at once."""

import re
import runpy
from pathlib import Path

import pytest
from playwright.sync_api import expect

from forkpoint import Debugger

LARGE = """
import operator, os, time
from typing import Annotated
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send

class State(MessagesState):
    rows: list
    n: int
    results: Annotated[list, operator.add]

def load(state):
    call = {"name": "save", "args": {"text": "x" * 300_000}, "id": "1"}
    rows = [{"id": n, "text": "y" * 500} for n in range(1000)]
    return {"messages": [AIMessage("z" * 300_000, tool_calls=[call])], "rows": rows, "n": 1}

def fan_out(state):
    while os.path.exists("hold"):
        time.sleep(0.01)
    return [Send("work", n) for n in range(100)]

builder = StateGraph(State).add_node(load).add_node("work", lambda n: {"results": [n]})
graph = builder.add_edge(START, "load").add_conditional_edges("load", fan_out, ["work"]).compile()
"""


@pytest.fixture
def screen(open_page):
    Path("large.py").write_text(LARGE)
    with Debugger("large.py:graph") as debugger:
        debugger.start({"messages": ["Go"]})
    screen = open_page("large.py:graph")
    screen.press("ArrowLeft")
    return screen


def test_beside_huge_values_the_others_are_edited_and_the_huge_ones_by_parts(screen):
    screen.press("e")
    screen.shows("rows is too large to type into", screen.form)
    screen.shows("This text is too long to type into", screen.form)
    screen.fill("n", "2")
    expect(screen.preview.locator(".change code")).to_have_text(["n"])
    screen.click("Save")
    screen.press("4")
    screen.click("tree", screen.inspector)
    screen.click("▸ 1", screen.inspector.locator(".tree .tree").last)
    screen.inspector.locator("[data-arg='set rows[1].text']").dispatch_event("click")
    screen.form.locator("textarea").fill("changed")
    screen.shows("changed", screen.preview.locator("ins, .side.added"))
    screen.click("Save")
    screen.shows('text = "changed"', screen.selected)
    with Debugger("large.py:graph") as debugger:
        values = debugger.thread("1").snapshot().values
    assert [row["text"] for row in values["rows"]] == ["y" * 500, "changed", *["y" * 500] * 998]
    (call,) = values["messages"][1].tool_calls
    assert (values["n"], len(values["messages"][1].text), len(call["args"]["text"])) == (2, 300_000, 300_000)


def test_each_tab_shows_a_window_with_the_rest_a_click_away(screen):
    for key in "123457896":
        screen.press(key)
        assert len(screen.inspector.text_content()) < 40_000
    tasks = screen.inspector.locator(".message")
    expect(tasks).to_have_count(21)
    screen.inspector.locator("[data-act=more][data-arg='Run from here']").click()
    expect(tasks).to_have_count(61)


def test_slow_work_shows_that_it_is_under_way(screen):
    Path("hold").touch()
    screen.page.keyboard.press("e")
    screen.shows("Working out the preview", screen.form)
    bar = "getComputedStyle(document.querySelector('.stApp'), '::after').animationName"
    assert screen.page.evaluate(bar) == "working"
    Path("hold").unlink()
    screen.shows(re.compile("Next: work ×100"), screen.preview)
    screen.settle()
    assert screen.page.evaluate(bar) == "none"


LONG = """
from typing import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    n: int
    word: str

builder = StateGraph(State).add_node("count", lambda state: {"n": state["n"] + 1, "word": f"w{state['n']}w"})
builder.add_edge(START, "count").add_conditional_edges("count", lambda s: "count" if s["n"] < 2010 else END)
graph = builder.compile()
"""


def test_a_search_that_opens_earlier_steps_leaves_the_selection_in_view(open_page, app):
    Path("long.py").write_text(LONG)
    app(runpy.run_path("long.py")["graph"]).run({"n": 0}, recursion_limit=3000)
    screen = open_page("long.py:graph", "--db", "app.sqlite")
    screen.search("w500w")
    screen.shows("1 step that brings it in")
    expect(screen.selected).to_be_in_viewport()
