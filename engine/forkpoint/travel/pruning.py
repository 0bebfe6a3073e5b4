"""Deletes a branch that was made in the workspace."""

from forkpoint.errors import ForkpointError
from forkpoint.history.point import Point
from forkpoint.stores.tree import Entry


def _branch(point: Point) -> list[Entry]:
    """From the action that began this snapshot's branch, with everything below it."""
    ledger, first = point.ledger, point.nesting[0].entry
    if not first.ours:
        raise ForkpointError("This snapshot belongs to the source, and Forkpoint deletes nothing there.")
    for entry in ledger.ancestry(first):
        first, parent = entry, ledger.parent(entry)
        is_action = entry.origin is not None and not entry.hidden and entry.origin.action != "replay"
        if is_action or parent is None or not parent.ours or len(ledger.children(parent)) > 1:
            break
    found = [first]
    for entry in found:
        found += ledger.children(entry)
    return found


def size(point: Point) -> int:
    return sum(not point.history.is_hidden(entry) for entry in _branch(point))


def delete(point: Point) -> str | None:
    ledger, history = point.ledger, point.history
    history.refresh()
    if any(run.status == "running" for run in ledger.runs()):
        raise ForkpointError("A run is under way in this thread. Stop it first.")
    doomed = _branch(point)
    parent, left_from = ledger.parent(doomed[0]), history.shown_parent(doomed[0])
    reopened = parent.id if parent and not doomed[0].is_fork else None
    ledger.workspace.delete(ledger.thread, [entry.id for entry in doomed], reopened)
    history.facts.clear()
    history.refresh()
    return left_from.id if left_from else None
