"""Panes, breakpoints and the URL in Chromium: what a reload, a second tab and Back leave as it was."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

AGENT = """
import operator, pathlib
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    log: Annotated[list, operator.add]

def step(name):
    def node(state):
        pathlib.Path(f"ran-{name}").touch()
        return {"log": [name]}
    return name, node

builder = StateGraph(State).add_sequence([*map(step, ["look", "think", "price", "charge", "thank"])])
graph = builder.add_edge(START, "look").compile()
"""


@pytest.fixture
def screen(open_page, debug):
    Path("agent.py").write_text(AGENT)
    debugger = debug("agent.py:graph")
    for name in ("first", "second"):
        debugger.start({"log": []}, thread_id=name)
    Path("ran-charge").unlink()
    return open_page("agent.py:graph", "--workspace", "workspace")


def url(screen):
    return dict(parse_qsl(urlsplit(screen.page.url).query))


def reload(screen):
    screen.page.reload()
    screen.page.wait_for_selector(".st-key-threads .fp", state="attached")
    screen.settle()


def box(screen, key):
    return screen.page.locator(f".st-key-{key}").bounding_box()


def drag(screen, pane, right=0, down=0):
    bar = screen.page.get_by_role("separator", name=f"Resize the {pane}").bounding_box()
    x, y = bar["x"] + min(bar["width"] / 2, 50), bar["y"] + min(bar["height"] / 2, 50)
    screen.page.mouse.move(x, y)
    screen.page.mouse.down()
    screen.page.mouse.move(x + right, y + down, steps=3)
    screen.page.mouse.up()


def test_panes_keep_their_size_and_stay_hidden_over_a_reload(screen):
    def sizes():
        return [box(screen, "side")["width"], box(screen, "left")["width"], box(screen, "diagram")["height"]]

    side, left, diagram = sizes()
    drag(screen, "threads", right=40)
    drag(screen, "timeline", right=-100)
    drag(screen, "diagram", down=60)
    reload(screen)
    assert sizes() == pytest.approx([side + 40, left - 100, diagram + 60], abs=1)
    screen.click("Hide the threads")
    screen.press("w", "y")
    reload(screen)
    assert box(screen, "inspector")["width"] > 1380
    expect(screen.page.locator(".st-key-diagram")).to_be_hidden()
    screen.press("ArrowUp")
    screen.shows("charge", screen.bar)
    screen.click("Show the threads")
    screen.press("y", "/")
    expect(screen.page.get_by_label("Search this thread")).to_be_focused()
    assert sizes() == pytest.approx([side + 40, left - 100, diagram + 60], abs=1)
    screen.page.get_by_role("separator", name="Resize the timeline").dblclick(position={"x": 3, "y": 50})
    assert box(screen, "left")["width"] == left


def test_at_900_px_all_fits_whatever_was_dragged_in_a_wider_window(screen):
    drag(screen, "threads", right=500)
    drag(screen, "timeline", right=500)
    screen.page.set_viewport_size({"width": 900, "height": 700})
    side, left, right = (box(screen, key) for key in ("side", "left", "right"))
    assert side["x"] + side["width"] <= left["x"] < left["x"] + left["width"] <= right["x"]
    assert right["x"] + right["width"] <= 900
    tabs = screen.inspector.locator(".tabs")
    boxes = [tab.bounding_box() for tab in tabs.get_by_role("button").all()]
    assert len({each["y"] for each in boxes}) == 1
    assert boxes[-1]["x"] + boxes[-1]["width"] <= 900


def test_neither_a_reload_nor_a_second_tab_runs_through_a_breakpoint(screen, open_page):
    other = open_page(server=screen.server)
    screen.press("o")
    screen.choose("Pause before", "charge")
    other.shows("before charge")
    reload(screen)
    for tab in (screen, other):
        tab.select("think")
        tab.click("Replay")
        tab.shows("breakpoint before charge", tab.bar)
    assert not Path("ran-charge").exists()
    screen.press("o")
    other.click("before charge ×")
    expect(screen.form).not_to_contain_text("charge")


def test_a_condition_that_is_refused_is_named_and_stays_in_its_box(screen):
    screen.press("o")
    screen.fill("Pause when this becomes true", "len(log) >")
    screen.shows("cannot be used", screen.form)
    expect(screen.page.get_by_label("Pause when this becomes true")).to_have_value("len(log) >")
    screen.fill("Pause when this becomes true", "len(log) > 2")
    screen.click("Save")
    screen.shows("when len(log) > 2")


def test_a_reload_keeps_the_base_the_tab_and_the_searches(screen):
    screen.rows.filter(has_text="think").first.locator(".node").click(modifiers=["Shift"])
    screen.fill("Search threads", "second")
    screen.search("price")
    screen.press("4")
    address = url(screen)
    assert address.keys() >= {"base", "tab", "search", "threads"}
    reload(screen)
    assert url(screen) == address
    expect(screen.inspector.locator(".tabs .on")).to_have_text("State")
    expect(screen.page.get_by_label("Search this thread")).to_have_value("price")
    expect(screen.threads).not_to_contain_text("first")
    screen.press("Escape")
    expect(screen.page.get_by_label("Search this thread")).to_have_value("")


def test_a_link_to_what_is_gone_says_so_and_shows_the_thread(screen, open_page):
    other = open_page(server=screen.server, query="?thread=first&base=gone&tab=none&as=none&form=delete")
    other.shows("gone")
    other.shows("thank", other.bar)
    assert url(other).keys() == {"graph", "thread", "snapshot"}


def test_back_and_forward_move_between_snapshots_and_threads_and_a_held_key_is_one_move(screen):
    page, start = screen.page, url(screen)
    entries = page.evaluate("history.length")
    for _ in range(3):
        page.keyboard.down("ArrowUp")
        screen.settle()
    page.keyboard.up("ArrowUp")
    screen.shows("think", screen.bar)
    screen.threads.get_by_title("first").click()
    screen.shows("first", page.locator(".st-key-head"))
    screen.shows("thank", screen.bar)
    screen.press("2")
    assert page.evaluate("history.length") == entries + 2
    page.go_back()
    screen.shows("second", page.locator(".st-key-head"))
    screen.shows("think", screen.selected)
    page.go_back()
    screen.shows("thank", screen.selected)
    assert url(screen) == start
    page.go_forward()
    page.go_forward()
    screen.shows("first", page.locator(".st-key-head"))
    expect(screen.inspector.locator(".tabs .on")).to_have_text("Messages")


def test_what_a_late_poll_says_of_the_graph_box_and_the_search_box_is_ignored(open_page):
    screen = open_page("--name", "research")
    search = screen.page.get_by_label("Search this thread")
    screen.search("weather")
    expect(screen.inspector.locator(".tabs .on")).to_have_text("Search")
    screen.hold_a_poll()
    screen.press("Escape")
    expect(search).to_have_value("")
    screen.deliver_the_poll()
    expect(search).to_have_value("")
    screen.press("l")
    screen.hold_a_poll()
    screen.form.locator("[data-act=lesson]", has_text="educer").click()
    expect(screen.lesson).to_be_visible()
    screen.deliver_the_poll()
    expect(screen.lesson).to_be_visible()
    assert url(screen)["graph"] == "counter"
