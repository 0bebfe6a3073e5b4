"""The `interrupt()` calls of a step: what was asked, by which task, and what was answered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from langgraph.types import Interrupt

from forkpoint.graphs.program import qualified
from forkpoint.graphs.schema import NOTHING
from forkpoint.history.askers import earlier_tries, note_on
from forkpoint.history.plans import Requested, record_of
from forkpoint.history.point import Point
from forkpoint.history.task_names import agent_of, task_name
from forkpoint.history.tasks import (
    Task,
    answers_of,
    asked_by,
    continuations,
    inner_entries,
    question_ids,
    runs_in,
    still_waits,
    tasks_of,
    with_calls,
)
from forkpoint.history.tree import Entry
from forkpoint.pregel import compat, layout
from forkpoint.sources.rows import PLAIN_FORKS


@dataclass(frozen=True)
class Question:
    id: str
    node: str
    value: Any
    """`NOTHING` for all but the last that a node asked in the app's own runs: LangGraph keeps no more."""
    schema: Any = None
    answer: Any = NOTHING
    pending: bool = False
    stale: bool = False
    """Asked before this snapshot's values were changed. A run asks it again."""
    note: str = ""
    """Which tool call asked, where one node makes several that could have."""
    agent: str = ""
    """The subagent that asked, if it has a name."""
    task: str = ""
    """What tells its task from the node's others: a subagent's task, or a `Send`'s argument."""

    @property
    def asker(self) -> str:
        """Who asked, for a message."""
        return f"`{self.agent or self.node}`" + (f" ({self.task})" if self.task else "")


@dataclass(frozen=True)
class Asking:
    """A question and the place where its answer goes."""

    question: Question
    point: Point
    task: Task
    position: int | None
    """Among the task's answers. None if the asker kept no checkpoints of its own."""
    is_answered_later: bool = False
    """Its answer lies on a branch from here, so on another branch it is asked again."""


def interrupts(point: Point) -> tuple[Interrupt, ...]:
    return tuple(item for task in tasks_of(point) for item in asked_by(point, task))


def _texts(point: Point, task: Task, count: int) -> dict[int, Interrupt]:
    """The task's first `count` questions by position, as far as this try or an earlier one has kept them."""
    found: dict[int, Interrupt] = {}
    for place, same in earlier_tries(point, task):
        asked = {item.id: item for item in asked_by(place, same)}
        ids = question_ids(place, same)[:count]
        found = {position: asked[key] for position, key in enumerate(ids) if key in asked} | found
        if len(found) == count:
            break
    return found


def _question(point: Point, task: Task, key: str, text: Interrupt) -> Question:
    return Question(
        key,
        qualified(point.path, task.node),
        text.value,
        compat.response_schema(text),
        agent=agent_of(point),
        task=task_name(point, task),
    )


def _of_task(point: Point, task: Task) -> Iterator[Asking]:
    answers, ids = answers_of(point, task), question_ids(point, task)
    asked = {item.id for item in asked_by(point, task)}
    ids = [key for position, key in enumerate(ids) if position < len(answers) or key in asked]
    texts = _texts(point, task, len(ids)) if ids else {}
    for position, key in enumerate(ids):
        answer = answers[position] if position < len(answers) else NOTHING
        question = replace(
            _question(point, task, key, texts.get(position, Interrupt(NOTHING))),
            answer=answer,
            pending=answer is NOTHING and not task.finished,
            note=note_on(point, task, position),
        )
        yield Asking(question, point, task, position)


def _inner_steps(point: Point) -> Iterator[Entry]:
    for inside in point.ledger.enclosed(point.entry).values() if point.entry.is_fork else ():
        if point.history.is_hidden(inside[0]):
            yield inside[0]
    has_asked = any(task.control(layout.INTERRUPT) for task in tasks_of(point))
    for entry in inner_entries(point) if has_asked else ():
        if layout.enclosing(point.ledger.metadata(entry)) == (point.entry.ns, point.entry.id):
            yield entry


def _own(point: Point) -> Iterator[Asking]:
    """Task by task, and those of one subgraph in the order that it asked them."""
    inner = [*_inner_steps(point)]
    for task in tasks_of(point):
        for each in with_calls([task]):
            yield from _of_task(point, each)
        for entry in inner:
            if runs_in(task, entry.ns):
                yield from _own(point.history.at(entry))


def askings(point: Point) -> list[Asking]:
    """Every question of the step, those of its subgraphs included."""
    if not any(write.channel in (layout.INTERRUPT, layout.RESUME) for write in point.writes):
        return []
    found = {asking.question.id: asking for asking in _own(point)}
    for task in tasks_of(point):
        for item in asked_by(point, task):
            if item.id not in found:
                question = replace(_question(point, task, item.id, item), pending=not task.finished)
                found[item.id] = Asking(question, point, task, None)
    root = point.nesting[0]
    given: dict[str, Any] = {}
    for child in reversed([*continuations(root)]):
        request = request_of(child)
        given |= request.get("answers", {})
    origin, waiting = root.entry.origin, still_waits(point)
    changed = bool(origin and origin.carried and origin.action not in PLAIN_FORKS)
    stale = changed and not root.started_a_run

    def settled(asking: Asking) -> Asking:
        question = asking.question
        is_later = question.answer is NOTHING and question.id in given
        waits = question.pending and waiting and not is_later
        answer = given[question.id] if is_later else question.answer
        question = replace(question, answer=answer, pending=waits, stale=stale and waits)
        return replace(asking, question=question, is_answered_later=is_later)

    return [*map(settled, found.values())]


def in_sequence(one: Asking, other: Asking) -> bool:
    """Whether one came after the other in one node or subgraph, so that they cannot both be answered."""
    steps = {each.entry.ns: each.entry.id for each in one.point.nesting}
    parts_ways = any(steps.get(each.entry.ns, each.entry.id) != each.entry.id for each in other.point.nesting)
    return parts_ways or one.task.id == other.task.id


def request_of(point: Point) -> Requested:
    """What was asked of Forkpoint when it made this checkpoint."""
    return record_of(point.ledger, point.entry, point.codec.fresh).request
