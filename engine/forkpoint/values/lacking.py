"""Finds the stored values that a run could not be given, before it starts."""

from collections.abc import Iterator

from forkpoint.errors import DamagedError
from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.history.tasks import inner_heads, is_open, tasks_of
from forkpoint.pregel import checkpoints, layout
from forkpoint.values.encoding import Packed


def values_of(point: Point) -> list[str]:
    """A sentence or two for each, here, in the snapshots that enclose this one and in subgraphs under way."""
    points = [*point.nesting, *_under_way(point)]
    return [*dict.fromkeys(text for each in points for text in _lacks(each))]


def _under_way(point: Point) -> Iterator[Point]:
    for task in tasks_of(point) if is_open(point) else ():
        for head in () if task.finished else inner_heads(point, task):
            yield head
            yield from _under_way(head)


def _lacks(point: Point) -> Iterator[str]:
    codec = point.codec
    stored = checkpoints.values(point.checkpoint)
    if point.graph and not point.entry.ns:
        stored = {name: value for name, value in stored.items() if name in point.graph.channels}
    held = [*(stored | state.keyed(point)).items()]
    if is_open(point):
        held += [(w.channel, codec.packed(w.blob)) for task in tasks_of(point) for w in task.output]
    # Snapshots share most of their messages, and building those is most of a short run's time.
    built: set[int] = point.history.facts.setdefault("built for a run", set())
    for name, value in held:
        items = value if type(value) is list else [value]
        new = [item for item in items if not isinstance(item, Packed) or hash(item.data) not in built]
        try:
            codec.runnable(codec.dump(new if type(value) is list else value, tuples=True))
        except DamagedError as error:
            yield f"{_place(name)} cannot be given to a run. {error}"
        else:
            built.update(hash(item.data) for item in new if isinstance(item, Packed))


def _place(channel: str) -> str:
    names = {layout.START: "The waiting input", layout.TASKS: "The argument of a pending Send"}
    return names.get(channel, f"`{layout.state_key(channel)}`")
