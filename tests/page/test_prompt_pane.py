"""The Prompt tab, drawn from records."""

from dataclasses import replace

from forkpoint.service.records import Folds
from forkpoint.service.requests.prompts import (
    NearbyCall,
    SentMessage,
    SentText,
    ShownPrompt,
    SincePrevious,
    StepPrompts,
    TokenShares,
)
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import Excerpt
from forkpoint_ui.page.panes import prompt
from markup_reading import buttons, text_of

TRICKY = "2*3*4 is <b>24</b>, `not` __23__\n\n  # indented"
SHOWN = ShownPrompt(
    1,
    "small",
    TokenShares(40, is_reported=False),
    messages=(SentMessage("human", (SentText(Excerpt(TRICKY)),)),),
)
EARLIER = TimelineStep("s1", nodes=("model",), summary="lookup")


def drawn(found, **controls):
    return prompt.prompts(found, "s2", Folds(), **controls)


def test_a_prompt_is_plain_text_and_its_estimate_says_that_it_is_one():
    said = text_of(drawn(StepPrompts("known", shown=SHOWN)))
    assert TRICKY in said
    assert "About 40 tokens, estimated" in said


def test_the_playground_opens_on_the_call_that_is_shown():
    found = StepPrompts("known", shown=SHOWN)
    assert buttons(drawn(found))["Playground"] == ("form", "playground 1")
    assert "Playground" not in buttons(drawn(found, can_run=False))


def test_what_a_rebuild_runs_is_said_first_and_no_key_starts_one():
    markup = drawn(StepPrompts("likely"))
    assert "today's code" in text_of(markup)
    assert "code before the call does run" in text_of(markup)
    assert "the code after it" in text_of(markup)
    assert "boto3, is really made" in text_of(markup)
    assert buttons(markup) == {"Rebuild the prompt": ("rebuild", "s2")}
    assert "data-key" not in markup


def test_a_tool_that_a_rebuild_needs_can_be_allowed_there():
    markup = drawn(StepPrompts("possible", failure="Allow it.", needs_tool="Info"))
    assert buttons(markup)["Run Info, and always allow it"] == ("allow_for_rebuild", "s2 Info")


def test_without_a_graph_no_rebuild_is_offered():
    markup = drawn(StepPrompts("likely"), can_run=False)
    assert (buttons(markup), "needs this thread's graph" in text_of(markup)) == ({}, True)


def test_a_step_that_may_have_asked_is_not_said_to_have_asked_none():
    markup = drawn(StepPrompts("possible", nearby=(NearbyCall("before", EARLIER),)))
    assert "asked no model" not in text_of(markup)
    assert [*buttons(markup).values()] == [("jump", "s1"), ("rebuild", "s2")]


def test_a_previous_call_that_is_not_known_is_not_said_to_be_the_same():
    markup = drawn(StepPrompts("known", shown=replace(SHOWN, since=SincePrevious(EARLIER, is_known=False))))
    assert "Nothing changed" not in text_of(markup)
    assert buttons(markup)["Rebuild it to compare"] == ("rebuild", "s1")


def test_a_doubt_about_a_rebuilt_request_is_shown():
    shown = replace(SHOWN, doubts=("A fallback answered.",))
    assert "A fallback answered." in text_of(drawn(StepPrompts("known", shown=shown)))
