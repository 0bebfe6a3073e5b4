"""The live preview under a form, and the buttons that save exactly what it shows."""

from dataclasses import replace

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.editing import Alteration, Preview, Previewed, SavePreview
from forkpoint.service.requests.runs import Launch
from forkpoint_ui.page import components
from forkpoint_ui.page.forms import fields, sheet
from forkpoint_ui.page.markup import note, tag
from forkpoint_ui.page.panes import outlook
from forkpoint_ui.page.session import Form, Session


def _previewed(session: Session, form: Form, alteration: Alteration) -> tuple[Previewed, bool]:
    """Also whether the same alteration now leads elsewhere than it was shown to, as after a reload."""
    request = Preview(session.place, alteration, repair=bool(st.session_state.get(form.key("repair"))))
    asked, shown = st.session_state.get(form.key("previewed"), (None, Previewed("")))
    preview = session.ask(replace(request, earlier=shown.handle))
    st.session_state[form.key("previewed")] = request, preview
    return preview, asked == request and preview.next != shown.next


def _save(session: Session, form: Form, preview: Previewed, *, runs: bool) -> None:
    saved = session.ask(SavePreview(preview.handle))
    session.open_thread(saved.place.thread, saved.place.snapshot)
    try:
        if runs and saved.has_work:
            session.follow(session.ask(Launch(saved.place, session.setup())))
    except ForkpointError as error:
        session.tell(f"Saved, but not run. {error}", "error")
    done(session, form)


def conclude(session: Session, form: Form, alteration: Alteration) -> None:
    place, row = sheet.current().dock.container(key="outlook"), fields.actions()
    with place, st.spinner("Working out the preview"):
        preview, has_changed = _previewed(session, form, alteration)
    # Never disabled: the click that ends the typing may also be the one that makes the form valid.
    runs = row.button("Save and run", type="primary", key="save-and-run")
    saves = row.button("Save", key="save") or runs
    if row.button("Discard", key="discard", type="tertiary"):
        done(session, form)
    if preview.is_broken:
        row.checkbox("Repair the chat", key=form.key("repair"), **fields.KEPT)
    with_code = row.toggle("Show the code", key="with-code", **fields.KEPT)
    with place:
        if preview.place is None:
            sheet.current().fault = preview.refusal
            components.pane("preview", tag(".preview", tag("p"), note(preview.refusal, "error")))
            return
        warning = None
        if saves and has_changed:
            warning = note("Not saved: what runs next has changed. Look, then save again.", "warn")
        content = outlook.draw(session, preview.place, session.place, with_code)
        components.pane("preview", tag(".preview", warning, content, data_scroll="preview"))
    if saves and not has_changed:
        _save(session, form, preview, runs=runs)


def done(session: Session, form: Form) -> None:
    session.form = None
    session.finished[form] += 1
    fields.forget(form.key())
    st.rerun()
