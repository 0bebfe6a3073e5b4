"""Takes the clicks and keys that have come in, and hands each to its handler."""

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint_ui.page import components
from forkpoint_ui.page.events import (  # noqa: F401
    bisect,
    breakpoints,
    checking,
    diagram,
    finding,
    lessons,
    navigating,
    overview,
    playground,
    prompts,
    returning,
    running,
    timeline,
    values,
)
from forkpoint_ui.page.events.navigating import refused
from forkpoint_ui.page.events.registry import HANDLERS, INSPECTOR_ONLY, handles_in_inspector
from forkpoint_ui.page.session import Session


def take(session: Session) -> None:
    """Handle the events that have come in, and redraw no more than they need."""
    fresh = [event for event in components.events() if event["n"] > session.drawing.handled]
    had_form = session.form is not None
    for event in fresh:
        session.drawing.handled = event["n"]
        session.notice = session.notice if event["act"] == "redraw" else None
        session.drawing.is_drawn = session.drawing.is_drawn and event["act"] in INSPECTOR_ONLY
        try:
            HANDLERS[event["act"]](session, str(event.get("arg", "")))
        except ForkpointError as error:
            refused(session, error)
    st.rerun(
        "inspector" if session.drawing.is_drawn and session.thread_id is not None and not had_form else "app"
    )


@handles_in_inspector
def _redraw(session: Session, _: str) -> None:
    """The browser has not seen the result of its last event. Being handled is enough to send it again."""
