"""Where a value came from: the steps of a branch that changed it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.history.scanning import scan
from forkpoint.history.tasks import inner_entries, tasks_of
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
    """Of the nodes that made the step, those that wrote this key."""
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


def _revision(point: Point, entry: Entry, value: Any, segments: tuple[Any, ...], *, deep: bool) -> Revision:
    here = point.history.at(entry)
    step, parent, inner = step_of(here), here.parent, None
    nodes = step.nodes
    if parent and step.kind == "loop" and len(nodes) > 1:
        wrote = [
            t.node
            for t in tasks_of(parent)
            if any(layout.state_key(w.channel) == segments[0] for w in t.writes)
        ]
        nodes = tuple(dict.fromkeys(wrote)) or nodes
    if deep and parent and step.nested and step.kind == "loop":
        ends = {e.ns: e for node in nodes for e in inner_entries(parent, node)}
        for end in reversed(ends.values()):
            for changed, inner_value in _changing(point.history.at(end), segments):
                if diff.same(inner_value, value) and step_of(point.history.at(changed)).nodes != (
                    layout.START,
                ):
                    deeper = _revision(point, changed, value, segments, deep=True)
                    inner = inner or deeper.inner or deeper.step._replace(nodes=deeper.nodes)
                break
    return Revision(step, nodes, value, inner)


def revisions(point: Point, path: str, limit: int | None = None) -> list[Revision]:
    """The path's history up to this snapshot, newest first. Values are left packed."""
    segments = _anchor(point, path)
    found: list[Revision] = []
    for entry, value in _changing(point, segments):
        found.append(_revision(point, entry, value, segments, deep=len(found) < 20))
        if len(found) == limit:
            break
    if not found:
        keys = ", ".join(f"`{key}`" for key in state.keyed(point)) or "none yet"
        raise ForkpointError(f"This branch has never held `{path.strip()}`. The state's keys: {keys}.")
    return found
