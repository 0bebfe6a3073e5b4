"""Tables of many runs or calls: repeat, and the totals of tokens, time and cost."""

from dataclasses import replace
from functools import partial
from typing import get_args

import streamlit as st

from forkpoint.service.records import Place
from forkpoint.service.requests.measuring import (
    AddUpUsage,
    CallsAsCsv,
    CancelRepeats,
    FollowRepeats,
    ForecastRuns,
    ListBatches,
    RepeatsAsCsv,
    RepeatsState,
    StartRepeats,
    TotalsAsCsv,
    TotalsBy,
)
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label, tag
from forkpoint_ui.page.panes import repeats
from forkpoint_ui.page.panes import totals as totals_pane
from forkpoint_ui.page.session import Form, Session

_TOTALS_BY: tuple[TotalsBy, ...] = get_args(TotalsBy)


def _batch(session: Session, form: Form, place: Place) -> str | None:
    """The one on show: the newest from this snapshot, unless the user has picked an earlier one."""
    labels = {batch.id: batch.label for batch in session.ask(ListBatches(place))}
    # A new batch gives the widget a new key, and so is the one on show.
    return fields.newest_or_picked("Batch", form.key("batch", next(iter(labels), None)), labels)


def _results(session: Session, form: Form, batch: str) -> RepeatsState:
    thread, row = session.place.thread, st.container(horizontal=True, vertical_alignment="bottom")
    hint = "Tool calls and final reply, or an expression"
    expression = row.text_input("Group by", key=form.key("by"), placeholder=hint, **KEPT) or ""
    ignores_reply = row.checkbox(
        "Ignore the reply", key=form.key("calls only"), disabled=bool(expression.strip()), **KEPT
    )
    state = session.ask(FollowRepeats(thread, batch, expression, ignores_reply))
    said = f"{state.finished} of {state.count} runs finished · {label(state.spent)}"
    st.progress(state.finished / max(state.count, 1), said)
    fields.say("outcomes", repeats.table(state, session.folds, has_expression=bool(expression.strip())))
    return state


def repeat(session: Session, form: Form) -> None:
    place = Place(session.place.thread, form.snapshot_id)
    fields.say(
        "repeat",
        "Each run is a branch of its own, and calls the model for real. A recorded tool call answers from "
        "the recording. At a new one the run stops, unless its tool is allowed.",
    )
    row, hint = st.container(horizontal=True), "Names with commas between, or * for all"
    count = row.number_input("Runs", 1, 1000, 5, key=form.key("count"), width=140, **KEPT)
    allow = row.text_input("Tools that act in every run", key=form.key("allow"), placeholder=hint, **KEPT)
    forecast = st.container()
    batch = _batch(session, form, place)
    state = _results(session, form, batch) if batch else None
    if not state or state.is_done:
        with forecast:
            likely = session.ask(ForecastRuns(place, int(count)))
            fields.say("forecast", tag("span.dim", likely))
    buttons = fields.actions()
    if batch and state and not state.is_done:
        if buttons.button("Cancel", key="cancel"):
            session.ask(CancelRepeats(batch))
        return
    if buttons.button("Run", type="primary", key="start"):
        setup = replace(session.setup(stream=False), allow=(allow or "",))
        session.ask(StartRepeats(place, int(count), setup))
        st.rerun()
    if batch:
        table = partial(session.ask, RepeatsAsCsv(place.thread, batch))
        buttons.download_button("Download as CSV", table, "repeats.csv", on_click="ignore")


def totals(session: Session, form: Form) -> None:
    thread = session.place.thread
    by = st.radio("Totals by", _TOTALS_BY, horizontal=True, key="totals-by", **KEPT)
    with st.spinner("Adding up the calls"):
        usage = session.ask(AddUpUsage(thread, by))
    fields.say("totals", totals_pane.table(usage, by))
    if usage.whole:
        row, name = fields.actions(), f"totals-by-{by}.csv"
        sums, calls = partial(session.ask, TotalsAsCsv(thread, by)), partial(session.ask, CallsAsCsv(thread))
        row.download_button("Download totals as CSV", sums, name, on_click="ignore")
        row.download_button("Download every call as CSV", calls, "calls.csv", on_click="ignore")
