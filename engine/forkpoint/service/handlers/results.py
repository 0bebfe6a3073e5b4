"""Giving results to open tool calls: in the tool node's place, or ahead of a new message."""

from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.history.point import Point
from forkpoint.history.tasks import tasks_of
from forkpoint.messages import calls, revising
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.running.unanswered import unanswered
from forkpoint.service.handlers.focus import branch_end
from forkpoint.service.handlers.runs import options_of, state_of
from forkpoint.service.requests.results import (
    OfferResults,
    PassedOver,
    ResultsOffer,
    SendMessage,
    WhatIsPassedOver,
)
from forkpoint.service.requests.runs import RunState
from forkpoint.service.service import Service, handles
from forkpoint.values.plain import brief


def _words(call: ToolCall) -> str:
    return f"{call.name}({brief(call.args, 80).strip('{}')})"


@handles
def offer_results(service: Service, request: OfferResults) -> ResultsOffer:
    snapshot = service.snapshot(request.place)
    point = snapshot._point
    if not (asked := unanswered(point)):
        return ResultsOffer()
    # A call that encloses a subagent under way is not upcoming itself.
    nodes = [task.node for task in tasks_of(point) if calls.is_tool_node(point, task.node)]
    nodes += [
        each.node.rpartition(":")[2] for each in snapshot.upcoming_calls() if each.snapshot_id == snapshot.id
    ]
    return ResultsOffer(next(iter(nodes), ""), tuple((each.key, _words(each.call)) for each in asked))


def _chat_key(point: Point) -> str | None:
    """The key that takes the user's message. Input goes to the root graph only."""
    fields = schema.input_fields(point.graph) if point.graph and not point.entry.ns else []
    return next((field.name for field in fields if field.kind == "messages"), None)


def _passed_over(point: Point) -> list[ToolCall]:
    """New input drops the step's finished tasks too. Without a reducer, it replaces the whole chat."""
    channels = schema.state_channels(point.graph) if point.graph else {}
    adding = {layout.state_key(name) for name, channel in channels.items() if schema.reducer_name(channel)}
    return [each.call for each in calls.open_calls(point) if each.key in adding & {_chat_key(point)}]


def refuse_passing_over(point: Point, given: Any) -> None:
    """Refuses an input that adds to the chat, unless it also has a result for each open call."""
    key = _chat_key(point)
    added = [message for message, _ in calls.messages_in([given.get(key)] if isinstance(given, dict) else [])]
    answered = {message.call_id for message in added}
    if added and (passed := [call for call in _passed_over(point) if call.id not in answered]):
        raise ForkpointError(
            f"A message here would leave {', '.join(map(_words, passed))} with no result, which model "
            "providers refuse. Send it from the chat box, which asks for results."
        )


@handles
def what_is_passed_over(service: Service, request: WhatIsPassedOver) -> PassedOver:
    snapshot = branch_end(service.snapshot(request.place))
    has_question = not snapshot.enclosing and any(question.pending for question in snapshot.questions)
    return PassedOver(tuple(map(_words, _passed_over(snapshot._point))), has_question)


@handles
def send_message(service: Service, request: SendMessage) -> RunState:
    snapshot, text = branch_end(service.snapshot(request.place)), request.text
    if not text.strip():
        raise ForkpointError("Type a message first.")
    given: Any = text
    if passed := _passed_over(snapshot._point):
        pairs = zip(passed, request.results, strict=False)
        results = [revising.compose("tool", result, answers=call) for call, result in pairs]
        given = {_chat_key(snapshot._point): [*results, revising.compose("human", text)]}
        refuse_passing_over(snapshot._point, given)
    return state_of(service, snapshot.launch(given, options_of(request.setup)))
