"""The forms change what was typed and nothing else, in real Chromium."""

import importlib
import json
import sys
from datetime import date
from pathlib import Path

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

AGENT = """
from typing import Any
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph
from pydantic import SecretStr
from agents.model import Scripted, call
from agents.world import pay

class State(MessagesState):
    text: str
    items: list
    key: SecretStr
    login: Any
    stock: list

def reply(state):
    calls = [{"name": "weather", "args": {"city": "Oslo"}, "id": "c1"}]
    as_gemini = {"function_call": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    return {"messages": [AIMessage("one\\r\\ntwo", tool_calls=calls, additional_kwargs=as_gemini)]}

builder = StateGraph(State).add_sequence([reply, ("last", lambda s: None)])
graph = builder.add_edge("__start__", "reply").compile()
approving = create_agent(
    Scripted(role="teller", turns=[[call("pay", amount="lots")], "Paid"]),
    [pay],
    middleware=[HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call")],
)
"""
INPUT = {
    "text": "a\r\nb\nc\r\n",
    "items": [{"a"}, ["b", "b"], date(2026, 1, 2), {1: "x"}],
    "key": SecretStr("hunter2"),
    "login": {"user": "bob", "password": SecretStr("hunter3")},
    "stock": [{"role": "tool", "content": "hammer"}],
}


@pytest.fixture
def agent(monkeypatch):
    Path("edited_agent.py").write_text(AGENT)
    monkeypatch.syspath_prepend(".")
    monkeypatch.setenv("PYTHONPATH", ":".join([str(Path(__file__).parents[1]), *sys.path[1:]]))
    yield importlib.import_module("edited_agent")
    del sys.modules["edited_agent"]


@pytest.fixture
def page_and_values(agent, app, debug, open_page):
    """The page on the app's thread, and a function that gives the newest values."""
    own = app(agent.graph)
    own.run(INPUT)
    screen = open_page("edited_agent.py:graph", "--db", own.path)
    return screen, lambda: debug(agent.graph, own.path, workspace=".forkpoint").thread("t").snapshot().values


def retype(screen, label, change):
    expect(screen.page.get_by_label(label, exact=True)).not_to_have_value("")
    shown = json.loads(screen.page.get_by_label(label, exact=True).input_value())
    change(shown)
    screen.fill(label, json.dumps(shown))


def test_an_edit_keeps_line_ends_types_and_secrets(page_and_values):
    screen, values = page_and_values
    seen = []
    for tab in ("State", "Tasks", "Raw", "Changes"):
        screen.click(tab)
        seen.append(screen.page.content())
    screen.click("Edit")
    screen.fill("text", "a!\nb\nc\nd\n")
    retype(screen, "items", lambda items: items.pop(0))
    retype(screen, "login", lambda login: login.update(user="eve"))
    screen.fill("Text of the tool message", "saw")
    screen.shows("login.user", screen.preview)
    assert "hunter" not in "".join([*seen, screen.page.content()])
    screen.click("Save")
    assert {key: values()[key] for key in INPUT} == INPUT | {
        "text": "a!\r\nb\nc\r\nd\r\n",
        "items": INPUT["items"][1:],
        "login": INPUT["login"] | {"user": "eve"},
        "stock": [{"role": "tool", "content": "saw"}],
    }


def test_an_edit_of_a_waiting_input_is_previewed_and_keeps_its_types(page_and_values):
    screen, values = page_and_values
    screen.click("All steps")
    screen.rows.first.locator(".node").click()
    screen.settle()
    screen.click("Edit")
    retype(screen, "The input that waits here", lambda given: given["login"].update(user="eve"))
    screen.shows("__start__.login.user", screen.preview)
    expect(screen.preview.locator(".change")).to_have_count(1)
    screen.click("Save and run")
    screen.shows("done", screen.bar)
    assert {key: values()[key] for key in INPUT} == INPUT | {"login": INPUT["login"] | {"user": "eve"}}


def test_a_secret_is_typed_unseen(page_and_values):
    screen, values = page_and_values
    screen.click("Edit")
    expect(screen.page.get_by_label("key", exact=True)).to_have_attribute("type", "password")
    screen.fill("key", "hunter9")
    screen.shows("••••••", screen.preview)
    expect(screen.preview).not_to_contain_text("hunter")
    screen.click("Save")
    assert values()["key"] == SecretStr("hunter9")


def test_a_gemini_call_is_swapped_for_another(page_and_values):
    screen, values = page_and_values
    screen.click("Edit")
    screen.fill("Text of the ai message", "one\ntwo!")
    screen.tick("Delete call")
    screen.click("Add call")
    screen.fill("Tool", "news")
    screen.click("Save")
    (reply,) = values()["messages"]
    assert (reply.text, [call["name"] for call in reply.tool_calls]) == ("one\r\ntwo!", ["news"])


def test_an_approval_asks_for_an_argument_in_its_right_type(agent, app, open_page):
    own = app(agent.approving)
    own.run({"messages": ["pay"]})
    screen = open_page("edited_agent.py:approving", "--db", own.path)
    screen.click("Answer")
    screen.tick("Edit")
    screen.fill("amount", "7")
    screen.click("Answer and run")
    screen.shows("Paid", screen.page.locator(".timeline"))
