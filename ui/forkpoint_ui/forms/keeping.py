"""Keeping a workspace tidy: notes, branch names and deleting."""

import streamlit as st

from forkpoint_ui.forms import fields, preview
from forkpoint_ui.session import Form, Session


def note(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    text = fields.text_box("Note on this snapshot", form.key("note"), snapshot.note)
    known = snapshot.thread.names().get(snapshot.id, "")
    name = st.text_input("Name of the branch", known, key=form.key("name"), **fields.KEPT)
    if fields.actions().button("Save", type="primary", key="save"):
        snapshot.set_note(text)
        snapshot.name_branch(name or "")
        preview.done(session, form)


def delete(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    thread, is_branch = snapshot.thread, form.argument == "branch"
    count = snapshot.branch_size() if is_branch else sum(step.ours for step in thread.timeline())
    what = (
        "this branch, back to where it forked" if is_branch else "all that the workspace holds of this thread"
    )
    source = " The source is not touched." * bool(session.debugger.source_label)
    fields.say(
        "delete",
        f"This deletes {what}: {count:,} steps, with their notes and calls. It cannot be undone.{source}",
    )
    row = fields.actions()
    if row.button(f"Delete the {form.argument}", type="primary", key="confirm"):
        if is_branch:
            session.open_thread(thread, snapshot.delete_branch() or "")
        else:
            thread.delete()
            session.open_thread(None)
        session.view, session.baseline = (), ""
        preview.done(session, form)
    if row.button("Keep it", key="discard"):
        preview.done(session, form)
