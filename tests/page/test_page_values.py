"""What only a browser shows of values: pictures that load, the clipboard, and the focus after a click."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from forkpoint import Debugger

RESULT = '\n{"id": 12345678901234567890123,\r\n "note": "<b>hi</b>"}'
DOT = "data:image/gif;base64,R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="
AGENT = f"""
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import MessagesState, StateGraph

def work(state):
    calls = [{{"name": "look", "args": {{"where": "Oslo", "query": "ferries"}}, "id": "c"}}]
    urls = [{DOT!r}, "http://127.0.0.1:9/a.png"]
    blocks = [{RESULT!r}, *({{"type": "image_url", "image_url": {{"url": url}}}} for url in urls)]
    return {{"messages": [AIMessage("", tool_calls=calls), ToolMessage(blocks, tool_call_id="c")]}}

graph = StateGraph(MessagesState).add_node(work).set_entry_point("work").compile()
"""


@pytest.fixture
def screen(open_page):
    Path("pictured.py").write_text(AGENT)
    with Debugger("pictured.py:graph") as debugger:
        debugger.start({"messages": ["Go"]})
    screen = open_page("pictured.py:graph", context={"permissions": ["clipboard-read", "clipboard-write"]})
    screen.press("2")
    return screen


def test_a_result_is_drawn_and_its_raw_text_is_copied_exactly(screen):
    result = screen.inspector.locator(".message .message")
    expect(result.locator(".tree")).to_contain_text("12345678901234567890123")
    expect(result.locator("img")).to_have_js_property("naturalWidth", 1)
    screen.shows("image, not loaded", result)
    screen.click("raw", result)
    screen.click("Copy", result)
    assert screen.page.evaluate("navigator.clipboard.readText()") == RESULT


def test_one_click_on_an_argument_edits_it(screen):
    screen.click('"ferries"', screen.inspector)
    expect(screen.form.locator(":focus")).to_have_value("ferries")
