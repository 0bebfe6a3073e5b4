"""The apply form shows what the app would lose, and takes a warning apart from the confirmation."""

from langgraph.types import Command
from playwright.sync_api import expect

import shop
from agents import middleware
from agents.catalog import AGENTS
from graphs import snapshots


def test_rewinding_a_finished_thread_takes_a_second_tick(app, open_page):
    own = app(shop.graph)
    own.run({"messages": ["hi"], "items": 1})
    screen = open_page(f"{shop.__file__}:graph", "--db", own.path)
    screen.shows("Pay 11?")
    screen.click("Answer")
    screen.fill("Answer", "mine")
    own.run(Command(resume="app"))
    screen.shows("app: 11", screen.page.locator(".timeline"))
    screen.click("Save without running")
    screen.menu("Apply to source")
    screen.shows("Applying rewinds it", screen.form)
    screen.shows("Steps of your app that no longer count", screen.form)
    screen.tick("I want to change the source")
    expect(screen.form.get_by_role("button", name="Apply to source")).to_be_disabled()
    screen.tick("Apply despite the warning")
    screen.click("Apply to source", screen.form)
    screen.shows("Applied to")
    assert own.run(None)["messages"][-1].text == "mine: 11"


def test_the_form_names_a_payment_that_the_app_would_repeat(debug, open_page):
    AGENTS["sync"].run("app.sqlite")
    graph = f"{middleware.__file__}:with_sync"
    thread = debug(graph, "app.sqlite", workspace=".forkpoint").thread("t")
    [each for each in snapshots(thread) if each.next == ("model",)][1].run(single_step=True)
    screen = open_page(graph, "--db", "app.sqlite")
    screen.menu("Apply to source")
    screen.shows("Tool calls that your app will really make", screen.form)
    screen.shows("already ran in this thread", screen.form)
