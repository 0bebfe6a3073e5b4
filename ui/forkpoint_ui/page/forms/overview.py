"""The overview of the threads that match the search at the side."""

from forkpoint_ui.page import components
from forkpoint_ui.page.panes import overview
from forkpoint_ui.page.session import Form, Session


def draw(session: Session, form: Form) -> None:
    components.pane(
        "overview", overview.page(session.overview, can_check=session.can_start), awaits_clicks=True
    )
