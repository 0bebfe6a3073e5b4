"""The playground, as only a browser shows it: typing that stays, errors by their fields, and a reload."""

import itertools
import re

from playwright.sync_api import expect

from agents.catalog import AGENTS
from providers import Fail, call

SEARCH, RESTART = [call("search", query="CDC")], [call("restart", service="kafka")]


def open_playground(providers, open_page, tmp_path):
    agent = AGENTS["sync"].on(providers, folder=tmp_path)
    agent.run("app.sqlite")
    screen = open_page(
        agent.reference, "--db", "app.sqlite", context={"viewport": {"width": 1280, "height": 720}}
    )
    screen.select("model")
    screen.click("Prompt")
    screen.page.locator("[data-act=rebuild]").first.click()
    screen.click(re.compile("Playground"))
    return screen


def turn_to(screen, name):
    screen.form.get_by_role("tab", name=name).click()
    screen.settle()


def test_a_change_is_sampled_kept_and_continued_from(providers, open_page, tmp_path):
    screen = open_playground(providers, open_page, tmp_path)
    replies = itertools.chain([Fail(429, "Slow down.")], [RESTART] * 3, itertools.repeat(SEARCH))
    providers.reply = lambda body: next(replies)
    screen.fill("System prompt", "Say 2*3*4 <b>now</b>.")
    screen.click("Sample")
    screen.shows("6 search, 3 restart, 1 failed", screen.form)
    screen.shows("Slow down.", screen.form)
    assert providers.bodies[-1]["messages"][0]["content"] == "Say 2*3*4 <b>now</b>."

    screen.page.reload()
    screen.shows("6 search, 3 restart, 1 failed", screen.form)
    screen.click("Reopen")
    expect(screen.page.get_by_label("System prompt")).to_have_value("Say 2*3*4 <b>now</b>.")
    turn_to(screen, "Diff")
    screen.shows("Say 2*3*4 <b>now</b>.", screen.form.locator(".st-key-say-diff"))
    turn_to(screen, "Replies")
    screen.click("Continue from this reply", screen.form.locator(".decision", has_text="3 of 10"))
    expect(screen.selected).to_contain_text("restart")
    expect(screen.rows.filter(has_text="system prompt")).to_have_count(1)


def test_a_bad_field_is_brought_into_view_and_keeps_its_text(providers, open_page, tmp_path):
    screen = open_playground(providers, open_page, tmp_path)
    sent, bad = len(providers.bodies), '{"type": "object", "required": "query"}'
    turn_to(screen, "Tools")
    screen.fill("Schema of the arguments", bad)
    screen.click("Add a tool")
    screen.fill("Name", "escalate")
    turn_to(screen, "Model")
    screen.fill("temperature", "7")
    screen.click("Sample")
    schema = screen.page.get_by_label("Schema of the arguments")
    expect(schema).to_be_focused()
    expect(schema).to_have_value(bad)
    screen.shows("required must be a list", screen.form.locator(".field-error"))

    screen.fill("Schema of the arguments", '{"type": "object"}')
    screen.click("Sample")
    expect(screen.page.get_by_label("temperature")).to_be_focused()
    screen.shows("must be a number from 0 to 2", screen.form.locator(".field-error"))
    assert len(providers.bodies) == sent

    turn_to(screen, "Type a reply")
    screen.fill("Text of the ai message", "My own words.")
    screen.click("Continue from the typed reply")
    expect(screen.rows.filter(has_text="typed reply")).to_have_count(1)
