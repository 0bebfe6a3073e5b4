"""Forms keep their fields and errors in view, and no click loses what was typed, in real Chromium."""

import importlib
import json
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

AGENT = """
from dataclasses import dataclass
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import MessagesState, StateGraph
from pydantic import SecretStr

class State(MessagesState):
    owner: str | None
    nickname: str | None
    count: int
    items: list
    key: SecretStr

@dataclass
class Context:
    max_token: int = 5
    api_token: str = ""

def reply(state):
    arguments = {"query": "Oslo", "odd name": [1], "days": 2}
    calls = [{"name": "weather", "args": arguments, "id": f"c{n}"} for n in range(2)]
    talk = [kind(f"line {n}") for n in range(4) for kind in (AIMessage, HumanMessage)]
    return {"messages": [AIMessage("", tool_calls=calls), *talk]}

builder = StateGraph(State, context_schema=Context).add_sequence([reply, ("last", lambda s: None)])
graph = builder.add_edge("__start__", "reply").compile()
"""
SMALL = {"viewport": {"width": 1280, "height": 720}}
IS_UNCOVERED = """(element) => {
    const { left, width, top, bottom } = element.getBoundingClientRect();
    const isHit = (y) => element.contains(document.elementFromPoint(left + width / 3, y));
    return isHit(top + 2) && isHit(bottom - 2);
}"""


@pytest.fixture
def screen(monkeypatch, app, open_page):
    Path("form_agent.py").write_text(AGENT)
    monkeypatch.syspath_prepend(".")
    own = app(importlib.import_module("form_agent").graph)
    del sys.modules["form_agent"]
    own.run({"messages": ["hi"], "owner": "bob", "nickname": None, "count": 1, "items": [1]})
    return open_page("form_agent.py:graph", "--db", own.path, context=SMALL)


def box(screen, label):
    return screen.form.get_by_label(label, exact=True).last


def text_in(screen, label):
    expect(box(screen, label)).not_to_have_value("")
    return box(screen, label).input_value()


def field(screen, label):
    return screen.form.locator("[class*=st-key-field-]", has=screen.page.get_by_label(label, exact=True)).last


def card(screen, text):
    return screen.form.locator("[class*=st-key-card-]", has=screen.page.locator("textarea", has_text=text))


def assert_in_view(screen, locator):
    screen.page.wait_for_function(IS_UNCOVERED, arg=locator.element_handle())


def open_at(screen, path):
    screen.page.evaluate("(path) => window.forkpoint.send('form', `edit ${path}`)", path)
    screen.settle()


def test_no_field_is_covered_while_it_has_the_focus(screen):
    open_at(screen, "messages[1]")
    screen.fill("items", json.dumps([*range(40)], indent=1))
    screen.shows("items", screen.preview)
    widgets = screen.form.locator("textarea, input[type=text], input[type=password]").all()
    assert len(widgets) >= 15
    for widget in [*widgets, *reversed(widgets)]:
        widget.focus()
        assert widget.evaluate(IS_UNCOVERED), widget.get_attribute("aria-label")


def test_the_form_opens_on_the_argument_and_has_one_draft(screen):
    open_at(screen, 'messages[1].tool_calls[1].args["odd name"][0]')
    expect(box(screen, "odd name")).to_be_focused()
    assert_in_view(screen, box(screen, "odd name"))
    screen.fill("query", "Bergen")
    screen.press("ArrowUp", "ArrowDown")
    expect(screen.form).to_be_visible()
    screen.press("Escape")
    open_at(screen, "messages[1].tool_calls[1].args.query")
    expect(box(screen, "query")).to_be_focused()
    expect(box(screen, "query")).to_have_value("Bergen")


def test_errors_stand_by_their_fields_until_each_is_mended(screen):
    open_at(screen, "messages[1]")
    screen.fill("days", "many")
    screen.fill("items", "")
    screen.shows("must be a number", field(screen, "days"))
    screen.shows("items is empty", field(screen, "items"))
    expect(screen.form.locator(".field-error")).to_have_count(2)
    screen.fill("items", "[]")
    screen.click("Save")
    expect(box(screen, "days")).to_be_focused()
    assert_in_view(screen, screen.form.locator(".field-error .note"))
    screen.fill("days", "3")
    screen.fill("count", "")
    screen.shows("must be int", field(screen, "count"))
    expect(screen.form.locator(".field-error")).to_have_count(1)


def test_a_refusal_outlasts_other_typing_and_a_double_click_starts_one_thread(screen):
    screen.click("+ New thread")
    screen.click("Start")
    screen.shows("Type a message first", field(screen, "Message"))
    screen.fill("Message", "hello")
    expect(screen.form.locator(".field-error")).to_have_count(0)
    screen.form.locator("summary", has_text="Thread id").click()
    expect(box(screen, "max_token")).to_have_attribute("type", "text")
    expect(box(screen, "api_token")).to_have_attribute("type", "password")
    screen.fill("Thread id", "t")
    screen.form.locator("summary", has_text="Thread id").click()
    screen.click("Start")
    assert_in_view(screen, screen.form.locator(".field-error .note"))
    screen.fill("Message", "hello again")
    screen.shows("exists", field(screen, "Thread id"))
    screen.fill("Thread id", "")
    screen.form.get_by_role("button", name="Start").dblclick(delay=60)
    screen.shows("hello again", screen.page.locator(".timeline"))
    screen.settle()
    expect(screen.threads.locator("[data-act=thread]")).to_have_count(2)


@pytest.mark.parametrize("delay", [0, 200])
def test_a_double_click_deletes_one_message_and_it_can_be_restored(screen, delay):
    screen.click("Edit")
    screen.fill("Text of the ai message", "typed")
    card(screen, "typed").get_by_role("button", name="Delete").dblclick(delay=delay)
    screen.settle()
    expect(screen.form.get_by_role("button", name="Restore")).to_have_count(1)
    screen.click("Restore")
    expect(box(screen, "Text of the ai message")).to_have_value("typed")


def test_a_card_stays_in_view_as_it_moves_and_a_new_one_goes_last(screen):
    open_at(screen, "messages[0]")
    screen.fill("Text of the human message", "mover")
    for place in range(6, 9):
        screen.click("Down", card(screen, "mover"))
        screen.shows(f"messages[{place}]", card(screen, "mover"))
        assert_in_view(screen, card(screen, "mover"))
    screen.click("Add system")
    expect(box(screen, "Text of the system message")).to_be_focused()
    screen.shows("messages[10] · system", screen.form)


def test_an_optional_field_is_set_to_none_and_back(screen):
    screen.click("Edit")
    screen.shows("stays as it is", screen.preview)
    field(screen, "owner").get_by_text("None").click()
    screen.shows("owner", screen.preview)
    screen.fill("nickname", "bo")
    expect(field(screen, "nickname").get_by_role("checkbox")).not_to_be_checked()
    screen.click("Save")
    screen.click("Edit")
    screen.tick("Edit as JSON")
    state = json.loads(text_in(screen, "state"))
    assert (state["owner"], state["nickname"]) == (None, "bo")


def test_edit_as_json_carries_the_typing_both_ways(screen):
    open_at(screen, "messages[1]")
    screen.fill("query", "Bergen")
    screen.fill("key", "hunter2")
    screen.fill("count", "x")
    screen.tick("Edit as JSON")
    screen.shows("must be a whole number", field(screen, "count"))
    screen.fill("count", "7")
    screen.tick("Edit as JSON")
    text = text_in(screen, "state")
    assert "Bergen" in text
    assert "hunter2" not in text
    screen.fill("state", text.replace("line 3", "last line").replace("bob", "eve"))
    screen.tick("Edit as JSON")
    expect(box(screen, "owner")).to_have_value("eve")
    expect(box(screen, "count")).to_have_value("7")
    expect(box(screen, "Text of the human message")).to_have_value("last line")
    for changed in ("Bergen", "eve", "key"):
        screen.shows(changed, screen.preview)


def test_a_calls_json_and_a_new_threads_json_carry_the_typing_too(screen):
    open_at(screen, "messages[1]")
    screen.fill("query", "Bergen")
    screen.form.get_by_text("JSON", exact=True).last.click()
    assert json.loads(text_in(screen, "arguments"))["query"] == "Bergen"
    screen.fill("arguments", '{"query": "Bodø", "lang": "no"}')
    screen.form.get_by_text("JSON", exact=True).last.click()
    expect(box(screen, "lang")).to_have_value("no")
    expect(box(screen, "query")).to_have_value("Bodø")
    screen.click("+ New thread")
    screen.fill("Message", "hello")
    screen.tick("Give it as JSON")
    screen.fill("input", text_in(screen, "input").replace("hello", "hello there"))
    screen.tick("Give it as JSON")
    expect(box(screen, "Message")).to_have_value("hello there")
    screen.click("Start")
    screen.shows("hello there", screen.page.locator(".timeline"))


def test_a_late_poll_does_not_bring_a_discarded_draft_back(screen):
    open_at(screen, "owner")
    screen.fill("owner", "eve")
    screen.shows("eve", screen.preview)
    screen.hold_a_poll()
    screen.click("Discard")
    expect(screen.form).to_have_count(0)
    screen.deliver_the_poll()
    screen.click("Edit")
    expect(box(screen, "owner")).to_have_value("bob")


def test_edit_opens_on_the_newest_message_and_an_address_in_a_label_is_no_link(open_page):
    screen = open_page("--name", "report", context=SMALL)
    screen.click("Edit")
    assert_in_view(screen, box(screen, "to"))
    screen.press("Escape")
    screen.click("Resume as node")
    screen.shows("Result of send_report", screen.form)
    expect(screen.form.locator("label a")).to_have_count(0)
