"""Opening and closing parts of a value."""

from forkpoint_ui.page.events.registry import handles_in_inspector
from forkpoint_ui.page.session import Session


@handles_in_inspector
def _flip(session: Session, part: str) -> None:
    session.inspecting.flip(part)


@handles_in_inspector
def _more(session: Session, part: str) -> None:
    session.inspecting.show_more(part)
