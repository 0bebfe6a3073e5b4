"""Records the end of runs whose process ended before they did."""

from forkpoint.history import status
from forkpoint.history.point import History
from forkpoint.history.tasks import tasks_of
from forkpoint.history.tree import Entry
from forkpoint.sources.rows import RunRecord, RunStatus
from forkpoint.workspace import run_log


def end(history: History, run: RunRecord, outcome: RunStatus, cause: str) -> RunRecord:
    """`cause` says what became of the process, and is empty if the user's own Stop ended it."""
    ledger, head = history.ledger, _head(history, run)
    point = history.at(head) if head else None
    if point and not tasks_of(point):
        outcome, cause = "done", ""
    elif cause:
        nodes = ", ".join(status.waiting(point)) if point else ""
        cause = f"{cause} while {nodes} ran." if nodes else f"{cause}."
    ended = run._replace(stop_id=head.id if head else None, status=outcome, reason=cause)
    with ledger.workspace.changing(ledger.thread):
        run_log.end(ledger.workspace, ledger.thread, ended)
        if head:
            ledger.workspace.reveal(ledger.thread, {head.id: ""})
    return ended


def _head(history: History, run: RunRecord) -> Entry | None:
    """The last root checkpoint that the run stored. Any other branch from its steps begins with a fork."""
    ledger = history.ledger
    head = ledger.entries().get(run.start_id) if run.start_id else next(iter(ledger.ordered()), None)
    while head and (steps := [child for child in ledger.children(head) if child.ours and not child.is_fork]):
        head = steps[0]
    return head
