"""Where in the graph a thread has been, by the keys of `graphs.topology`."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.graphs.topology import Succession, key_of, parts_of
from forkpoint.history import lanes, questions, status, timeline
from forkpoint.history.failures import failures
from forkpoint.history.point import History, Point
from forkpoint.history.subagents import subagent_name
from forkpoint.history.tasks import is_open
from forkpoint.history.timeline import Step
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout

_MOST_NAMESPACES = 100
_MOST_STEPS = 2000
_SAMPLED_STEPS = 50


class Call(NamedTuple):
    """One run of a subgraph."""

    box: str
    outer: str
    """The id of the snapshot whose step ran it."""
    steps: list[Step]


class Calls(NamedTuple):
    found: list[Call]
    """Those of a box come before those of the boxes inside it."""
    is_whole: bool
    """False if the thread has too many to read, or a damaged one."""


def box_of(history: History, entry: Entry) -> str:
    """The key of the box that a checkpoint lies in."""
    path, outer = layout.node_path(entry.ns), history.ledger.enclosing(entry)
    if outer is None:
        return ":".join(path)
    node = path[len(layout.node_path(outer.ns))]
    return key_of(box_of(history, outer), node, subagent_name(history, entry))


def steps_of(history: History, node: str) -> list[Step]:
    """Those that a node made. One inside a subgraph goes by `outer:inner`."""
    *path, name = node.split(":")
    places = [ns for ns in history.ledger.namespaces() if layout.node_path(ns) == tuple(path)]
    runs = sorted(filter(None, map(history.ledger.ordered, places)), key=lambda entries: entries[0].id)
    steps = timeline.steps(history, [entry for entries in runs for entry in entries])
    return [step for step in steps if name in step.nodes and step.kind in ("loop", "act_as")]


def _call_up_to(history: History, entry: Entry) -> list[Step]:
    """The steps from the start of a subgraph's call to this checkpoint."""
    first, entries = history.first_of_call(entry), []
    for each in history.ledger.ancestry(entry):
        entries.append(each)
        if each.id == first.id:
            break
    return timeline.steps(history, entries[::-1])


def _sample(namespaces: Iterable[str]) -> list[str]:
    """Each node that runs subgraphs gets its turn."""
    by_path: dict[tuple[str, ...], list[str]] = {}
    for ns in namespaces:
        by_path.setdefault(layout.node_path(ns), []).append(ns)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*by_path.values()))
    return [*itertools.islice(filter(None, turns), _MOST_NAMESPACES // 4)]


def _read_calls(history: History) -> Calls:
    ledger, found = history.ledger, []
    namespaces = [ns for ns in ledger.namespaces() if ns]
    is_whole = len(namespaces) <= _MOST_NAMESPACES
    is_whole = is_whole and sum(len(ledger.entries(ns)) for ns in namespaces) <= _MOST_STEPS
    for ns in namespaces if is_whole else _sample(namespaces):
        entries = ledger.ordered(ns) if is_whole else ledger.ordered(ns)[:_SAMPLED_STEPS]
        # Only a subgraph's memory holds more than one call.
        entries = entries if layout.is_memory(ns) else entries[-1:]
        ledger.read_metadata(entries)
        heads = {outer.id: entry for entry in entries if (outer := ledger.enclosing(entry))}
        try:
            found += [Call(box_of(history, e), outer, _call_up_to(history, e)) for outer, e in heads.items()]
        except DamagedError:
            is_whole = False
    return Calls(sorted(found, key=lambda call: call.box.count(":")), is_whole)


def calls(history: History) -> Calls:
    return history.derived("subgraph calls", lambda: _read_calls(history))


def _successions(steps: Sequence[Step]) -> Iterator[Succession]:
    ran = {step.id: step.nodes for step in steps if step.kind == "loop"}
    for step in steps:
        if step.id in ran and step.parent_id in ran:
            yield ran[step.parent_id], step.nodes


def successions(history: History) -> dict[str, set[Succession]]:
    """For each box that the thread entered, which nodes followed which."""
    found = {"": {*_successions(timeline.timeline(history))}}
    for call in calls(history).found:
        found.setdefault(call.box, set()).update(_successions(call.steps))
    # A node that failed or waits has made no step.
    for box, steps in [("", timeline.timeline(history)), *((c.box, c.steps) for c in calls(history).found)]:
        if steps and (step := steps[-1]).mark in ("error", "question") and step.kind == "loop":
            with contextlib.suppress(DamagedError):
                due = status.next_nodes(history.at(history.entry(step.id, step.ns)))
                found[box].add((step.nodes, tuple(dict.fromkeys(due))))
    return found


def _branch_up_to(history: History, entry: Entry) -> list[Step]:
    if entry.ns:
        return _call_up_to(history, entry)
    steps = timeline.steps_by_id(history)
    shown = entry if entry.id in steps else history.shown_parent(entry)
    found: list[Step] = []
    step = steps.get(shown.id) if shown else None
    # A damaged file may hold a circle.
    while step and len(found) < len(steps):
        found.append(step)
        step = steps.get(step.parent_id or "")
    return found[::-1]


def _left_by(history: History, last: Step) -> tuple[str, ...]:
    """The nodes that ended a finished call without making a step, as a handoff to the parent does."""
    key = f"left by {last.id}"
    if key not in history.facts:
        with contextlib.suppress(DamagedError):
            due = status.next_nodes(history.at(history.entry(last.id, last.ns)))
            history.facts[key] = tuple(dict.fromkeys(due))
    nodes: tuple[str, ...] = history.facts.get(key, ())
    return nodes


def visits(point: Point) -> Counter[str]:
    """In how many steps each node has run on the way here, and how often each subagent was called.

    Where the thread has too many subgraph calls to read, only those around the snapshot are counted.
    """
    history, known = point.history, calls(point.history)
    counts: Counter[str] = Counter()
    passed: set[str] = set()
    under_way = {point.entry.id} if is_open(point) else set()

    def count(box: str, steps: Sequence[Step]) -> None:
        for nodes, times in Counter(s.nodes for s in steps if s.kind in ("loop", "act_as")).items():
            counts.update({key_of(box, node): times for node in nodes if node != layout.START})
        if known.is_whole and parts_of(box)[2]:
            counts[box] += 1
        for step in steps if known.found and known.is_whole else ():
            # The step may have run from a hidden child, and not from the parent that it shows.
            if step.kind == "loop" and (parent := history.entry(step.id, step.ns).parent_id):
                passed.add(parent)

    for each in point.nesting:
        count(box_of(history, each.entry), _branch_up_to(history, each.entry))
    for call in known.found if known.is_whole else ():
        if call.steps and (call.outer in passed or call.outer in under_way):
            count(call.box, call.steps)
            (passed if call.outer in passed else under_way).add(call.steps[-1].id)
            if call.outer in passed:
                counts.update(key_of(call.box, node) for node in _left_by(history, call.steps[-1]))
    return counts


def failed(point: Point) -> list[str]:
    """The innermost nodes that failed in the step from here."""
    return [key_of(box_of(point.history, each.point.entry), each.node) for each in failures(point)]


def fails_later(point: Point) -> list[str]:
    """The nodes that failed at the end of this snapshot's branch."""
    history, steps = point.history, timeline.steps_by_id(point.history)
    errors = history.derived("failed steps", lambda: {key for key, s in steps.items() if s.mark == "error"})
    if errors and (tip := lanes.tip_below([*steps.values()], point.nesting[0].entry.id)) in errors:
        with contextlib.suppress(DamagedError):
            return history.derived(("failed", tip), lambda: failed(history.at(history.entry(tip))))
    return []


def asking(point: Point) -> list[str]:
    """The innermost nodes that wait for an answer in the step from here."""
    waiting = (each for each in questions.askings(point) if each.question.pending)
    return [key_of(box_of(point.history, each.point.entry), each.task.node) for each in waiting]
