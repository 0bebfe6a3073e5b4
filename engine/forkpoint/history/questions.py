"""The `interrupt()` calls of a step: what was asked, by which task, and what was answered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langgraph.types import Interrupt

from forkpoint.graphs.program import qualified
from forkpoint.graphs.schema import NOTHING
from forkpoint.history.askers import note_on
from forkpoint.history.plans import Requested, record_of
from forkpoint.history.point import Point
from forkpoint.history.tasks import (
    Task,
    answers_of,
    asked_by,
    continuations,
    inner_entries,
    question_ids,
    still_waits,
    tasks_of,
)
from forkpoint.pregel import compat, layout
from forkpoint.sources.rows import PLAIN_FORKS


@dataclass(frozen=True)
class Question:
    id: str
    node: str
    value: Any
    """LangGraph keeps only a node's latest question, so an earlier one's text is `NOTHING`."""
    schema: Any = None
    answer: Any = NOTHING
    pending: bool = False
    stale: bool = False
    """Asked before this snapshot's values were changed. A run asks it again."""
    note: str = ""
    """Which tool call asked, where one node makes several that could have."""


@dataclass(frozen=True)
class Asking:
    """A question and the place where its answer goes."""

    question: Question
    point: Point
    task: Task
    position: int | None
    """Among the task's answers. None if the asker kept no checkpoints of its own."""


def interrupts(point: Point) -> tuple[Interrupt, ...]:
    return tuple(item for task in tasks_of(point) for item in asked_by(point, task))


def _with_calls(tasks: Sequence[Task]) -> Iterator[Task]:
    for task in tasks:
        yield task
        yield from _with_calls(task.calls)


def _own(point: Point) -> Iterator[Asking]:
    for task in _with_calls(tasks_of(point)):
        asked, answers = {item.id: item for item in asked_by(point, task)}, answers_of(point, task)
        for position, key in enumerate(question_ids(point, task)):
            if position < len(answers) or key in asked:
                text = asked.get(key, Interrupt(NOTHING))
                answer = answers[position] if position < len(answers) else NOTHING
                waits = answer is NOTHING and not task.finished
                node = qualified(point.path, task.node)
                note = note_on(point, task, position)
                question = Question(
                    key, node, text.value, compat.response_schema(text), answer, waits, note=note
                )
                yield Asking(question, point, task, position)
    for entry in (
        inner_entries(point) if any(task.control(layout.INTERRUPT) for task in tasks_of(point)) else ()
    ):
        if layout.enclosing(point.ledger.metadata(entry)) == (point.entry.ns, point.entry.id):
            yield from _own(point.history.at(entry))
    for inside in point.ledger.enclosed(point.entry).values() if point.entry.is_fork else ():
        yield from _own(point.history.at(inside[0])) if point.history.is_hidden(inside[0]) else ()


def askings(point: Point) -> list[Asking]:
    """Every question of the step, those of its subgraphs included."""
    if not any(write.channel in (layout.INTERRUPT, layout.RESUME) for write in point.writes):
        return []
    found = {asking.question.id: asking for asking in _own(point)}
    for task in tasks_of(point):
        for item in asked_by(point, task):
            node = qualified(point.path, task.node)
            question = Question(
                item.id, node, item.value, compat.response_schema(item), pending=not task.finished
            )
            found.setdefault(item.id, Asking(question, point, task, None))
    root = point.nesting[0]
    given: dict[str, Any] = {}
    for child in reversed([*continuations(root)]):
        request = request_of(child)
        given |= request.get("answers", {})
    origin, waiting = root.entry.origin, still_waits(point)
    changed = bool(origin and origin.carried and origin.action not in PLAIN_FORKS)
    stale = changed and not root.started_a_run

    def settled(question: Question) -> Question:
        answer = given.get(question.id, question.answer) if question.answer is NOTHING else question.answer
        waits = question.pending and waiting and answer is NOTHING
        return replace(question, answer=answer, pending=waits, stale=stale and waits)

    return [replace(asking, question=settled(asking.question)) for asking in found.values()]


def request_of(point: Point) -> Requested:
    """What was asked of Forkpoint when it made this checkpoint."""
    return record_of(point.ledger, point.entry, point.codec.fresh).request
