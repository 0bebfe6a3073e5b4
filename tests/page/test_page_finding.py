"""Search, repeat and compare, as only a browser shows them."""

import json
from pathlib import Path

from playwright.sync_api import expect

from agents.catalog import AGENTS
from graphs import build

VERDICTS = """
import itertools
from langgraph.graph import MessagesState
from graphs import build

turns = itertools.count()
def model(state):
    verdict = "approved" if next(turns) % 5 < 2 else "denied"
    return {"messages": [("ai", "Thank you for writing to us about your order. " * 8 + f"It is {verdict}.")]}
graph = build("start>model", {"model": model}, MessagesState).compile()
"""

STICKING_OUT = """(cells) => cells.filter((cell) => {
    const box = cell.getBoundingClientRect(), row = cell.closest(".pair").getBoundingClientRect();
    const [name, summary] = [...cell.querySelectorAll(".step > *")].map((part) => [...part.getClientRects()]);
    const touch = name.at(-1).top === summary[0].top && summary[0].left - name.at(-1).right < 3;
    return touch || cell.scrollWidth > cell.clientWidth || box.right > row.right + 1;
}).map((cell) => cell.textContent)"""


def test_two_threads_fit_side_by_side(open_page):
    AGENTS["deep"].run("app.sqlite", "first")
    AGENTS["deep"].run("app.sqlite", "second", [{"messages": [("user", "See to " + "x" * 200)]}])
    screen = open_page("agents.deep:graph", "--db", "app.sqlite", query="?thread=first")
    screen.menu("Compare branches")
    screen.inspector.locator("[data-act=compare]", has_text="second").click()
    screen.shows("First divergence")
    cells = screen.inspector.locator(".pair .item")
    expect(cells.filter(has_text="after_model")).to_have_count(0)
    screen.inspector.get_by_text("Show the quiet steps").click()
    expect(cells.filter(has_text="after_model").first).to_be_visible()
    for width in (1280, 900):
        screen.page.set_viewport_size({"width": width, "height": 800})
        assert cells.evaluate_all(STICKING_OUT) == []


def test_repeats_are_told_apart_and_outlive_a_reload(open_page):
    Path("verdicts.py").write_text(VERDICTS)
    screen = open_page("verdicts.py:graph")
    screen.start("hello")
    screen.select("hello")
    screen.menu("Repeat many times")
    screen.click("Run", screen.form)
    for _ in range(2):
        expect(screen.form.locator(".outcome > .line")).to_contain_text(["3 of 5…denied", "2 of 5…approved"])
        screen.page.reload()


def test_a_search_names_a_mistake_and_follows_the_app(open_page, app):
    graph = build("start>a").compile()
    app(graph, thread="first").run({"log": [json.dumps("Malmö")]})
    screen = open_page("--db", "app.sqlite", query="?thread=first")
    screen.search("len(logs) > 1")
    screen.shows("Did you mean log?")
    screen.search("not log")
    screen.shows("1 step where it holds")
    screen.fill("Search threads", "MALMÖ")
    screen.shows("first", screen.threads)
    app(graph, thread="second").run({"log": [json.dumps("in Malmö")]})
    screen.shows("second", screen.threads)
