"""The page lists a graph's own threads, marks local work apart, and asks for what a run would lack."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

SHOP = """
from dataclasses import dataclass
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

@dataclass
class Context:
    user: str
    lang: str = "en"

class Order(TypedDict, total=False):
    text: str

class Ticket(TypedDict, total=False):
    text: str
    label: str
    owner: str

def greet(state, runtime: Runtime[Context]):
    known = len(runtime.store.search(("notes",))) if runtime.store else 0
    return {"text": f"{runtime.context.user} in {runtime.context.lang}, {known} notes"}

orders = StateGraph(Order, Context).add_node(greet).add_edge(START, "greet")
orders = orders.compile(interrupt_before=["greet"])
triage = StateGraph(Ticket).add_node("sort", lambda _: {"label": "billing", "owner": "sam"})
triage = triage.add_edge(START, "sort").compile()
"""


@pytest.fixture
def shop(app):
    Path("shop.py").write_text(SHOP)
    Path("langgraph.json").write_text(
        '{"graphs": {"orders": "./shop.py:orders", "triage": "./shop.py:triage"}}'
    )
    module = {"__name__": __name__}
    exec(SHOP, module)
    app(module["triage"], thread="ticket").run({"text": "help"})
    own = app(module["orders"], thread="order")
    own.config["configurable"]["lang"] = "de"
    own.run({"text": "socks"}, context={"user": "ann", "lang": "de"})
    return "--db", "app.sqlite"


def test_a_run_asks_for_what_it_lacks_and_the_list_stays_the_apps(shop, open_page):
    screen = open_page(".", *shop)
    screen.shows("would lack the context value user and the app's long-term store")
    screen.click("use an empty store")
    screen.click("Continue")
    expect(screen.page.get_by_label("lang", exact=True)).to_have_count(1)
    screen.click("Save")
    screen.shows("needs user", screen.form)
    screen.fill("user", "ann")
    screen.click("Save")
    screen.click("Continue")
    screen.shows("ann in de, 0 notes")
    screen.shows("unfinished", screen.threads)
    screen.shows("here: done", screen.threads)


def test_another_graphs_thread_is_apart_and_opens_under_its_own(shop, open_page):
    screen = open_page(".", *shop)
    expect(screen.threads).not_to_contain_text("ticket")
    screen.page.get_by_text("Other graphs' threads").click()
    screen.threads.get_by_text("ticket").click()
    screen.shows("belongs to the graph triage")
    screen.shows("sam")
    expect(screen.bar.get_by_role("button", name="Edit")).to_have_count(0)
    screen.click("Open it under triage")
    expect(screen.bar.get_by_role("button", name="Edit")).to_have_count(1)
    screen.shows("ticket", screen.threads)


def test_a_new_thread_says_which_context_it_needs(shop, open_page):
    screen = open_page("shop.py:orders", "--store", "empty")
    screen.fill("text", "hat")
    screen.click("Start")
    screen.shows("needs the context value user", screen.form)
    screen.fill("user", "bob")
    screen.click("Start")
    screen.click("Continue")
    screen.shows("bob in en")


def test_a_form_that_would_run_asks_too_and_keeps_what_was_typed(shop, open_page):
    screen = open_page(".", *shop, "--store", "empty")
    screen.menu("Send new input")
    screen.fill("text", "a hat")
    screen.click("Send")
    screen.click("Give the values", screen.form)
    screen.fill("user", " ann ")
    screen.click("Save")
    screen.menu("Send new input")
    screen.click("Send")
    screen.shows("a hat", screen.page.locator(".timeline .as-input").last)
    screen.press("o")
    expect(screen.page.get_by_label("user", exact=True)).to_have_value("ann")
