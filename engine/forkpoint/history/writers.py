"""Which of a step's parallel tasks wrote a value, told by following its path into each task's output."""

from collections.abc import Sequence
from typing import Any

from forkpoint.graphs.schema import NOTHING, reducer_name, state_channels
from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.values import diff, paths
from forkpoint.values.codec import one_of_many
from forkpoint.values.plain import Thaw, essence

_Part = tuple[Task, Any]
"""A task, and what it wrote at the path so far."""


def of(start: Point, end: Point, segments: Sequence[Any]) -> list[Task]:
    """Where their outputs do not tell the tasks apart, all that may have contributed."""
    key, codec = segments[0], end.codec
    parts = [
        (task, one_of_many(codec.packed, write.blob))
        for task in sorted(tasks_of(start), key=lambda task: task.path)
        for write in task.output
        if layout.state_key(write.channel) == key
    ]
    if len(parts) > 1:
        value = state.keyed(end).get(key, NOTHING)
        for segment in segments[1:]:
            if not (inner := _within(parts, value, segment, codec.thaw)):
                break
            parts, value = inner, paths.child(value, segment, codec.thaw)
        else:
            if len(segments) > 1 or not _adds(end, key):
                parts = [part for part in parts if diff.same(part[1], value)] or parts
    return [*{task.id: task for task, _ in parts}.values()]


def _adds(point: Point, key: str) -> bool:
    """A sum can equal one of its terms by chance."""
    channel = state_channels(point.graph).get(key) if point.graph else None
    return channel is not None and reducer_name(channel) in ("add", "iadd")


def _within(parts: list[_Part], value: Any, segment: Any, thaw: Thaw) -> list[_Part]:
    if type(value) is not list:
        inner = [(task, paths.child(written, segment, thaw)) for task, written in parts]
        return [part for part in inner if part[1] is not NOTHING]
    items = [(task, item) for task, own in parts for item in (own if type(own) is list else [own])]
    key = segment.id if isinstance(segment, paths.WithId) else None
    if key and (named := [part for part in items if paths.id_of(thaw(part[1])) == key]):
        return named
    wanted = paths.child(value, segment, thaw)
    places = [n for n, (_, item) in enumerate(items) if _is_alike(item, wanted, thaw)]
    # Equal items were appended in the order of their tasks.
    position = segment.position if isinstance(segment, paths.WithId) else segment
    appended = position - len(value) + len(items) if type(position) is int else None
    return [items[n] for n in places if n == appended or appended not in places]


def _is_alike(written: Any, stored: Any, thaw: Thaw) -> bool:
    """A reducer makes a message of a tuple, a dict or a bare text, and gives it an id."""
    if isinstance(written, str) and (message := chat.read(thaw(stored))):
        return written == message.text
    return stored is not NOTHING and bool(essence(written, thaw) == essence(stored, thaw))
