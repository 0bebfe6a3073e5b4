"""The Prompt tab, as only a browser shows it."""

import json

from playwright.sync_api import expect

from agents.catalog import AGENTS


def test_from_a_tool_result_to_a_rebuilt_prompt_and_its_playground(open_page):
    agent = AGENTS["approval"]
    agent.run("app.sqlite", inputs=[{"messages": [("user", "What is 2*3*4 in <b>bold</b>?")]}])
    context = {"permissions": ["clipboard-read", "clipboard-write"]}
    screen = open_page(agent.reference, "--db", "app.sqlite", context=context)
    screen.select("2*3*4")
    screen.press("3")
    screen.shows("The model call after it")
    screen.inspector.locator(".prompt .item").click()
    screen.shows("The node's code before the call does run")
    screen.click("Rebuild the prompt")
    screen.shows("What is 2*3*4 in <b>bold</b>?", screen.inspector.locator(".prompt"))

    screen.click("As JSON")
    screen.click("Copy", screen.inspector)
    copied = json.loads(screen.page.evaluate("navigator.clipboard.readText()"))
    assert copied["messages"][0]["content"] == "What is 2*3*4 in <b>bold</b>?"

    screen.press("v", "3")
    screen.shows("rebuilt from today's code")
    screen.press("f")
    expect(screen.inspector.locator(".tabs .on")).to_have_text("model")
    screen.press("3", "u")
    screen.shows("Playground", screen.page.locator("[data-form=playground]"))
    screen.press("Escape", "h")
    screen.shows("Bisect", screen.page.locator("[data-form=bisect]"))
