"""Tells apart tasks that share a node, by their subagent and by what each was given."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from forkpoint.graphs.schema import NOTHING
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, runs_in, tasks_of, with_calls
from forkpoint.messages import calls, turns
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.values import diff
from forkpoint.values.plain import brief, shorten

_WIDTH = 100


def agent_of(point: Point) -> str:
    """The name of the subagent that wrote the snapshot, if one did."""
    return str(point.ledger.metadata(point.entry).get(layout.AGENT_NAME) or "") if point.entry.ns else ""


def task_name(point: Point, task: Task) -> str:
    """Of the task and of those that enclose it. Empty where the node's name says all."""
    names = [*map(_enclosing_name, point.nesting[1:]), _names(point).get(task.id, "")]
    return " › ".join(filter(None, names))


def _enclosing_name(inner: Point) -> str:
    outer = inner.nesting[-2]
    # A call's namespace lies within its caller's, so the last is the nearest.
    task = [None, *(each for each in with_calls(tasks_of(outer)) if runs_in(each, inner.entry.ns))][-1]
    if task is None:
        return ""
    call_id = inner.ledger.metadata(inner.entry).get(layout.TOOL_CALL_ID)
    made = calls.due_to(outer, task) if call_id and not task.send else []
    return next((_of_call(call) for call in made if call.id == call_id), _names(outer).get(task.id, ""))


def _names(point: Point) -> dict[str, str]:
    """By task id. Tasks that were given the same are numbered."""
    if "task names" not in point.cache:
        by_node = defaultdict[str, list[Task]](list)
        for task in with_calls(tasks_of(point)):
            by_node[task.node].append(task)
        found = point.cache["task names"] = {}
        for tasks in by_node.values():
            texts = _given(point, tasks)
            counts = Counter(texts)
            for number, (task, text) in enumerate(zip(tasks, texts, strict=True), 1):
                which = f"task {number} of {len(tasks)}" if counts[text] > 1 else ""
                found[task.id] = ", ".join(filter(None, (text, which)))
    names: dict[str, str] = point.cache["task names"]
    return names


def _given(point: Point, tasks: Sequence[Task]) -> list[str]:
    arguments = [point.codec.thaw(task.send.arg) if task.send else NOTHING for task in tasks]
    telling = _differing_keys(arguments)

    def words(argument: Any) -> str:
        if sent := turns.sent(argument):
            return ", ".join(map(_of_call, sent))
        if telling:
            argument = {key: value for key, value in argument.items() if key in telling}
        return "" if argument is NOTHING else brief(argument, _WIDTH, point.codec.thaw)

    return [*map(words, arguments)]


def _differing_keys(arguments: Sequence[Any]) -> set[Any]:
    """A `Send` often carries the whole state, beside the one item that is its own."""
    if not all(isinstance(each, Mapping) for each in arguments):
        return set()
    first = arguments[0]
    return {
        key
        for each in arguments[1:]
        for key in {*first, *each}
        if not diff.same(first.get(key, NOTHING), each.get(key, NOTHING))
    }


def _of_call(call: ToolCall) -> str:
    """`deepagents` hands a subagent its task as the `description` of a `task` call."""
    description = (
        call.args.get("description") if call.name == "task" and isinstance(call.args, dict) else None
    )
    if isinstance(description, str):
        return shorten(description, _WIDTH)
    return f"{call.name}({brief(call.args, _WIDTH).strip('{}')})"
