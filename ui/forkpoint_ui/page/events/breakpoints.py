"""Setting and clearing breakpoints."""

from forkpoint.service.requests.timeline import (
    ParseCondition,
)
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.session import Session


@handles
def _breakpoint(session: Session, where: str) -> None:
    kind, _, subject = where.partition(" ")
    points = session.breakpoints
    if kind == "when":
        points.when = "" if points.when == subject else session.ask(ParseCondition(subject))
    else:
        nodes = {"before": points.before, "after": points.after, "recorded": points.recorded}[kind]
        nodes ^= {subject}
