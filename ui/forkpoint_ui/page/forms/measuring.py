"""Tables of many runs or calls: repeat, and the totals of tokens and time."""

from dataclasses import replace

import streamlit as st

from forkpoint import Repeats, to_csv
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import button, empty, more, tag
from forkpoint_ui.page.session import Form, Session


def _outcomes(session: Session, repeats: Repeats, expression: str) -> None:
    st.progress(repeats.finished / repeats.count, f"{repeats.finished} of {repeats.count} runs finished")
    groups, size = repeats.outcomes(expression).to_dict("records"), session.window("outcomes", 30)
    columns = ["runs", "path", "status", *["value"] * bool(expression.strip())]
    rows = [
        tag(
            "tr",
            (tag("td", str(group[name])[:300]) for name in columns),
            tag("td", button("Open", "jump", str(group["snapshot"]), look="link")),
        )
        for group in groups[:size]
    ]
    heading = tag("tr.dim", (tag("th", name) for name in columns))
    fields.say("outcomes", tag("table.outcomes", heading, rows), more("outcomes", len(groups) - size))
    if repeats.is_done and groups:
        with st.expander("Each run"):
            runs = repeats.wait().table()
            ends = [button(f"run {n}", "jump", key, look="quiet") for n, key in enumerate(runs.index, 1)]
            fields.say("runs", tag(".line.wrap", ends))
            st.download_button("Download as CSV", lambda: to_csv(runs), "repeats.csv", on_click="ignore")


def repeat(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    start = snapshot.outermost.id
    repeats = session.repeats if session.repeats and session.repeats.start_id == start else None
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
    if repeats and not repeats.is_done:
        buttons.button("Cancel", key="cancel", on_click=repeats.cancel)
    elif buttons.button("Run", type="primary", key="start"):
        session.repeats = snapshot.launch_repeats(
            int(count), replace(session.options(stream=False), allow=allow or "")
        )
        st.rerun()
    if repeats:
        with place:
            _outcomes(session, repeats, expression)


def totals(session: Session, form: Form) -> None:
    thread = session.snapshot.thread
    with st.spinner("Adding up the calls"):
        calls = thread.calls()
    if calls.empty:
        fields.say("totals", empty("This thread has no recorded calls, and its messages carry no usage."))
        return
    by = st.radio("Totals by", ("node", "branch"), horizontal=True, key="totals-by", **KEPT)
    table = thread.totals(by)
    st.dataframe(table, column_config={"seconds": st.column_config.NumberColumn(format="%.3f")})
    chart = (
        table.head(40)
        .reset_index()[[by, "input_tokens", "output_tokens"]]
        .astype({"input_tokens": float, "output_tokens": float})
    )
    st.bar_chart(chart, x=by, horizontal=True, height=min(110 + 28 * len(chart), 600))
    row = fields.actions()
    row.download_button("Download totals as CSV", to_csv(table), f"totals-by-{by}.csv", on_click="ignore")
    row.download_button("Download every call as CSV", lambda: to_csv(calls), "calls.csv", on_click="ignore")
