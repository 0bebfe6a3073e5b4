"""Widgets that show a value which something else can change too, such as the open graph.

The browser sends every widget's value with each poll. Had the new value been written into the widget, a poll
already on its way would bring the old one back, as if the user had chosen it. So such a widget is replaced by
one with a new key, and whatever comes for an older key is ignored.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint_ui.page.session import Session
from forkpoint_ui.page.tab_state import Mirror

T = TypeVar("T")


def key(session: Session, name: str, value: object) -> str:
    """The key of a widget that starts out with `value`."""
    mirror = session.drawing.mirrors.setdefault(name, Mirror(value))
    if mirror.value != value:
        mirror.value, mirror.edition = value, mirror.edition + 1
    return f"{name} {mirror.edition}"


def of(session: Session, name: str, value: T, change: Callable[[T], object]) -> dict[str, Any]:
    """Its `key` and `on_change`. A change that the user makes keeps the widget, and so the focus."""
    own = key(session, name, value)
    mirror = session.drawing.mirrors[name]
    edition = mirror.edition

    def on_change() -> None:
        if edition == mirror.edition:
            mirror.value = st.session_state[own]
            try:
                change(mirror.value)
            except ForkpointError as error:
                session.tell(str(error), "error")

    return {"key": own, "on_change": on_change}
