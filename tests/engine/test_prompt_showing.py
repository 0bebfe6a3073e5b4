"""Where a prompt's tokens go, and how it differs from an earlier one."""

from dataclasses import replace

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from forkpoint.prompts import showing
from forkpoint.prompts.difference import Item, item_by_item
from forkpoint.prompts.prompt import Prompt, Tool

LOOKUP = Tool("lookup", "Find an order.", {"type": "object", "properties": {"id": {"type": "string"}}})
ASKS = AIMessage("", tool_calls=[{"name": "lookup", "args": {"id": "7"}, "id": "a"}])
CHAT = (
    SystemMessage("Be brief."),
    HumanMessage("Where is it?"),
    ASKS,
    ToolMessage("x" * 400, tool_call_id="a"),
)
PROMPT = Prompt("small", CHAT, (LOOKUP,), parameters={"temperature": 0})


@pytest.mark.parametrize("reported", [1, 7, 333, 100_003])
def test_the_parts_add_up_to_the_reported_total(reported):
    shares = showing.shares(PROMPT, reported)
    assert (shares.total, shares.is_scaled) == (reported, True)
    assert min(*shares.messages, *shares.tools) >= 0


def test_without_a_reported_total_the_parts_go_by_length():
    shares = showing.shares(PROMPT)
    assert (shares.is_scaled, shares.messages[-1], shares.response_format) == (False, 104, 0)


def test_an_empty_prompt_cannot_be_scaled():
    assert not showing.shares(Prompt("small", ()), 5).is_scaled


def test_a_count_of_zero_is_no_count():
    reply = AIMessage("", usage_metadata={"input_tokens": 0, "output_tokens": 0, "total_tokens": 0})
    assert showing.reported_tokens(reply) is None


def test_an_image_is_not_weighed_by_the_length_of_its_data():
    def weight(size):
        block = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}
        return showing.shares(Prompt("small", [HumanMessage([block])])).total

    assert weight(400) == weight(400_000)


def test_what_the_model_is_not_sent_weighs_nothing():
    heavy = ToolMessage("x" * 400, tool_call_id="a", artifact="y" * 9000)
    assert showing.shares(replace(PROMPT, messages=(*CHAT[:-1], heavy))) == showing.shares(PROMPT)


def test_messages_that_differ_only_in_their_ids_are_the_same():
    renamed = [message.model_copy(update={"id": "other"}) for message in CHAT]
    assert [*item_by_item(PROMPT, replace(PROMPT, messages=renamed))] == []


def test_each_part_that_differs_is_named():
    later = Prompt("large", (SystemMessage("Be kind."), *CHAT[1:]), (), {"type": "json_object"}, {"top_p": 1})
    found = [(d.part, d.name, d.before is None, d.after is None) for d in item_by_item(PROMPT, later)]
    assert found == [
        ("model", "", False, False),
        ("system", "", False, False),
        ("tool", "lookup", False, True),
        ("response format", "", True, False),
        ("parameter", "temperature", False, True),
        ("parameter", "top_p", True, False),
    ]


def test_a_cleared_result_is_a_change_and_a_trimmed_message_a_removal():
    later = (CHAT[0], ASKS, ToolMessage("[cleared]", tool_call_id="a"), HumanMessage("And now?"))
    assert [*item_by_item(PROMPT, replace(PROMPT, messages=later))] == [
        Item("message", "human", "Where is it?", None),
        Item("message", "tool", "x" * 400, "[cleared]", 2),
        Item("message", "human", None, "And now?", 3),
    ]
