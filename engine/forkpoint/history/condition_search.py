"""Finds the steps where a condition holds, and follows an expression through a thread and its subgraphs.

A graph's steps count if its state has a key that the condition names. Inside a subgraph, a key that it lacks
is read from the snapshot that ran it.
"""

import contextlib
import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from forkpoint.errors import DamagedError
from forkpoint.graphs.program import Graph
from forkpoint.graphs.schema import NOTHING, state_channels
from forkpoint.history import state
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History, Point
from forkpoint.history.scanning import scan
from forkpoint.history.tasks import inner_entries
from forkpoint.history.timeline import Step, steps, timeline
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout

T = TypeVar("T")


class Found(NamedTuple):
    steps: list[Step]
    doubts: list[str]
    """A sentence on each part of the condition that never had a value."""


@dataclass
class Watch(Generic[T]):
    """An expression and its values so far, by step id. A step never changes."""

    condition: Condition
    values: dict[str, T] = field(default_factory=dict)
    has_any: bool = False


def _declared(graph: Graph) -> set[str]:
    return {*map(layout.state_key, state_channels(graph))}


def _stored_keys(history: History, entry: Entry) -> set[str]:
    """Each key that has been written up to this checkpoint, or to the last readable one before it."""
    for each in history.ledger.ancestry(entry):
        with contextlib.suppress(DamagedError):
            written = checkpoints.versions(history.ledger.checkpoint(each, history.codec.packed, keys=()))
            return {layout.state_key(name) for name in written if layout.is_state(name)}
    return set()


def _own_keys(history: History, ns: str) -> set[str]:
    """The keys of one namespace's state. With no graph to declare them, those that its branches wrote."""
    if history.program and not ns:
        return _declared(history.program.graph)

    def work() -> set[str]:
        entries = history.ledger.ordered(ns)
        if entries and (graph := history.author(entries[-1]).graph):
            return _declared(graph)
        tips = (entry for entry in entries if not history.ledger.children(entry))
        return {key for tip in tips for key in _stored_keys(history, tip)}

    return history.derived(("state keys", ns), work)


def declared_keys(graphs: Iterable[tuple[Any, Graph]]) -> set[str]:
    return {key for _, graph in graphs for key in _declared(graph)}


def known_keys(history: History, wanted: set[str] | None = None) -> set[str]:
    """The keys of the graph and its subgraphs. The thread is not read if the code shows all of `wanted`."""
    keys = declared_keys(history.program.graphs) if history.program else set()
    if wanted is None or not wanted <= keys:
        keys |= {key for ns in history.ledger.namespaces() for key in _own_keys(history, ns)}
    return keys


def applies(history: History, ns: str, condition: Condition) -> bool:
    if not condition.named:
        return condition.keys is None or not ns
    return not condition.named.isdisjoint(_own_keys(history, ns))


def _borrowed(point: Point, condition: Condition) -> dict[str, Any]:
    """The values of the keys that a subgraph lacks, from the snapshots around it."""
    lacking = condition.named - _own_keys(point.history, point.entry.ns)
    found: dict[str, Any] = {}
    for outer in point.nesting[:-1] if lacking else ():
        values = state.keyed(outer, point.codec.shared)
        found |= {key: values[key] for key in lacking & values.keys()}
    return found


def holds_at(point: Point, condition: Condition) -> bool:
    if not applies(point.history, point.entry.ns, condition):
        return False
    return condition.holds(_borrowed(point, condition) | state.keyed(point, point.codec.shared))


def _states(
    history: History, wanted: Sequence[Step], condition: Condition
) -> Iterator[tuple[Step, dict[str, Any]]]:
    """What the condition sees at each of these steps."""
    by_id = {step.id: step for step in wanted}
    entries = [history.entry(step.id, step.ns) for step in wanted]
    borrowed: dict[str, dict[str, Any]] = {}
    for entry, values in scan(history, entries, history.codec.shared, condition.keys):
        if entry.ns and (outer := history.ledger.enclosing(entry)):
            if outer.id not in borrowed:
                borrowed = {outer.id: _borrowed(history.at(entry), condition)}
            yield by_id[entry.id], borrowed[outer.id] | values
        else:
            yield by_id[entry.id], values


def _inner_steps(history: History, entries: Sequence[Entry]) -> list[Step]:
    """A subgraph's input waits outside its state, which is still empty then."""
    return [step for step in steps(history, entries) if step.kind != "input"]


def _places(history: History, condition: Condition) -> list[list[Step]]:
    """The steps to look at, for each namespace."""
    root, ledger = timeline(history), history.ledger
    return [
        _inner_steps(history, ledger.ordered(ns)) if ns else root
        for ns in ledger.namespaces()
        if applies(history, ns, condition)
    ]


def judged(history: History, condition: Condition, *, has_result: bool) -> list[str]:
    """Refuses a result that a mistake explains. Gives the doubts that remain about any other."""
    known = known_keys(history, condition.named)
    unknown, slips = condition.unknown_keys(known), condition.slips()
    if unknown and (not has_result or condition.named.isdisjoint(known)):
        raise condition.refusal(unknown[0])
    for slip in slips:
        if slip.is_mistake or not has_result:
            raise condition.refusal(f"it fails at every step. {slip.cause}")
    return [text[0].upper() + text[1:] for text in unknown] + [slip.cause for slip in slips]


def _is_handed_in(history: History, step: Step, condition: Condition) -> bool:
    """A subgraph's start only repeats what holds in the snapshot that ran it."""
    if not step.ns or step.kind != "loop" or step.nodes != (layout.START,):
        return False
    outer = history.at(history.entry(step.id, step.ns)).enclosing
    try:
        return outer is not None and holds_at(outer, condition)
    except DamagedError:
        return False


def find(history: History, expression: str) -> Found:
    condition = Condition(expression)
    found = [
        [step for step, values in _states(history, place, condition) if condition.holds(values)]
        for place in _places(history, condition)
    ]
    ordered = heapq.merge(*found, key=lambda step: step.id)
    merged = [step for step in ordered if not _is_handed_in(history, step, condition)]
    return Found(merged, judged(history, condition, has_result=bool(merged)))


def watch(history: History, kept: Watch[T], show: Callable[[Any], T]) -> dict[str, T]:
    """The expression's value at each step, passed through `show`."""
    condition, known = kept.condition, kept.values
    places = _places(history, condition)
    for place in places:
        for step, values in _states(history, [step for step in place if step.id not in known], condition):
            value = condition.value(values)
            known[step.id], kept.has_any = show(value), kept.has_any or value is not NOTHING
    judged(history, condition, has_result=kept.has_any)
    return {step.id: known[step.id] for place in places for step in place if step.id in known}


def became_true(point: Point, expression: str) -> Step | None:
    """The start of the latest stretch of this branch, up to this snapshot, where the condition holds."""
    condition = Condition(expression)
    found = None
    for each in reversed(point.nesting):
        turn = _last_turn(each, condition)
        if found and not holds_at(each, condition):
            break
        found = turn or found
        # What holds from a subgraph's start on may have held outside before.
        if found and found.nodes != (layout.START,):
            break
    judged(point.history, condition, has_result=found is not None)
    return found


def _branch(point: Point) -> list[Step]:
    """The steps of this snapshot's own graph that lead to it, oldest first."""
    history = point.history
    entries = [*point.ledger.ancestry(point.entry)][::-1]
    if point.entry.ns:
        return _inner_steps(history, entries)
    by_id = {step.id: step for step in timeline(history)}
    return [by_id[entry.id] for entry in entries if entry.id in by_id]


def _last_turn(point: Point, condition: Condition) -> Step | None:
    """Among the snapshot's own graph's steps; if it never holds there, in the subgraphs that they ran."""
    history, branch = point.history, _branch(point)
    found, held = None, False
    if applies(history, point.entry.ns, condition):
        for step, values in _states(history, branch, condition):
            holds = condition.holds(values)
            found, held = step if holds and not held else found, holds
    ran = (history.at(history.entry(step.id, step.ns)).parent for step in reversed(branch) if step.nested)
    for outer in () if found else ran:
        ends = {entry.ns: entry for entry in inner_entries(outer)} if outer else {}
        if turns := [turn for end in ends.values() if (turn := _last_turn(history.at(end), condition))]:
            return max(turns, key=lambda step: step.id)
    return found
