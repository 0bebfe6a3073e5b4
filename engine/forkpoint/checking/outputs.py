"""A task's output as JSON data, without what differs between any two runs."""

from collections.abc import Iterator, Sequence
from typing import Any

from forkpoint.graphs.schema import untracked_keys
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task
from forkpoint.pregel import layout
from forkpoint.running.step_budget import managed_keys
from forkpoint.values.plain import essence

Output = dict[str, Any]
Call = dict[str, Any]
"""A tool call's `name` and `args`."""

NEXT = "(next)"
"""The key of an output's route: names of nodes, and `Send`s as their `node` and `arg`."""
CALLS = "tool_calls"


def outcome_of(point: Point, task: Task) -> Output:
    """A finished task's update and its successors."""
    found: Output = essence(status.report(point, task).output, with_effects=True)
    sends = essence([point.codec.shared(w.blob) for w in task.output if w.channel == layout.TASKS])
    onward = sorted({target for write in task.output if (target := layout.target(write.channel))})
    unstored = {*managed_keys(point.graph), *untracked_keys(point.graph)} if point.graph else set()
    own = [*calls_in(found)]
    return found | {NEXT: [*onward, *(_told_once(send, own) for send in _without(sends, unstored))]}


def _without(value: Any, keys: set[str]) -> Any:
    """A `Send` may pass on `remaining_steps` or an untracked value, which no checkpoint holds."""
    if isinstance(value, dict):
        return {key: _without(item, keys) for key, item in value.items() if key not in keys}
    return [_without(item, keys) for item in value] if isinstance(value, list) else value


def _told_once(send: Any, own: Sequence[Call]) -> Any:
    """An agent sends each call of its reply to its tool node, which would show each change twice."""
    given = send.get("arg") if isinstance(send, dict) else None
    sent = (
        given if isinstance(given, list) else [given.get("tool_call", given)] if type(given) is dict else []
    )
    if not sent or not all(_is_call(each) and each.get("type") == "tool_call" for each in sent):
        return send
    calls = [{"name": each["name"], "args": each["args"]} for each in sent]
    return send["node"] if all(call in own for call in calls) else {"node": send["node"], CALLS: calls}


def _is_call(value: Any) -> bool:
    return isinstance(value, dict) and "name" in value and "args" in value


def calls_in(value: Any) -> Iterator[Call]:
    """The tool calls of the messages in it, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key == CALLS and isinstance(item, list):
                yield from (call for call in item if isinstance(call, dict))
            else:
                yield from calls_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from calls_in(item)


def calls_of(output: Output) -> list[Call]:
    """Those in its update and those that it hands to a tool node. A `Send`'s state only repeats old ones."""
    handed = [each for each in output.get(NEXT, ()) if isinstance(each, dict) and CALLS in each]
    return [*calls_in(output | {NEXT: handed})]


def route_of(output: Output) -> list[str]:
    return [str(each.get("node") if isinstance(each, dict) else each) for each in output.get(NEXT, ())]
