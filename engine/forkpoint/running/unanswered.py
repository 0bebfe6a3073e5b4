"""The open tool calls of a snapshot's own chat, to which the user can give results."""

from forkpoint.history.point import Point
from forkpoint.history.tasks import is_open, tasks_of
from forkpoint.messages import calls
from forkpoint.messages.calls import Asked


def unanswered(point: Point) -> list[Asked]:
    """Without those whose results a finished task holds until its step ends."""
    kept = [write for task in tasks_of(point) for write in task.output] if is_open(point) else []
    written = calls.messages_in(point.codec.fresh(write.blob) for write in kept)
    answered = {message.call_id for message, _ in written if message.role == "tool"}
    return [each for each in calls.open_calls(point) if each.call.id not in answered]
