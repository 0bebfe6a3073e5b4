"""Keeping a workspace tidy: notes, branch names and deleting."""

from collections.abc import Iterator

import streamlit as st

from forkpoint import Snapshot
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.markup import Child, prose, tag
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Form, Session

_LISTED_AT_EACH_END = 8


def note(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    text = fields.text_box("Note on this snapshot", form.key("note"), snapshot.note)
    known = snapshot.branch_name
    # The name may have been changed from another of the branch's steps since this form was last open.
    name = st.text_input("Name of the branch", known, key=form.key("name", known), **fields.KEPT)
    if fields.actions().button("Save", type="primary", key="save"):
        if text != snapshot.note:
            snapshot.set_note(text)
        snapshot.name_branch(name or "")
        preview.done(session, form)


def _count(steps: int) -> str:
    return "1 step" if steps == 1 else f"{steps:,} steps"


def _what_goes(snapshot: Snapshot) -> Iterator[Child]:
    deletion, notes = snapshot.deletion(), snapshot.thread.notes()
    steps = deletion.steps
    branch: Child = ["the branch ", tag("b", deletion.name)] if deletion.name else "this branch"
    yield tag(
        "p", "This deletes ", branch, f": {_count(len(steps))}, with any notes and calls. You can undo it."
    )
    if snapshot.outermost.id not in {step.id for step in steps} and not snapshot.enclosing:
        yield tag("p", "The selected step stays, since another branch shares it.")
    hidden = len(steps) - 2 * _LISTED_AT_EACH_END
    for position, step in enumerate(steps):
        if position < _LISTED_AT_EACH_END or position >= len(steps) - _LISTED_AT_EACH_END:
            mark = tag("span.badge", "note", title=notes[step.id]) if step.id in notes else None
            yield tag(".line.goes", tag("b.cut", title_of(step)), tag("span.grow", step.summary), mark)
        elif position == _LISTED_AT_EACH_END:
            yield tag(".line.dim", f"and {_count(hidden)} between these")


def delete(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    thread, is_branch = snapshot.thread, form.argument == "branch"
    if is_branch:
        what = [*_what_goes(snapshot)]
    else:
        count = _count(sum(step.ours for step in thread.timeline()))
        text = f"This deletes all that the workspace holds of this thread: {count}, with any notes and calls."
        what = [tag("p", prose(f"{text} It cannot be undone."))]
    source = tag("p.dim", "The source is not touched.") if session.debugger.source_label else None
    fields.say("delete", what, source)
    row = fields.actions()
    if row.button(f"Delete the {form.argument}", type="primary", key="confirm"):
        if is_branch:
            count = _count(snapshot.branch_size())
            session.open_thread(thread, snapshot.delete_branch() or "")
            session.tell(f"Deleted the branch: {count}.", "undoable")
        else:
            thread.delete()
            session.open_thread(None)
        session.view, session.baseline = (), ""
        preview.done(session, form)
    if row.button("Keep it", key="discard"):
        preview.done(session, form)
