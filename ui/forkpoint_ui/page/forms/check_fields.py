"""The fields of a check. Clicks elsewhere change them too, so their values live in the desk."""

from dataclasses import replace
from typing import Any

import streamlit as st

from forkpoint.service.requests.checking import CALLS, EVERYTHING, MOST_AT_ONCE, CheckOffer
from forkpoint_ui.page import mirrors
from forkpoint_ui.page.check_desk import CheckDesk
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.panes import checking
from forkpoint_ui.page.session import Session

_COMPARED = {EVERYTHING: "Everything", CALLS: "Tool calls and routes"}


def _mirror(session: Session, desk: CheckDesk, record: str, name: str) -> dict[str, Any]:
    """Ties a widget to one field of the desk's `choice` or `setup`."""

    def change(value: Any) -> None:
        kept = tuple(value) if isinstance(value, list) else value
        setattr(desk, record, replace(getattr(desk, record), **{name: kept}))

    now = getattr(getattr(desk, record), name)
    return mirrors.of(
        session, f"check {name} {session.graph}", [*now] if isinstance(now, tuple) else now, change
    )


def _tasks(session: Session, desk: CheckDesk, offer: CheckOffer) -> None:
    choice = desk.choice
    with st.container(horizontal=True):
        hint = "All, or text and filters like status:failed since:1d"
        fields.line(
            "Threads", text=choice.search, placeholder=hint, **_mirror(session, desk, "choice", "search")
        )
        limit = _mirror(session, desk, "choice", "limit")
        st.number_input("Newest, at most", 1, value=choice.limit, placeholder="All", width=120, **limit)
    with st.container(horizontal=True):
        if not choice.variant:
            # A node that the code no longer has stays listed, so that it can be taken off.
            names, nodes = (
                [*dict.fromkeys((*offer.nodes, *choice.nodes))],
                _mirror(session, desk, "choice", "nodes"),
            )
            st.multiselect("Nodes", names, choice.nodes, placeholder="Those that called a model", **nodes)
        hint = f"Besides {', '.join(offer.allowed_tools)}" if offer.allowed_tools else "None. Names, or *"
        allow = _mirror(session, desk, "choice", "allow")
        fields.line("Tools that may act", text=choice.allow, placeholder=hint, **allow)
        at_once = _mirror(session, desk, "setup", "at_once")
        st.number_input("At once", 1, MOST_AT_ONCE, desk.setup.at_once, width=120, **at_once)


def draw(session: Session, desk: CheckDesk, offer: CheckOffer) -> str:
    """Gives the key of the field of ignored paths."""
    with st.container(key="check-fields"):
        if desk.choice.variant:
            fields.say("check-variant", checking.variant(desk.variant_change))
        _tasks(session, desk, offer)
        with st.container(horizontal=True):
            ways, compare = [*_COMPARED], _mirror(session, desk, "setup", "compare")
            now = ways.index(desk.setup.compare)
            st.radio("Compare", ways, now, _COMPARED.__getitem__, horizontal=True, width="content", **compare)
            ignore = _mirror(session, desk, "setup", "ignore")
            hint = "Paths, like order.time, **.updated_at"
            fields.line("Ignore", text=desk.setup.ignore, placeholder=hint, **ignore)
    return str(ignore["key"])
