"""Which of a child's tasks are its snapshot's tasks again, after a change may have rebuilt them."""

from collections.abc import Iterator, Mapping
from typing import Any

from langgraph.types import Send

from forkpoint.history.plans import Plan
from forkpoint.history.tasks import Task, tasks_of
from forkpoint.pregel import layout
from forkpoint.sources.rows import Write
from forkpoint.travel.draft import Draft
from forkpoint.values import diff
from forkpoint.values.codec import fingerprint


def _send_key(send: Send | None, edited: Mapping[str, Any]) -> bytes:
    """Equal for a task before and after an edit, if its argument differs only by mirroring the state."""
    argument = send.arg if send else None
    if isinstance(argument, dict):
        mirrors = {k for k, v in argument.items() if k in edited and diff.same(v, edited[k])}
        is_whole = {
            k
            for k, v in argument.items()
            if k == "state" and isinstance(v, dict) and v.keys() & edited.keys()
        }
        argument = {key: value for key, value in argument.items() if key not in mirrors | is_whole}
    return fingerprint([send is None, argument])


def pairs(draft: Draft, new: list[Task]) -> Iterator[tuple[Task, Task]]:
    """Each of the child's tasks that is the same work as one of the snapshot's, after that one."""
    now = {name: draft.value(name) for name in draft.edited}
    waiting: dict[tuple[str, bytes], list[Task]] = {}
    for task in tasks_of(draft.point):
        waiting.setdefault((task.node, _send_key(task.send, draft.edited)), []).append(task)
    for task in new:
        unknown = waiting.get((task.node, _send_key(Send(task.node, layout.UNKNOWN), {})))
        if old := waiting.get((task.node, _send_key(task.send, now))) or (task.send and unknown):
            yield old.pop(0), task


def held_writes(draft: Draft, tasks: list[Task], plan: Plan | None) -> tuple[list[Write], list[str]]:
    """Tasks that were acted as count as finished. Their writes lead on when the step ends."""
    writes: list[Write] = []
    paths: list[str] = []
    routed: set[str] = set()
    if plan is None:
        return writes, paths
    for node, send in plan.done:
        task = next(
            (t for t in tasks if t.node == node and t.path not in paths and diff.same(t.send, send)), None
        )
        if task:
            own = [(w.channel, w.value) for w in plan.work if w.held and w.by == node and node not in routed]
            for idx, (channel, value) in enumerate(own or [(layout.NO_WRITES, None)]):
                blob = draft.codec.dump(value, tuples=True)
                writes.append(Write(draft.checkpoint["id"], task.id, task.path, idx, channel, blob))
            paths.append(task.path)
            routed.add(node)
    return writes, paths


def reaching(task: Task, edit: Mapping[str, tuple[Any, Any]]) -> Mapping[str, tuple[Any, Any]]:
    """The part of an edit (old and new value by key) that a task under way had been given."""
    if task.finished or task.send is None:
        return {} if task.finished else edit
    given = task.send.arg if isinstance(task.send.arg, dict) else {}
    return {key: change for key, change in edit.items() if key in given and diff.same(given[key], change[0])}
