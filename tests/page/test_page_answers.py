"""Answering, correcting an answer, and sending a message at a pause, in a small window."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agents.catalog import REQUEST
from forkpoint import Debugger

SMALL = {"viewport": {"width": 1280, "height": 720}}


@pytest.fixture
def paused(open_page):
    def open_one(source, given=REQUEST):
        Path("agent.py").write_text(source)
        debugger = Debugger("agent.py:graph", workspace="workspace")
        debugger.start(given, "t")
        debugger.close()
        return open_page("agent.py:graph", "--workspace", "workspace", query="?thread=t", context=SMALL)

    return open_one


def test_a_correction_opens_the_clicked_question_as_it_was_answered(paused):
    screen = paused("from asking_graphs import asking\ngraph = asking('City?', 'Day?', 'Sure?')", {"x": 0})
    for answer in ("Oslo", "Monday"):
        screen.click("Answer")
        screen.fill("Answer", answer)
        screen.click("Answer and run")
    screen.shows('"City?" Answered: "Oslo"')
    screen.click("Answer differently")
    screen.shows("City?", screen.form)
    expect(screen.form.get_by_label("Answer", exact=True)).to_have_value("Oslo")
    screen.fill("Answer", "Rome")
    screen.click("Answer and run")
    screen.shows('"City?" Answered: "Rome"')
    expect(screen.inspector).not_to_contain_text("Sure?")


def test_a_plain_answer_is_carried_into_json_and_back(paused):
    screen = paused("from asking_graphs import asking\ngraph = asking('City?', 'Day?')", {"x": 0})
    screen.click("Answer")
    screen.fill("Answer", "Malmö")
    screen.tick("Answer in JSON")
    expect(screen.form.get_by_label("answer", exact=True)).to_have_value('"Malmö"')
    screen.fill("answer", "Rome")
    screen.tick("Answer in JSON")
    screen.shows("is not valid JSON", screen.form)
    screen.fill("answer", '"Rome"')
    screen.tick("Answer in JSON")
    expect(screen.form.get_by_label("Answer", exact=True)).to_have_value("Rome")
    screen.click("Answer and run")
    screen.shows('"City?" Answered: "Rome"')


def test_a_decision_of_a_subagent_is_corrected_from_what_it_was(paused):
    screen = paused("from asking_graphs import clerks\ngraph = clerks()")
    screen.shows("clerk (settle for Ann) asks to run refund")
    asked = screen.page.url
    screen.click("Answer")
    expect(screen.form.locator("label", has_text=re.compile("^Reject$"))).to_have_count(4)
    screen.tick("Reject")
    screen.fill("Reason", "not ours")
    screen.click("Answer and run")
    screen.page.goto(asked)
    screen.shows('reject refund ("not ours"), approve pay')
    screen.click("Answer differently")
    screen.shows("settle for Ann", screen.form)
    expect(screen.form.get_by_label("Reason", exact=True)).to_have_value("not ours")


def test_one_of_two_sends_that_has_finished_is_told_from_the_other(paused):
    source = "from asking_graphs import sending\ngraph = sending({'city': 'Oslo'}, {'city': 'Rome'})"
    screen = paused(source, {"x": 0})
    screen.click("Answer only this")
    screen.fill("Answer", "yes")
    screen.click("Answer and run")
    screen.shows('not run again from here: ask ({city: "Oslo"}).')
    screen.shows("ask (1 of 2) has finished")


def test_calls_that_would_run_are_in_view_above_answered_questions(paused):
    screen = paused("from asking_graphs import clerks\ngraph = clerks()")
    screen.click("Answer")
    screen.click("Save without running")
    expect(screen.inspector.locator(".banners .note").first).to_contain_text("About to run")


def test_at_a_tool_pause_results_are_asked_for_and_a_message_is_kept(paused):
    screen = paused("from agents.middleware import with_approval as graph")
    chat = screen.page.locator(".st-key-chat textarea")
    screen.click("Resume as node")
    expect(screen.form.get_by_label('Result of refund(order: "77")', exact=True)).to_be_visible()
    screen.press("Escape")
    chat.fill("Wait, not that one")
    chat.press("Enter")
    screen.shows("a tool call has no result", screen.form)
    screen.click("×")
    expect(chat).to_have_value("Wait, not that one")
    chat.press("Enter")
    screen.fill('Result of refund(order: "77")', "Cancelled")
    screen.click("Send", screen.form)
    expect(chat).to_have_value("")
    screen.press("2")
    screen.shows("Cancelled")
    screen.shows("Wait, not that one")


def test_a_typed_key_of_the_demos_is_removed(open_page):
    screen = open_page("--workspace", "workspace", query="?graph=research", context=SMALL)
    key = screen.form.get_by_label("TAVILY_API_KEY", exact=True)
    screen.click(re.compile("^Model and search"))
    screen.fill("TAVILY_API_KEY", "tvly-typed-0123456789abcdef")
    screen.click("Use these")
    screen.click(re.compile("^Model and search"))
    expect(key).to_have_attribute("placeholder", "Set. Type to replace it")
    screen.click("Remove the typed TAVILY_API_KEY")
    expect(key).to_have_attribute("placeholder", "Kept in memory only")


def test_a_refusal_is_shown_at_its_own_question_and_an_inbox_asks_for_no_reason(paused):
    inbox = [{"action_request": {"action": "send", "args": {"to": "a"}}}]
    nodes = f"{{'a': lambda s: interrupt('Name?') and None, 'b': lambda s: interrupt({inbox}) and None}}"
    imports = "from graphs import build\nfrom langgraph.types import interrupt"
    screen = paused(f"{imports}\ngraph = build('start>a start>b', {nodes}).compile()", {"x": 0})
    screen.click("Answer")
    screen.tick("Reject")
    screen.shows("has no place for a reason", screen.form)
    expect(screen.form.get_by_label("Reason", exact=True)).to_have_count(0)
    screen.click("Answer and run")
    error = screen.form.locator(".field-error")
    expect(error).to_contain_text("Give an answer")
    expect(error).to_be_in_viewport()
