"""Deletes one branch that was made in the workspace, and nothing that another branch is built on."""

from dataclasses import dataclass

from forkpoint.errors import ForkpointError
from forkpoint.history import branches
from forkpoint.history.branches import Branch
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step
from forkpoint.history.tree import Entry
from forkpoint.workspace import trash
from forkpoint.workspace.trash import Removal


@dataclass(frozen=True)
class Deletion:
    """What deleting a branch would remove."""

    steps: tuple[Step, ...]
    """Those that no other branch shares, oldest first."""
    name: str
    """The branch's name, if that goes too."""


def _earliest(branch: Branch, row_id: str) -> Step:
    """A thread's first run is a branch of its own, even where a change has grown from its end."""
    first, change = branch.steps[0], branch.first_change(-1)
    is_first_run = first.parent_id is None and first.ours
    has_left_it = change is not None and change <= branch.position(row_id)
    return branch.steps[change] if is_first_run and has_left_it and change else first


def _doomed(point: Point) -> tuple[Branch, list[Entry]]:
    """The snapshot's branch, and the checkpoints that only it has, hidden ones too, oldest first."""
    history, ledger = point.history, point.ledger
    if not point.nesting[0].entry.ours:
        raise ForkpointError("This snapshot belongs to the source, and Forkpoint deletes nothing there.")
    row_id = branches.row_of(history, point.entry)
    branch = branches.branch_of(history, row_id)
    tip, earliest = ledger.entries()[branch.steps[-1].id], _earliest(branch, row_id)
    if children := ledger.children(tip):
        other = branches.branch_of(history, branches.row_of(history, children[0])).name
        raise ForkpointError(f"The branch `{other}` grew from the end of this one. Delete that one first.")
    if not tip.ours:
        raise ForkpointError("This branch goes on in the source, and Forkpoint deletes nothing there.")
    doomed: list[Entry] = []
    for entry in ledger.ancestry(tip):
        if not entry.ours or len(ledger.children(entry)) > 1 or entry.id == earliest.parent_id:
            return branch, doomed[::-1]
        doomed.append(entry)
    if len(doomed) == len(ledger.entries()):
        raise ForkpointError("This is the thread's only branch. To remove it, delete the thread.")
    return branch, doomed[::-1]


def _lost_names(ledger: Ledger, branch: Branch, doomed: list[Entry]) -> list[str]:
    """Where the names that go are stored. One left on a shared step would pass to the next branch."""
    parent, entries, gone = ledger.parent(doomed[0]), ledger.entries(), {entry.id for entry in doomed}
    is_shared = parent is not None and len(ledger.children(parent)) > 1
    return [
        key for key in branch.names if key in gone or key not in entries or (is_shared and entries[key].ours)
    ]


def preview(point: Point) -> Deletion:
    branch, doomed = _doomed(point)
    gone = {entry.id for entry in doomed}
    name = branch.name if _lost_names(point.ledger, branch, doomed) else ""
    return Deletion(tuple(step for step in branch.steps if step.id in gone), name)


def _inner_by_root(ledger: Ledger) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for ns, key, root_id in ledger.workspace.inner(ledger.thread):
        if (entry := ledger.entries(ns).get(key)) and entry.ours:
            found.setdefault(root_id, []).append(entry)
    return found


def _built_on(ledger: Ledger, ran: list[Entry], forked: list[Entry]) -> set[Entry]:
    """Those of a step's subgraph checkpoints that lead to another branch's forks inside it."""
    kept = {each for entry in forked for each in ledger.ancestry(entry)} & {*ran}
    for entry in sorted(ran, key=lambda entry: entry.ns.count("|")):
        outer = ledger.enclosing(entry)
        if outer and outer in kept and any(child in kept for child in ledger.children(outer)):
            kept.add(entry)
    return kept


def _removal(ledger: Ledger, branch: Branch, doomed: list[Entry]) -> Removal:
    inner, parent = _inner_by_root(ledger), ledger.parent(doomed[0])
    gone = [each.id for entry in doomed for each in (entry, *inner.get(entry.id, ()))]
    reopened: list[str] = []
    forgotten: list[str] = []
    if parent and not doomed[0].is_fork:
        # The branch ran in place, so what its first step did is stored with a checkpoint that stays.
        others = [child for child in ledger.children(parent) if child.id != doomed[0].id]
        ran = [entry for entry in inner.get(parent.id, ()) if entry.origin is None]
        kept = _built_on(ledger, ran, [entry for other in others for entry in inner.get(other.id, ())])
        gone += [entry.id for entry in ran if entry not in kept]
        reopened = [parent.id, *(e.id for e in kept if not kept.intersection(ledger.children(e)))]
        took_over = any(other.origin and (other.origin.carried or other.origin.merged) for other in others)
        forgotten = [] if kept or took_over else [parent.id]
    return Removal(
        tip_id=doomed[-1].id,
        parent_id=parent.id if parent else None,
        checkpoints=gone,
        results=reopened,
        events=forgotten,
        names=_lost_names(ledger, branch, doomed),
    )


def _refuse_during_a_run(history: History) -> None:
    history.refresh()
    if any(run.status == "running" for run in history.ledger.runs()):
        raise ForkpointError("A run is under way in this thread. Stop it first.")


def delete(point: Point) -> str | None:
    ledger, history = point.ledger, point.history
    _refuse_during_a_run(history)
    stamp = ledger.stamps[1]
    branch, doomed = _doomed(point)
    removal, left_from = _removal(ledger, branch, doomed), history.shown_parent(doomed[0])
    with ledger.workspace.database.transaction():
        if ledger.workspace.stamp(ledger.thread) != stamp:
            raise ForkpointError("The thread has just changed, so nothing was deleted. Look at it again.")
        trash.remove(ledger.workspace, ledger.thread, removal)
    for key in (*removal.checkpoints, *removal.results):
        history.facts.pop(key, None)
    history.refresh()
    return left_from.id if left_from else None


def undo(history: History) -> str:
    """Bring back the branch that was deleted last, and give its tip."""
    _refuse_during_a_run(history)
    ledger = history.ledger
    removal = trash.last(ledger.workspace, ledger.thread)
    if removal is None:
        raise ForkpointError("No branch of this thread has been deleted since Forkpoint started.")
    if removal.parent_id and removal.parent_id not in ledger.entries():
        raise ForkpointError("The step that the branch grew from is gone, so it cannot be brought back.")
    if removal.tip_id in ledger.entries():
        trash.forget_last(ledger.workspace, ledger.thread)
    else:
        trash.restore_last(ledger.workspace, ledger.thread)
    for key in removal.results:
        history.facts.pop(key, None)
    history.refresh()
    return removal.tip_id
