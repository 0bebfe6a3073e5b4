"""Bisect: finds the step that decided a bad outcome."""

from dataclasses import replace

import streamlit as st

from forkpoint.service.records import Place
from forkpoint.service.requests.bisect import (
    BisectState,
    ContinueBisect,
    FollowBisect,
    ForecastBisect,
    ListBisects,
    StartBisect,
    StopBisect,
)
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label
from forkpoint_ui.page.panes import bisect
from forkpoint_ui.page.session import Form, Session

_ABOUT = (
    "Reruns this run from chosen steps since its last input or edit, to find the last one from which it can "
    "still end well. Each run calls the model for real. A recorded tool call answers from the recording. "
    "At a new one the run stops, unless its tool is allowed."
)


def _shown(session: Session, form: Form, place: Place) -> str | None:
    """The newest bisect of this run, unless the user has picked an earlier one."""
    labels = {each.id: each.label for each in session.ask(ListBisects(place))}
    # A label changes while its bisect runs, and Streamlit knows a choice by its label.
    return fields.newest_or_picked("Bisect", form.key("shown", *labels.values()), labels)


def _asked(form: Form, place: Place, shown: str | None, state: BisectState | None) -> StartBisect:
    """The fields start out as those of the bisect on show."""
    was = StartBisect(place, "")
    if state:
        was = StartBisect(Place(place.thread, state.bad), state.condition, state.budget, state.allow)
    with st.container(horizontal=True):
        condition = fields.line(
            "Bad outcome",
            form.key("condition", shown),
            was.condition,
            path="condition",
            placeholder="True at the end of a bad run, like total < 0",
        )
        budget = st.number_input(
            "Budget, in runs", 1, 1000, was.budget, key=form.key("budget", shown), width=130, **KEPT
        )
        hint = "Names with commas between, or *"
        allow = fields.line("Tools that may act", form.key("allow", shown), was.allow, placeholder=hint)
    return StartBisect(was.place, condition, int(budget), allow)


def draw(session: Session, form: Form) -> None:
    place = Place(session.place.thread, form.snapshot_id)
    shown = _shown(session, form, place)
    state = session.ask(FollowBisect(place.thread, shown)) if shown else None
    if state is None:
        fields.say("bisect", _ABOUT)
    asked = _asked(form, place, shown, state)
    if state:
        fields.say("bisect-result", bisect.result(state))
    buttons = fields.actions()
    if shown and state and state.verdict == "running":
        if buttons.button("Stop", key="cancel"):
            session.ask(StopBisect(shown))
        return
    if not session.can_run:
        return
    start = None
    if buttons.button(
        "Bisect again" if state else "Bisect", type="secondary" if state else "primary", key="start"
    ):
        start = asked
    if (
        state
        and state.needs
        and buttons.button(label(f"Allow {', '.join(state.needs)} and bisect again"), key="save-and-run")
    ):
        start = replace(asked, allow=", ".join(filter(None, (asked.allow, *state.needs))))
    if shown and state and state.verdict in ("unfinished", "out of budget"):
        budget = asked.budget if asked.budget > state.runs else min(2 * state.runs, 1000)
        if buttons.button(f"Go on, up to {budget} runs", key="confirm"):
            session.ask(ContinueBisect(place.thread, shown, budget))
            st.rerun()
    if start:
        session.ask(start)
        st.rerun()
    forecast = ForecastBisect(asked.place, asked.budget, asked.allow)
    with buttons:
        coming = session.memo("bisect forecast", (session.revision, forecast), lambda: session.ask(forecast))
        fields.say("bisect-forecast", bisect.forecast(coming))
