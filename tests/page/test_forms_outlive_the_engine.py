"""What was typed into a form is still there after the code is reloaded, in real Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

AGENT = """
from dataclasses import dataclass
from typing import TypedDict
from langgraph.graph import END, StateGraph

@dataclass
class Context:
    api_key: str

class State(TypedDict, total=False):
    x: int
    said: str

builder = StateGraph(State, context_schema=Context)
builder.add_node("first", lambda state: None).add_edge("__start__", "first")
builder.add_node("ONWARD", lambda state, runtime: {"said": f"key of {len(runtime.context.api_key)}"})
builder.add_conditional_edges("first", lambda state: "ONWARD" if state["x"] else END)
graph = builder.compile()
"""


def write_agent(onward):
    Path("counting.py").write_text(AGENT.replace("ONWARD", onward))


@pytest.fixture
def screen(open_page):
    write_agent("before")
    screen = open_page("counting.py:graph")
    screen.fill("x", "0")
    screen.fill("api_key", "hunter-two")
    screen.click("Start")
    screen.shows("done", screen.bar)
    return screen


def test_an_edit_and_a_typed_key_survive_a_reload(screen):
    screen.click("Edit")
    screen.fill("x", "7")
    screen.shows("Next: before", screen.preview)
    write_agent("afterwards")
    screen.shows("Next: afterwards", screen.preview)
    expect(screen.page.get_by_label("x", exact=True)).to_have_value("7")
    screen.click("Save and run")
    screen.shows("key of 10")
    assert not any(b"hunter" in file.read_bytes() for file in Path(".forkpoint").rglob("*") if file.is_file())


def test_repeats_are_downloaded_and_outlive_the_engine(screen):
    screen.press("Home")
    screen.menu("Repeat many times")
    screen.click("Run", screen.form)
    screen.shows("5 of 5 runs finished", screen.form)
    with screen.page.expect_download() as download:
        screen.click("Download as CSV")
    assert download.value.path().read_text().count(",done") == 5
    write_agent("afterwards")
    screen.shows("5 of 5 runs finished", screen.form)
