"""What the app has done, or may be doing, that applying a branch would undo or lose to."""

from collections.abc import Iterator, Sequence

from forkpoint.graphs.schema import NOTHING
from forkpoint.history import questions
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import inner_heads, is_open, tasks_of
from forkpoint.history.timeline import step_of
from forkpoint.pregel import layout
from forkpoint.values import diff
from forkpoint.workspace.database import Database
from forkpoint.workspace.workspace import Workspace


def source_alone(history: History) -> History:
    """The thread as the app sees it. Here, a question that was only answered locally still waits."""
    ledger = history.ledger
    nothing = Workspace(Database(None), "", "", ledger.codec)
    alone = History(Ledger(ledger.thread, ledger.source, nothing), history.program)
    alone.refresh()
    return alone


def warnings(head: Point, first: Point, forked: Sequence[Point]) -> Iterator[str]:
    """`first` begins the branch. `head` and the snapshots that it `forked` from are of `source_alone`."""
    request = questions.request_of(first)
    if "source" not in request:
        yield "An earlier Forkpoint made this branch, so it is not known whether the thread has moved on."
    answered = request.get("answers", {})
    if any(_went_past(point, answered) for point in forked):
        yield (
            "The thread has moved on from the pause or failure where this branch begins. "
            "Applying rewinds it, and your app may repeat what it has done since."
        )
    if nodes := _under_way(head):
        yield (
            f"Your app may still be running `{'`, `'.join(dict.fromkeys(nodes))}` in this thread. "
            "If it is, its next checkpoint will replace what is applied."
        )


def _has(point: Point, channel: str) -> bool:
    return any(write.channel == channel for write in point.writes)


def _is_gate(point: Point) -> bool:
    """Whether the graph was compiled to pause here, which leaves no trace in the store."""
    if point.graph is None:
        return False
    sides = (
        (point.graph.interrupt_before_nodes, [task.node for task in tasks_of(point)]),
        (point.graph.interrupt_after_nodes, step_of(point).nodes),
    )
    return any(
        node != layout.START and (gates == "*" or node in gates) for gates, nodes in sides for node in nodes
    )


def _went_past(point: Point, answered: dict[str, object]) -> bool:
    if not is_open(point):
        return _has(point, layout.INTERRUPT) or _has(point, layout.ERROR) or _is_gate(point)
    return any(not each.question.pending for each in questions.askings(point) if each.question.id in answered)


def _under_way(point: Point) -> list[str]:
    """The unfinished nodes that the store gives no reason to have stopped for."""
    unfinished = [task for task in tasks_of(point) if not task.finished]
    if _holds_unread_answer(point):
        return [task.node for task in unfinished]
    if _has(point, layout.ERROR):
        return []
    found: list[str] = []
    for task in unfinished:
        if inside := [head for head in inner_heads(point, task) if tasks_of(head)]:
            found += [f"{task.node}:{node}" for head in inside for node in _under_way(head)]
        elif not task.control(layout.INTERRUPT) and not _is_gate(point) and not _was_set(point):
            found.append(task.node)
    return found


def _was_set(point: Point) -> bool:
    """`update_state` or an earlier apply made this snapshot, so no run was under way when it was stored."""
    metadata = point.ledger.metadata(point.entry)
    return metadata.get("source") == "update" or "forkpoint" in metadata


def _holds_unread_answer(point: Point) -> bool:
    """`Command(resume=...)` is stored at once. The task that takes it stores it again when it ends."""
    given = next(
        (w for w in point.writes if (w.task_id, w.channel) == (layout.NULL_TASK, layout.RESUME)), None
    )
    if given is None or _has(point, layout.ERROR):
        return False
    value, askings = point.codec.fresh(given.blob), questions.askings(point)
    taken = [each.question.answer for each in askings if each.question.answer is not NOTHING]
    # A subgraph without checkpoints keeps its answers to itself.
    return all(each.position is not None for each in askings) and not any(
        diff.same(value, answer) for answer in taken
    )
