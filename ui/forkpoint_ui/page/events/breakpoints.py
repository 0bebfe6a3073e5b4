"""Setting and clearing breakpoints."""

from typing import cast

from forkpoint.service.requests.breakpoints import NodeSwitch, PauseWhen, SwitchBreakpoint
from forkpoint_ui.page.events.registry import handles
from forkpoint_ui.page.session import Session


@handles
def _breakpoint(session: Session, where: str) -> None:
    """Turns over the switch as this tab shows it, whatever another tab has done since."""
    kind, _, subject = where.partition(" ")
    shown = session.breakpoints
    if kind == "when":
        session.ask(PauseWhen("" if shown.when == subject else subject, session.thread_id))
    else:
        is_on = subject not in getattr(shown, kind)
        session.ask(SwitchBreakpoint(cast(NodeSwitch, kind), subject, is_on))
