"""What the timeline shows: open folds, the diff's base and pinned expressions."""

from forkpoint.service.requests.finding import WatchExpression
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.session import Session

MOST_PINS = 4


@handles
def _unfold(session: Session, key: str) -> None:
    session.browsing.folds[key] = True


@handles
def _refold(session: Session, key: str) -> None:
    session.browsing.folds[key] = False


@handles
def _show_all(session: Session, _: str) -> None:
    browsing = session.browsing
    browsing.shows_all, browsing.revealed = not browsing.shows_all, None


@handles
def _baseline(session: Session, snapshot_id: str) -> None:
    session.inspecting.baseline, session.inspecting.tab = snapshot_id, "changes"


@handles
def _pin(session: Session, expression: str) -> None:
    if expression in session.browsing.pins:
        session.browsing.pins.remove(expression)
    else:
        session.ask(WatchExpression(session.place.thread, expression))
        session.browsing.pins = [*session.browsing.pins, expression][-MOST_PINS:]
