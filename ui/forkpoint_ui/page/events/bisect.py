"""Where a bisect's result leads."""

from forkpoint_ui.page.events.navigating import jump, show
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.session import Session


@handles
def _deciding_step(session: Session, snapshot_id: str) -> None:
    jump(session, snapshot_id)
    session.inspecting.tab = "prompt"


@handles
def _good_and_bad(session: Session, ends: str) -> None:
    """`ends` is the good run's last snapshot, a space and the bad run's."""
    good, _, bad = ends.partition(" ")
    jump(session, bad)
    show(session, "compare", bad, f"{good} {session.place.thread}")
