"""The diagram, in Chromium."""

import re
from pathlib import Path

from playwright.sync_api import expect

from agents.catalog import AGENTS

SMALLEST_LABEL = """() => Math.min(...[...document.querySelectorAll(".diagram .view text")].map(
    (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""
LONG_CHAIN = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

def divide(state):
    return {"n": 100 // (state["n"] - 1) and state["n"] - 1}

graph = StateGraph(State).add_sequence([(f"step_{n}", divide) for n in range(100)])
graph = graph.add_edge(START, "step_0").compile()
"""


def shape(screen, title):
    own = screen.page.locator("title", has_text=re.compile(f"^{re.escape(title)}$"))
    return screen.page.locator(".diagram :is(.node, .cluster)").filter(has=own)


def has_look(screen, title, look):
    expect(shape(screen, title)).to_have_attribute("data-look", re.compile(rf"\b{look}\b"))


def test_a_deep_agent_is_followed_into_its_subagents_with_one_layout(open_page, debug, tmp_path):
    AGENTS["deep"].run(tmp_path / "app.sqlite")
    thread = debug(AGENTS["deep"].graph, tmp_path / "app.sqlite").thread("t")
    inner = next(s for s in thread.steps_of("tools:tools") if "kafka" in s.summary)
    screen = open_page(AGENTS["deep"].reference, "--db", "app.sqlite", query=f"?thread=t&snapshot={inner.id}")
    page = screen.page
    has_look(screen, "ops › tools", "ran")
    assert page.evaluate(SMALLEST_LABEL) >= 11
    picture = page.query_selector(".diagram .view svg")
    screen.press("ArrowDown")
    has_look(screen, "ops › model", "ran")
    assert picture.evaluate("svg => svg.isConnected")

    page.locator(".diagram .toggle", has_text="Close ops").click()
    has_look(screen, "ops", "closed")
    has_look(screen, "ops", "ran")
    shape(screen, "ops").click()
    has_look(screen, "ops", "open")
    screen.shows("Its calls in this thread (1)")

    expect(page.get_by_role("button", name="Fullscreen", exact=True)).to_be_in_viewport(ratio=1)
    screen.press("z")
    assert page.locator(".fp.diagram").bounding_box() == {"x": 0, "y": 0, **page.viewport_size}
    screen.press("Escape")
    assert page.locator(".fp.diagram").bounding_box()["x"] > 0
    screen.shows("Its calls in this thread (1)")
    with page.expect_download() as download:
        screen.menu("Download the diagram", "Thread")
    assert ">researcher<" in Path(download.value.path()).read_text(encoding="utf-8")


def test_a_large_graph_pans_and_takes_breakpoints_before_its_first_thread(open_page, tmp_path):
    (tmp_path / "chain.py").write_text(LONG_CHAIN)
    screen = open_page("chain.py:graph", context={"viewport": {"width": 1280, "height": 720}})
    page, view = screen.page, screen.page.locator(".diagram .view")
    screen.fill("n", "15")
    shape(screen, "step_1").click()
    screen.click("Pause before")
    has_look(screen, "step_1", "before")
    screen.click("Back to the new thread")
    screen.click("Start")
    has_look(screen, "step_1", "next")
    screen.click("Continue")
    has_look(screen, "step_14", "failed")
    expect(shape(screen, "step_14")).to_be_in_viewport(ratio=1)
    expect(page.locator(".diagram .visits")).to_have_count(14)

    fitted = page.evaluate(SMALLEST_LABEL)
    screen.press("+")
    assert page.evaluate(SMALLEST_LABEL) > fitted
    screen.press("-", "-", "-")
    assert page.evaluate(SMALLEST_LABEL) >= 11
    screen.press("+", "0")
    assert page.evaluate(SMALLEST_LABEL) == fitted >= 11

    before = view.evaluate("view => view.scrollLeft")
    shape(screen, "step_14").hover()
    page.mouse.down()
    page.mouse.move(view.bounding_box()["x"], view.bounding_box()["y"] + 40, steps=3)
    page.mouse.up()
    screen.settle()
    assert view.evaluate("view => view.scrollLeft") > before
    expect(screen.inspector).not_to_contain_text("Its steps in this thread")
