"""The snapshot that a thread opens on, which is often not its branch's last, and the way back to that.

A failure or a pause is shown inside the subgraph where it happened. A finished branch is shown at its last
reply, before the middleware that followed.
"""

import itertools

from forkpoint.graphs.middleware import hook_of
from forkpoint.history import failures, state, status
from forkpoint.history.point import Point
from forkpoint.history.tasks import inner_heads, is_open, tasks_of
from forkpoint.history.timeline import step_of
from forkpoint.messages import chat
from forkpoint.pregel import layout

_MOST_SKIPPED = 24


def focus_of(end: Point) -> Point:
    """What matters most on the branch that ends here."""
    name = status.status(end).name
    if name == "done":
        return _last_reply(end)
    if name == "failed":
        return next((failure.point for failure in failures.failures(end)), end)
    return end if name == "running" else _waiting_inside(end)


def end_of(point: Point) -> Point:
    """The end of the branch for which `focus_of` may give this snapshot. Any other is given back.

    New input goes there, so that it continues the thread and does not fork it.
    """
    if point.enclosing:
        is_latest = all(not point.ledger.children(each.entry) for each in point.nesting)
        return point.nesting[0] if is_latest and tasks_of(point) else point
    end = point
    for _ in range(_MOST_SKIPPED):
        children = point.ledger.children(end.entry)
        if len(children) != 1 or not _is_middleware(child := point.history.at(children[0])):
            break
        end = child
    is_over = end is not point and not point.ledger.children(end.entry) and not tasks_of(end)
    return end if is_over and _last_reply(end).entry.id == point.entry.id else point


def last_change(point: Point) -> Point:
    """This snapshot, or if its step changed nothing that a person cares about, the last whose step did."""
    for _ in range(_MOST_SKIPPED):
        parent = point.history.shown_parent(point.entry)
        if parent is None or not _is_quiet(point.history.at(parent), point):
            break
        point = point.history.at(parent)
    return point


def _waiting_inside(point: Point) -> Point:
    """Where several tasks wait, the step that holds them all, since only that lists everything due."""
    due = [task for task in tasks_of(point) if not task.finished]
    if len(due) != 1 or len(point.ledger.namespaces()) == 1 or not is_open(point):
        return point
    heads = [head for head in inner_heads(point, due[0]) if tasks_of(head)]
    if len(heads) != 1 or point.history.is_hidden(heads[0].entry):
        return point
    return _waiting_inside(heads[0])


def _last_reply(end: Point) -> Point:
    point = end
    for entry in itertools.islice(end.ledger.ancestry(end.entry), 1, _MOST_SKIPPED + 1):
        parent = end.history.at(entry)
        if not (_is_middleware(point) and _only_leads_on(parent) and _is_quiet(parent, point)):
            break
        point = parent
    return point


def _only_leads_on(point: Point) -> bool:
    """Whether nothing but the next step happened here: no fork, question, failure or start of a run."""
    entry = point.entry
    if entry.is_fork or point.started_a_run or len(point.ledger.children(entry)) > 1:
        return False
    return all(write.channel not in layout.CONTROL for write in point.writes)


def _is_middleware(point: Point) -> bool:
    step = step_of(point)
    return step.kind == "loop" and bool(step.nodes) and all(map(hook_of, step.nodes))


def _is_quiet(parent: Point, point: Point) -> bool:
    """Middleware that only keeps its own counters is quiet too."""
    if step_of(point).kind != "loop":
        return False
    keys = {change.segments[0] for change in state.changes(parent, point)}
    if keys and _is_middleware(point):
        values = state.keyed(point)
        return not any(chat.is_chat(values.get(key), point.codec.thaw) for key in keys)
    return not keys
