"""Between a branch's last snapshot and the one that the page shows for it. See `history/focus.py`."""

from forkpoint.api.thread import Snapshot
from forkpoint.errors import DamagedError
from forkpoint.history import focus
from forkpoint.history.tasks import is_open
from forkpoint.history.timeline import Step, step_of


def focused(end: Snapshot) -> Snapshot:
    try:
        return end._other(focus.focus_of(end._point).entry)
    except DamagedError:
        # The panes say what is damaged.
        return end


def branch_end(shown: Snapshot) -> Snapshot:
    return shown._other(focus.end_of(shown._point).entry)


def changes_start(shown: Snapshot) -> tuple[Step | None, Snapshot | None]:
    """Where a run halted after quiet steps: the last step that was not, and the snapshot before it."""
    point = shown._point
    last = focus.last_change(point) if is_open(point) else point
    before = point.history.shown_parent(last.entry)
    return (None, None) if last is point or before is None else (step_of(last), shown._other(before))
