"""A tool call has several copies, and an edit changes them all."""

import json
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langgraph.graph import MessagesState

from forkpoint import ForkpointError, ToolCall
from forkpoint.messages.chat import read as read_message
from forkpoint.messages.revising import revise as revise_message
from forkpoint.values.plain import plain
from graphs import before, build, texts
from weather_agent import weather_agent

CALL = {"name": "f", "args": {"q": "OLD"}, "id": "c1"}
ARGUMENTS = '{"q": "OLD"}'
OPENAI = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": ARGUMENTS}}
FORMS = {
    "chat": AIMessage("", tool_calls=[CALL], additional_kwargs={"tool_calls": [OPENAI]}),
    "responses": AIMessage(
        [{"type": "function_call", "call_id": "c1", "id": "fc_1", "name": "f", "arguments": ARGUMENTS}],
        tool_calls=[CALL],
    ),
    "anthropic": AIMessage(
        [{"type": "tool_use", "id": "c1", "name": "f", "input": {"q": "OLD"}, "partial_json": ARGUMENTS}],
        tool_calls=[CALL],
    ),
    "v1": AIMessage([{"type": "tool_call", **CALL}], tool_calls=[CALL]),
    "chunk": AIMessageChunk("", tool_call_chunks=[{"name": "f", "args": ARGUMENTS, "id": "c1", "index": 0}]),
    "both": AIMessage("", tool_calls=[CALL], additional_kwargs={"function_call": OPENAI["function"]}),
}


class Kept(TypedDict):
    messages: Annotated[list, lambda old, new: old + new]


def holding(started, message, state=Kept):
    return started(
        build("start>a", {"a": lambda s: {"messages": [message]}}, state).compile(), {"messages": []}
    )


@pytest.mark.parametrize("form", FORMS)
def test_an_edited_call_changes_in_every_copy(started, form):
    end = holding(started, FORMS[form].model_copy(update={"id": "m"}))
    messages = end.values["messages"]
    messages[0].tool_calls[0]["args"] = {"q": "NEW"}
    (edited,) = end.edit({"messages": messages}).values["messages"]
    assert edited.tool_calls[0]["args"] == {"q": "NEW"}
    assert "OLD" not in json.dumps(plain(edited))
    assert json.dumps(plain(edited)).count("NEW") >= 2


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("as_json", [False, True])
def test_a_deleted_call_does_not_come_back(started, form, as_json):
    end = holding(started, FORMS[form].model_copy(update={"id": "m"}))
    messages = end.values["messages"]
    messages[0].tool_calls = []
    (edited,) = end.edit({"messages": plain(messages) if as_json else messages}).values["messages"]
    assert edited.tool_calls == []
    assert "OLD" not in json.dumps(plain(edited))


def test_images_and_reasoning_survive_an_edit_of_the_text(started):
    blocks = [
        {"type": "reasoning", "reasoning": "hmm", "signature": "s"},
        {"type": "text", "text": "old"},
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
    ]
    end = holding(started, AIMessage(blocks, id="m"), MessagesState)
    (edited,) = end.edit({"messages": [revise_message(end.values["messages"][0], text="new")]}).values[
        "messages"
    ]
    assert edited.content == [blocks[0], {"type": "text", "text": "new"}, blocks[2]]
    assert [part.text for part in read_message(edited).parts] == ["hmm", "data:image/png;base64,AAAA"]


def test_an_edit_of_one_text_block_leaves_the_others():
    blocks = [{"type": "text", "text": text, "cache_control": text} for text in ("rules", "old", "last")]
    revised = revise_message(HumanMessage(blocks), text="rules\nnew\nlines\nlast")
    assert revised.content == [blocks[0], blocks[1] | {"text": "new\nlines"}, blocks[2]]


def test_plain_dict_messages_stay_dicts(started):
    end = holding(started, {"role": "assistant", "content": None, "tool_calls": [OPENAI], "extra": 1})
    revised = revise_message(end.values["messages"][0], calls=[ToolCall("f", {"q": "NEW"}, "c1")])
    call, result = end.edit({"messages": [revised, ToolMessage("ok", tool_call_id="")]}).values["messages"]
    assert (call["tool_calls"][0]["function"]["arguments"], call["extra"]) == ('{"q": "NEW"}', 1)
    assert (result["role"], result["tool_call_id"]) == ("tool", "c1")


def test_two_unanswered_calls_of_one_tool_are_one_problem(started):
    end = holding(started, HumanMessage("hi", id="h"), MessagesState)
    broken = [AIMessage("", tool_calls=[CALL, {**CALL, "id": "other"}]), HumanMessage("well?")]
    assert len(end.edit({"messages": broken}, preview=True).problems()) == 1


def test_a_broken_chat_is_pointed_out_and_repaired(started):
    end = holding(started, HumanMessage("hi", id="h"), MessagesState)
    broken = [AIMessage("", tool_calls=[CALL]), HumanMessage("well?"), ToolMessage("x", tool_call_id="gone")]
    preview = end.edit({"messages": broken}, preview=True)
    assert [problem.text for problem in preview.problems()] == [
        "messages[0] calls f, and no result follows",
        "messages[2] is a result with no call",
    ]
    mended = preview.repair(preview=True).save()
    assert ([m.type for m in mended.values["messages"]], mended.problems()) == (["ai", "tool", "human"], [])


def test_a_result_for_no_call_is_refused(started):
    end = holding(started, HumanMessage("hi", id="h"), MessagesState)
    with pytest.raises(ForkpointError, match="no call before it lacks one"):
        end.act_as("a", {"messages": [{"role": "tool", "content": "x"}]})


def test_create_agent_runs_the_edited_call_not_the_pending_send(started):
    ran = []
    past = before(started(weather_agent(ran, "Oslo", "Rome"), {"messages": ["go"]}), "tools", "tools")
    messages = past.values["messages"]
    messages[1].tool_calls[0]["args"]["city"] = "Lima"
    del messages[1].tool_calls[1], ran[:]
    assert texts(past.edit({"messages": messages}).run())[-1] == "Results: mild in Lima"
    assert ran == ["Lima"]
    messages[1].tool_calls = []
    assert past.edit({"messages": messages}).next == ()


def test_supplying_one_of_two_results_leaves_the_other_call_to_run(started):
    ran = []
    past = before(started(weather_agent(ran, "Oslo", "Rome"), {"messages": ["go"]}), "tools", "tools")
    ran.clear()
    end = past.act_as("tools", {"messages": [{"role": "tool", "content": "snow"}]}).run(allow="*")
    assert (texts(end)[-1], ran) == ("Results: snow; mild in Rome", ["Rome"])
