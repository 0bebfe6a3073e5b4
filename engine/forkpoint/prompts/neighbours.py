"""Finds the steps that asked a model, by what the thread holds. Nothing runs, and each search is short."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Literal

from forkpoint.graphs.middleware import hook_of
from forkpoint.history import timeline
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import inner_entries
from forkpoint.history.timeline import Step
from forkpoint.history.tree import Entry
from forkpoint.messages import calls
from forkpoint.pregel import layout
from forkpoint.prompts import rebuilding, steps

_STEPS_SEARCHED = 60
_ALL = sys.maxsize

Direction = Literal["inside", "before", "after"]


def _ran_nodes(step: Step) -> bool:
    """An input or an edit runs no code of the graph's, and so asks no model."""
    return step.kind == "loop" and step.nodes != (layout.START,)


def _asked_a_model(history: History, step: Step) -> bool:
    """Of a step that the app ran, only a reply among its own writes tells so."""
    if not _ran_nodes(step) or step.nested:
        return False
    if timeline.gist_of(history, step).role == "ai" and not all(map(hook_of, step.nodes)):
        return True
    point = history.at(history.entry(step.id, step.ns))
    return step.ours and history.derived(("asked", step.id), lambda: bool(rebuilding.recorded(point)))


def shows_signs_of_a_call(point: Point) -> bool:
    """Whether the step stored a model's reply, or a node other than the tools failed there."""
    if _asked_a_model(point.history, timeline.step_of(point)):
        return True
    return any(
        steps.stored_replies(ran) if ran.task.finished else not calls.is_tool_node(ran.start, ran.task.node)
        for ran in steps.tasks_shown(point)
    )


def _step(history: History, entry: Entry) -> Step:
    return timeline.steps(history, [entry])[0]


def _within(history: History, entry: Entry, *, backwards: bool, depth: int = _ALL) -> Iterator[Step]:
    """The step that made a snapshot, and those of the subagents that it ran, down to a depth."""
    if history.is_hidden(entry):
        return
    step, parent = _step(history, entry), history.ledger.parent(entry)
    yield step
    if step.nested and parent and _ran_nodes(step) and len(step.agents) < depth:
        inner = inner_entries(history.at(parent))
        for each in reversed(inner) if backwards else inner:
            yield from _within(history, each, backwards=backwards, depth=depth)


def _before(point: Point, depth: int = _ALL) -> Iterator[Step]:
    """Newest first, out of a subagent's start and on through the steps before its call."""
    history, ledger, entry = point.history, point.ledger, point.entry
    while earlier := ledger.parent(entry) or ledger.enclosing(entry):
        yield from _within(history, earlier, backwards=True, depth=depth)
        entry = earlier


def _after(point: Point) -> Iterator[Step]:
    """Along the first child at each fork, which is the branch that was there before the others."""
    entry = point.entry
    while children := point.ledger.children(entry):
        entry = children[0]
        yield from _within(point.history, entry, backwards=False)


def _first_that_asked(history: History, found: Iterable[Step]) -> Step | None:
    return next((step for step in found if _asked_a_model(history, step)), None)


def _near(found: Iterable[Step]) -> Iterator[Step]:
    return itertools.islice(found, _STEPS_SEARCHED)


def nearest(point: Point, directions: Iterable[Direction]) -> dict[Direction, Step]:
    """The closest other step that asked a model, in each direction that has one."""
    history = point.history
    ways: dict[Direction, Iterable[Step]] = {
        "inside": itertools.islice(_within(history, point.entry, backwards=False), 1, None),
        "before": _before(point),
        "after": _after(point),
    }
    return {way: step for way in directions if (step := _first_that_asked(history, _near(ways[way])))}


def earlier_runs(start: Point, node: str) -> Iterator[Step]:
    """The steps up to a snapshot in which the same agent ran a node, newest first."""
    history = start.history
    agents = timeline.agents_of(history, start.entry)
    own = _within(history, start.entry, backwards=True, depth=len(agents))
    for step in _near(itertools.chain(own, _before(start, len(agents)))):
        if _ran_nodes(step) and step.agents == agents and node in step.nodes:
            yield step
