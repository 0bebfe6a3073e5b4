"""Where a value came from: the steps of a branch that changed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state, writers
from forkpoint.history.point import Point
from forkpoint.history.scanning import scan
from forkpoint.history.tasks import Task, inner_entries, runs_in, tasks_of
from forkpoint.history.timeline import Step, step_of
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.pregel.compat import DeltaChannel
from forkpoint.values import diff, paths
from forkpoint.values.codec import fingerprint


@dataclass(frozen=True)
class Revision:
    """One change in a path's history."""

    step: Step
    nodes: tuple[str, ...]
    """Of the nodes that made the step, those that wrote this value."""
    value: Any
    """`NOTHING` if the step removed it."""
    inner: Step | None = None
    """The subgraph step that changed it, if a subgraph did."""


def _anchor(point: Point, path: str) -> tuple[Any, ...]:
    values, thaw = state.keyed(point), point.codec.thaw
    return paths.anchored(values, paths.parse(path), thaw)


def _changing(point: Point, segments: tuple[Any, ...]) -> Iterator[tuple[Entry, Any]]:
    """The entries of the branch at which the path got a new value, newest first."""
    history, thaw = point.history, point.codec.thaw
    branch = [entry for entry in point.ledger.ancestry(point.entry) if not history.is_hidden(entry)]
    keys, found = [str(segments[0])], []
    if any(isinstance(spec, DeltaChannel) for spec in state.specs_of(point, point.checkpoint, keys).values()):
        # Values stored as changes are cheap to read only forwards.
        last = b""
        for entry, values in scan(history, branch[::-1], point.codec.packed, keys):
            value = paths.follow(values, segments, thaw)
            if (now := b"" if value is NOTHING else fingerprint(value)) != last:
                found.append((entry, value if value is NOTHING else point.codec.freeze(value)))
            last = now
        yield from reversed(found)
        return
    later: tuple[Entry, Any] | None = None
    is_by_id = len(segments) > 1 and isinstance(segments[1], paths.WithId)
    lacking: list[Any] = []
    for entry, values in scan(history, branch, point.codec.packed, keys):
        whole = values.get(segments[0])
        # Before a message was added, each list is the start of one that was already searched for it.
        is_searched = type(whole) is list and bool(lacking) and diff.same(whole, lacking[: len(whole)])
        value = NOTHING if is_searched else paths.follow(values, segments, thaw)
        lacking = whole if type(whole) is list and value is NOTHING and is_by_id else []
        if later and not diff.same(value, later[1]) and diff.differ(value, later[1], point.codec):
            yield later
        later = entry, value
    if later and later[1] is not NOTHING:
        yield later


def _inner(start: Point, tasks: Sequence[Task], value: Any, segments: tuple[Any, ...]) -> Step | None:
    """The step that made this value, in a subgraph that one of these tasks ran."""
    history = start.history
    entries = (entry for node in dict.fromkeys(t.node for t in tasks) for entry in inner_entries(start, node))
    ends = {entry.ns: entry for entry in entries}
    own = [end for end in ends.values() if any(runs_in(task, end.ns) for task in tasks)]
    for end in reversed(own):
        changed, inner_value = next(_changing(history.at(end), segments), (None, None))
        if changed and diff.same(inner_value, value):
            found = _revision(history.at(changed), value, segments, deep=True)
            if found.nodes != (layout.START,):
                return found.inner or found.step._replace(nodes=found.nodes)
    return None


def _revision(here: Point, value: Any, segments: tuple[Any, ...], *, deep: bool) -> Revision:
    step, parent = step_of(here), here.parent
    looks_inside = deep and step.nested
    if parent is None or step.kind != "loop" or not (looks_inside or len(step.nodes) > 1):
        return Revision(step, step.nodes, value)
    tasks = writers.of(parent, here, segments)
    nodes = tuple(dict.fromkeys(task.node for task in tasks)) or step.nodes
    inner = _inner(parent, tasks or tasks_of(parent), value, segments) if looks_inside else None
    return Revision(step, nodes, value, inner)


def _handed_in(here: Point, value: Any, segments: tuple[Any, ...]) -> Point | None:
    """The snapshot around a subgraph's start, if the subgraph only took the value over from it."""
    outer = here.enclosing
    if outer is None or value is NOTHING:
        return None
    if (step := step_of(here)).kind != "loop" or step.nodes != (layout.START,):
        return None
    around = paths.follow(state.keyed(outer), segments, here.codec.thaw)
    return None if diff.differ(around, value, here.codec) else outer


def _changes(point: Point, segments: tuple[Any, ...]) -> Iterator[tuple[Point, Any]]:
    """As `_changing`, and on through each subgraph's start."""
    for entry, value in _changing(point, segments):
        here = point.history.at(entry)
        if outer := _handed_in(here, value, segments):
            yield from _changes(outer, segments)
            return
        yield here, value


def revisions(point: Point, path: str, limit: int | None = None) -> list[Revision]:
    """The path's history up to this snapshot, newest first. Values are left packed."""
    segments = _anchor(point, path)
    found: list[Revision] = []
    for here, value in _changes(point, segments):
        found.append(_revision(here, value, segments, deep=len(found) < 20))
        if len(found) == limit:
            break
    if not found:
        keys = ", ".join(f"`{key}`" for key in state.keyed(point)) or "none yet"
        raise ForkpointError(f"This branch has never held `{path.strip()}`. The state's keys: {keys}.")
    return found
