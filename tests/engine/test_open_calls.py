"""At a tool pause, results can be given for the open calls, and no message passes them over."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState

from agents.catalog import AGENTS, REQUEST
from asking_graphs import clerks
from forkpoint import ForkpointError
from forkpoint.running.upcoming import calls_are_due
from forkpoint.service.records import Place
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.editing import ActAs, NewMessage, Preview, SavePreview, TypedChat
from forkpoint.service.requests.results import OfferResults, PassedOver, SendMessage, WhatIsPassedOver
from forkpoint.service.requests.runs import Follow, RunSetup
from forkpoint.service.requests.settings import SendInput, TypedInput
from forkpoint.service.service import LocalEngine
from graphs import build, texts

PAUSES = {
    "before the tools": (lambda: AGENTS["sync"].graph, ["tools"], ['balance(account: "a")']),
    "behind middleware": (lambda: AGENTS["approval"].graph, [], ['search(query: "order 77")', "refund("]),
    "inside subagents": (clerks, [], ["task(", "task("]),
}


@pytest.fixture(params=PAUSES)
def pause(request, debug, effects):
    graph, breakpoints, calls = PAUSES[request.param]
    debugger = debug(graph())
    paused = debugger.start(REQUEST, pause_before=breakpoints)
    return LocalEngine(debugger).ask, paused, Place(paused.thread.id, paused.id), calls


def test_the_tool_node_takes_a_result_for_each_open_call(pause, effects):
    ask, paused, place, calls = pause
    offer = ask(OfferResults(place))
    assert offer.node == "tools"
    assert all(words.startswith(call) for (_, words), call in zip(offer.calls, calls, strict=True))
    results = tuple(NewMessage("tool", f"mine {n}", answers=n) for n in range(len(calls)))
    preview = ask(Preview(place, ActAs(offer.node, chats=(TypedChat("messages", results),))))
    assert (preview.refusal, preview.is_broken) == ("", False)
    saved = paused.thread.snapshot(ask(SavePreview(preview.handle)).place.snapshot)
    assert texts(saved)[2:] == [each.text for each in results]
    assert ("tools" not in saved.next, effects) == (True, [])


def test_a_message_needs_a_result_for_each_open_call(pause):
    ask, paused, place, calls = pause
    assert len(ask(WhatIsPassedOver(place)).calls) == len(calls)
    for request in (
        SendMessage(place, "Wait", RunSetup()),
        SendInput(place, TypedInput(TypedParts((Typed("messages", "message", "Wait"),))), RunSetup()),
    ):
        with pytest.raises(ForkpointError, match="with no result"):
            ask(request)
    assert paused.thread.snapshot().id == paused.id
    run = ask(SendMessage(place, "Wait", RunSetup(), ("skipped",) * len(calls)))
    end = paused.thread.snapshot(ask(Follow(run.handle, 60)).head)
    assert texts(end)[2 : 3 + len(calls)] == ["skipped"] * len(calls) + ["Wait"]
    assert end.problems() == []


def test_a_result_sent_with_a_message_is_no_recording(opened):
    debugger, paused = opened(AGENTS["approval"].graph)
    ask = LocalEngine(debugger).ask
    run = ask(SendMessage(Place("t", paused.id), "Wait", RunSetup(), ("skipped", "skipped")))
    again = paused.thread.snapshot(ask(Follow(run.handle, 60)).head)
    assert [(each.already_ran, each.recorded) for each in again.upcoming_calls()] == [(False, False)] * 2


def test_a_call_whose_task_has_finished_needs_no_result(debug, effects):
    debugger = debug(clerks())
    paused = debugger.start(REQUEST)
    for count in (2, 1):
        anns = next(question for question in paused.questions if question.pending)
        paused = paused.answer({"decisions": [{"type": "approve"}] * count}, anns.id)
    ((_, call),) = LocalEngine(debugger).ask(OfferResults(Place(paused.thread.id, paused.id))).calls
    assert "Bob" in call


@pytest.mark.parametrize("blank", ["", " \n\t", "\u3000"])
def test_a_blank_message_starts_no_run(debug, effects, blank):
    debugger = debug(AGENTS["sync"].graph)
    end = debugger.start(REQUEST)
    ask, place = LocalEngine(debugger).ask, Place(end.thread.id, end.id)
    assert ask(WhatIsPassedOver(place)) == PassedOver()
    for send in (lambda: ask(SendMessage(place, blank, RunSetup())), lambda: end.run(blank)):
        with pytest.raises(ForkpointError, match="Type a message"):
            send()
    assert end.thread.snapshot().id == end.id


def test_a_call_that_a_subgraph_ended_on_is_not_about_to_run(debug):
    done = AIMessage("", tool_calls=[{"name": "Complete", "args": {}, "id": "c"}])
    inner = build("start>model", {"model": lambda s: {"messages": [done]}}, MessagesState).compile()
    nodes = {"research": inner, "report": lambda s: None}
    graph = build("start>research research>report", nodes, MessagesState).compile()
    assert not calls_are_due(debug(graph).start("Go", pause_before=["report"])._point)
