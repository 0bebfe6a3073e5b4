"""Between a branch's last snapshot and the one that the page shows for it. See `history/focus.py`."""

from forkpoint.api.thread import Snapshot
from forkpoint.errors import DamagedError
from forkpoint.history import focus


def focused(end: Snapshot) -> Snapshot:
    try:
        return end._other(focus.focus_of(end._point).entry)
    except DamagedError:
        # The panes say what is damaged.
        return end


def branch_end(shown: Snapshot) -> Snapshot:
    return shown._other(focus.end_of(shown._point).entry)
