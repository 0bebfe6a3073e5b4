"""The timeline in a browser: folds, groups, branches, Play, and a narrow pane."""

import pytest
from playwright.sync_api import expect

from agents.catalog import AGENTS
from forkpoint import Debugger


@pytest.fixture
def deep(tmp_path):
    AGENTS["deep"].run(tmp_path / "app.sqlite")
    return "agents.deep:graph", "--db", "app.sqlite"


def test_one_key_shows_all_steps_and_the_selection_survives_folding_them(open_page, deep):
    screen = open_page(*deep)
    hooks = screen.rows.filter(has_text="Middleware.")
    expect(screen.rows.first).to_contain_text('user"Please see to it."')
    expect(hooks).to_have_count(0)
    screen.press("a")
    screen.select("TodoListMiddleware.after_model", -1)
    screen.click("Fold")
    expect(hooks).to_have_count(2)
    screen.shows("TodoListMiddleware.after_model", screen.selected)
    screen.press("x")
    screen.shows("2 middleware steps", screen.selected)
    expect(hooks).to_have_count(0)


def test_a_subagent_opens_and_closes_by_key_and_a_link_or_a_search_opens_it(open_page, deep):
    screen = open_page(*deep)
    inner = screen.rows.filter(has_text='restart("kafka")')
    screen.select("check kafka")
    screen.press("x")
    screen.select('restart("kafka")')
    link = screen.selected.get_attribute("data-id")
    screen.press("x")
    expect(inner).to_have_count(0)
    screen.shows("3 tool calls", screen.selected)
    screen.search("notes on CDC")
    expect(screen.page.locator(".timeline .hit", has_text="/notes.md").first).to_be_visible()

    small = {"viewport": {"width": 1440, "height": 400}}
    linked = open_page(server=screen.server, query=f"?thread=t&snapshot={link}", context=small)
    linked.shows('restart("kafka")', linked.selected)
    expect(linked.selected).to_be_in_viewport(ratio=1)


def test_play_shows_how_to_stop(open_page):
    screen = open_page()
    screen.page.clock.install()
    stop = screen.page.get_by_role("button", name="■ Stop")
    screen.page.get_by_role("button", name="▶ Play").click()
    stop.click()
    expect(stop).to_be_hidden()
    stopped_at = screen.selected.get_attribute("data-id")
    screen.page.clock.run_for(3000)
    assert screen.selected.get_attribute("data-id") == stopped_at
    screen.page.keyboard.press("p")
    expect(stop).to_be_visible()
    screen.page.clock.run_for(10_000)
    expect(stop).to_be_hidden()


def test_many_branches_fit_a_narrow_pane_and_fold(open_page, tmp_path):
    with Debugger("forkpoint.demos.counter:graph", workspace=tmp_path / "kept") as debugger:
        snapshot = debugger.start({"count": 0})
        for count in range(14):
            snapshot.edit({"count": -count})
            snapshot = snapshot.edit({"count": count + 10})
    screen = open_page("forkpoint.demos.counter:graph", "--workspace", "kept")
    screen.page.set_viewport_size({"width": 900, "height": 1400})
    screen.settle()
    pane, lanes = (
        each.bounding_box() for each in (screen.page.locator(".timeline"), screen.selected.locator("svg"))
    )
    assert lanes["x"] >= pane["x"] and lanes["width"] < pane["width"] / 3
    screen.page.locator(".timeline .heading").get_by_text("branch 2", exact=True).first.click()
    screen.shows("branch 2", screen.selected)
    expect(screen.rows).to_have_count(7)
