"""What failed in a step, down to the subagent and the tool call.

LangGraph stores an error on the checkpoint before the task that raised it, and again on each checkpoint that
encloses that one. The step that made such a checkpoint had nothing to do with it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from forkpoint.history import status, usage
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, inner_heads, tasks_of
from forkpoint.history.timeline import agents_of, step_of
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.values.plain import brief_call


class Failure(NamedTuple):
    point: Point
    """The snapshot that the task ran from, in the task's own graph."""
    node: str
    subject: str
    """The tool call that failed, or else the `@task` function or the node."""
    error: str

    @property
    def names(self) -> tuple[str, ...]:
        """The subagents and subgraphs that it happened in, outermost first, and then the subject."""
        return (*agents_of(self.point.history, self.point.entry), self.subject)


def failures(point: Point) -> Iterator[Failure]:
    """Each innermost task that failed in the step from here."""
    if all(write.channel != layout.ERROR for write in point.writes):
        return
    for task in tasks_of(point):
        if error := status.error_of(point, task):
            inside = [failure for head in inner_heads(point, task) for failure in failures(head)]
            # A task may catch its subgraph's error, and fail later for a reason of its own.
            causes = [failure for failure in inside if failure.error == error]
            yield from causes or [Failure(point, task.node, _subject(point, task, error), error)]


def _subject(point: Point, task: Task, error: str) -> str:
    if call := _failed_call(point, task, error):
        return brief_call(call, 80)
    inner = next((each for each in task.calls if status.error_of(point, each) == error), None)
    return _subject(point, inner, error) if inner else task.node


def _failed_call(point: Point, task: Task, error: str) -> ToolCall | None:
    """None where the node makes several calls, and no run here has recorded which of them raised."""
    if not (calls.is_tool_node(point, task.node) or calls.sent_to(point, task)):
        return None
    due = calls.due_to(point, task)
    if len(due) > 1:
        raised = [(c.name, c.input) for c in usage.calls_at(point, step_of(point)) if c.error == error]
        due = [call for call in due if (call.name, call.args) in raised]
    return due[0] if len(due) == 1 else None
