"""Which tool call asked each question of a task that makes several calls.

LangGraph keeps one list of answers for the task, and only its latest question. Runs made here also record
the call. Of a question that the app's own run asked, only the text is known.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, asked_by, question_ids, tasks_of, with_calls
from forkpoint.messages import chat, turns
from forkpoint.values.plain import plain

EVENT = "asker"


class Asker(NamedTuple):
    position: int
    call_id: str | None = None
    text: str | None = None
    """The question's `digest`."""


def digest(question: Any) -> str:
    """Equal for a question and its stored form."""
    return hashlib.sha256(json.dumps(plain(question), sort_keys=True).encode()).hexdigest()


def calls_that_may_ask(point: Point, task: Task) -> list[chat.ToolCall]:
    """A tool node's calls of tools whose code names `interrupt`."""
    program, graph = point.history.program, point.graph
    if not program or not graph or not (tools := program.tools_that_ask(graph, task.node)):
        return []
    return [call for call in _calls(point, task) if call.name in tools]


def _calls(point: Point, task: Task) -> list[chat.ToolCall]:
    if task.send and (sent := turns.sent(task.send.arg)):
        return sent
    for value in state.keyed(point).values():
        if calls := turns.last_turn(value, point.codec.thaw, of_the_model=True).calls:
            return [*calls]
    return []


def askers(point: Point, task: Task, count: int) -> list[Asker]:
    """What is known of the task's first `count` questions."""
    found: dict[int, Asker] = {}
    for place, same in earlier_tries(point, task):
        events = [
            e
            for layer in point.ledger.layers
            for e in layer.events(point.ledger.thread, [EVENT], place.entry.id)
        ]
        recorded = [Asker(*point.codec.fresh(e.blob)) for e in events if e.task_id == same.id]
        texts = {item.id: digest(item.value) for item in asked_by(place, same)}
        ids = dict(enumerate(question_ids(place, same)))
        for position in {*range(count)} - found.keys():
            text = texts.get(ids.get(position, ""))
            # Several calls may have asked at once. LangGraph kept the question of one.
            known = [each for each in recorded if each.position == position and text in (None, each.text)]
            if known or text:
                found[position] = known[0] if known else Asker(position, text=text)
    return [found.get(position, Asker(position)) for position in range(count)]


def earlier_tries(point: Point, task: Task) -> Iterator[tuple[Point, Task]]:
    """The task, and the same one at each snapshot that handed its answers on, newest first."""
    same: Task | None = task
    while same:
        yield point, same
        parent, origin = point.parent, point.entry.origin
        if not (parent and origin and origin.carried):
            return
        point = parent
        same = next(
            (t for t in with_calls(tasks_of(point)) if (t.node, t.path) == (task.node, task.path)), None
        )


def note_on(point: Point, task: Task, position: int) -> str:
    """Says whose question it is, where several calls could have asked it."""
    calls = calls_that_may_ask(point, task)
    if len(calls) < 2:
        return ""
    asker = askers(point, task, position + 1)[position]
    for number, call in enumerate(calls, 1):
        if call.id == asker.call_id:
            return f"Asked by `{call.name}`, call {number} of the {len(calls)} here that can ask."
    names = ", ".join(f"`{call.name}`" for call in calls)
    return (
        f"Several calls here can ask ({names}), and the app did not record which one did. "
        "In a run made here, the answer goes to the first that asks exactly this."
    )
