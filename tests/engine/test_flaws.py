"""Malformed calls, cut-off replies and calls with no result."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from forkpoint.messages import flaws
from forkpoint.values.codec import Codec

BROKEN = AIMessage("", invalid_tool_calls=[{"name": "search", "args": '{"query": "a', "id": "x"}])


def calling(*ids):
    return AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": each} for each in ids])


def result(call_id):
    return ToolMessage("found", tool_call_id=call_id)


def encoded_flaws(message):
    codec = Codec()
    return flaws.of_message(codec.freeze(message), codec.thaw)


@pytest.mark.parametrize(
    ("metadata", "kind"),
    [
        ({"finish_reason": "length"}, "cut off"),
        ({"finish_reason": "content_filter"}, "cut off"),
        ({"finish_reason": "MAX_TOKENS"}, "cut off"),
        ({"stop_reason": "max_tokens"}, "cut off"),
        ({"stop_reason": "model_context_window_exceeded"}, "cut off"),
        ({"stopReason": "guardrail_intervened"}, "cut off"),
        ({"done_reason": "length"}, "cut off"),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "cut off"),
        ({"finish_reason": "MALFORMED_FUNCTION_CALL"}, "malformed call"),
    ],
)
def test_each_providers_reason_is_understood(metadata, kind):
    assert [flaw.kind for flaw in encoded_flaws(AIMessage("Once", response_metadata=metadata))] == [kind]
    assert flaws.of_message({"type": "ai", "content": "Once", "response_metadata": metadata})[0].kind == kind


def test_a_malformed_call_is_quoted_and_not_also_said_to_lack_a_result():
    (flaw,) = encoded_flaws(BROKEN)
    assert (flaw.kind, flaw.call_id) == ("malformed call", "x") and '{"query": "a' in flaw.text
    assert flaws.of_chat([BROKEN, HumanMessage("well?")]) == {0: [flaw]}


def test_a_sound_message_is_not_decoded():
    sound = AIMessage("The length is fine.", response_metadata={"finish_reason": "stop"})
    assert flaws.of_message(Codec().freeze(sound), lambda _: pytest.fail("decoded")) == []


def test_a_call_lacks_its_result_only_once_the_chat_has_gone_on_or_ended():
    chat = [HumanMessage("hi"), calling("a", "b"), result("a")]
    assert flaws.of_chat(chat) == {}
    for found in (flaws.of_chat(chat, ended=True), flaws.of_chat([*chat, HumanMessage("well?")])):
        assert [(flaw.kind, flaw.call_id) for flaw in found.pop(1)] == [("no result", "b")] and not found


def test_a_call_that_ends_the_run_is_no_fault_until_the_chat_goes_on():
    chat = [HumanMessage("hi"), calling("a")]
    (closing,) = flaws.of_chat(chat, ended=True)[1]
    (passed,) = flaws.of_chat([*chat, HumanMessage("more")], ended=True)[1]
    assert [(each.kind, each.is_fault) for each in (closing, passed)] == [
        ("closing call", False),
        ("no result", True),
    ]
