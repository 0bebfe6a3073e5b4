"""Breakpoints and recorded nodes. A change takes effect at once, also in a run that is under way."""

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.breakpoints import ListBreakpoints, NodeSwitch, PauseWhen, SwitchBreakpoint
from forkpoint_ui.page import mirrors
from forkpoint_ui.page.forms import fields, options
from forkpoint_ui.page.markup import note
from forkpoint_ui.page.session import Form, Session


def _nodes(session: Session, text: str, kind: NodeSwitch) -> None:
    chosen = [*getattr(session.recall(ListBreakpoints()), kind)]

    def change(picked: list[str]) -> None:
        for node in {*chosen} ^ {*picked}:
            session.ask(SwitchBreakpoint(kind, node, is_on=node in picked))

    known = session.graph_facts.nodes
    gone = [node for node in chosen if node not in known]
    mirror = mirrors.of(session, f"nodes {kind}", chosen, change)
    st.multiselect(text, [*known, *gone], chosen, placeholder="No node", **mirror)
    if gone:
        names = ", ".join(f"`{node}`" for node in gone)
        fields.say(f"gone-{kind}", note(f"The graph has no node {names} now.", "warn"))


def pause_before(session: Session) -> None:
    _nodes(session, "Pause before", "before")


def _condition(session: Session) -> bool:
    """Whether what is in the box is in force."""
    kept = session.breakpoints.when
    typed = st.text_input(
        "Pause when this becomes true",
        kept,
        key=mirrors.key(session, "pause when", kept),
        placeholder="len(messages) > 20",
        **fields.KEPT,
    )
    if (typed or "").strip() == kept:
        return True
    try:
        session.ask(PauseWhen(typed or "", session.thread_id))
    except ForkpointError as error:
        fields.say("when", note(str(error), "error"))
        return False
    return True


def _streaming(session: Session) -> None:
    def change(is_on: bool) -> None:
        session.running.streams = is_on

    text = "Make models stream, to watch each reply. This changes the request that they send"
    st.toggle(text, session.streams, **mirrors.of(session, "streams", session.streams, change))


def draw(session: Session, form: Form) -> None:
    fields.say("breakpoints", "Breakpoints take effect at once, and are kept for all threads of this graph.")
    pause_before(session)
    _nodes(session, "Pause after", "after")
    _nodes(session, "Answer from the recording", "recorded")
    _streaming(session)
    # Save would close the form over a condition that was refused.
    if _condition(session):
        options.context(session, form)
