"""Tables of many runs or calls: repeat, and the totals of tokens and time."""

from dataclasses import replace
from functools import partial
from typing import Literal

import streamlit as st

from forkpoint.errors import GoneError
from forkpoint.service.requests.measuring import (
    AddUpUsage,
    AreRepeatsDone,
    CallsAsCsv,
    CancelRepeats,
    FollowRepeats,
    RepeatsAsCsv,
    StartRepeats,
)
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import button, empty, more, tag
from forkpoint_ui.page.session import Form, Session
from forkpoint_ui.page.tab_state import Repeating

_TOTALS_BY: tuple[Literal["node", "branch"], ...] = ("node", "branch")


def _outcomes(session: Session, handle: str, expression: str) -> None:
    try:
        state = session.ask(FollowRepeats(handle, expression))
    except GoneError:
        fields.say("outcomes", empty("The engine has restarted. The runs that it made are in the timeline."))
        return
    st.progress(state.finished / state.count, f"{state.finished} of {state.count} runs finished")
    size = session.folds.window("outcomes", 30)
    columns = ["runs", "path", "status", "value"] if expression.strip() else ["runs", "path", "status"]
    rows = [
        tag(
            "tr",
            (tag("td", str(getattr(outcome, name))[:300]) for name in columns),
            tag("td", button("Open", "jump", outcome.snapshot, look="link")),
        )
        for outcome in state.outcomes[:size]
    ]
    heading = tag("tr.dim", (tag("th", name) for name in columns))
    fields.say("outcomes", tag("table.outcomes", heading, rows), more("outcomes", len(state.outcomes) - size))
    if state.ends:
        with st.expander("Each run"):
            ends = [button(f"run {n}", "jump", end, look="quiet") for n, end in enumerate(state.ends, 1)]
            fields.say("runs", tag(".line.wrap", ends))
            table = partial(session.ask, RepeatsAsCsv(handle))
            st.download_button("Download as CSV", table, "repeats.csv", on_click="ignore")


def repeat(session: Session, form: Form) -> None:
    last = session.running.repeats
    handle = last.handle if last and last.start == form.snapshot_id else None
    fields.say(
        "repeat",
        "Each run is a branch of its own, and calls the model for real. A recorded tool call answers from "
        "the recording. At a new one the run stops, unless its tool is allowed.",
    )
    hint = "Names with commas between, or * for all"
    allow = st.text_input("Tools that act in every run", key=form.key("allow"), placeholder=hint, **KEPT)
    row = st.container(horizontal=True)
    count = row.number_input("Runs", 1, 1000, 5, key=form.key("count"), width=140, **KEPT)
    hint = "messages[-1].content, or a condition"
    expression = row.text_input("Also group by", key=form.key("by"), placeholder=hint, **KEPT) or ""
    place, buttons = st.container(), fields.actions()
    if handle and not session.ask(AreRepeatsDone(handle)):
        if buttons.button("Cancel", key="cancel"):
            session.ask(CancelRepeats(handle))
    elif buttons.button("Run", type="primary", key="start"):
        setup = replace(session.setup(stream=False), allow=(allow or "",))
        handle = session.ask(StartRepeats(session.place, int(count), setup))
        session.running.repeats = Repeating(handle, form.snapshot_id)
        st.rerun()
    if handle:
        with place:
            _outcomes(session, handle, expression)


def totals(session: Session, form: Form) -> None:
    import pandas

    thread = session.place.thread
    by = st.radio("Totals by", _TOTALS_BY, horizontal=True, key="totals-by", **KEPT)
    with st.spinner("Adding up the calls"):
        usage = session.ask(AddUpUsage(thread, by))
    if not usage.rows:
        fields.say("totals", empty("This thread has no recorded calls, and its messages carry no usage."))
        return
    table = pandas.DataFrame([vars(row) for row in usage.rows]).rename(columns={"name": by})
    st.dataframe(table.set_index(by), column_config={"seconds": st.column_config.NumberColumn(format="%.3f")})
    chart = table.head(40)[[by, "input_tokens", "output_tokens"]]
    st.bar_chart(chart, x=by, horizontal=True, height=min(110 + 28 * len(chart), 600))
    row, calls = fields.actions(), partial(session.ask, CallsAsCsv(thread))
    row.download_button("Download totals as CSV", usage.csv, f"totals-by-{by}.csv", on_click="ignore")
    row.download_button("Download every call as CSV", calls, "calls.csv", on_click="ignore")
