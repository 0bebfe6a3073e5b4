"""Keeping a workspace tidy: notes, branch names and deleting."""

from collections.abc import Iterator

import streamlit as st

from forkpoint.service.requests.keeping import (
    BranchDeletion,
    CountOwnSteps,
    DeleteBranch,
    DeleteThread,
    LabelsAt,
    PlanBranchDeletion,
    SetLabels,
)
from forkpoint.service.requests.settings import ForgetSecrets
from forkpoint_ui.page.forms import fields, preview
from forkpoint_ui.page.markup import Child, prose, tag
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.session import Form, Session
from forkpoint_ui.wording import counted


def note(session: Session, form: Form) -> None:
    labels = session.ask(LabelsAt(session.place))
    text, known = fields.typed(labels.note, form.key("note")), labels.branch_name
    # The name may have been changed from another of the branch's steps since this form was last open.
    name = st.text_input("Name of the branch", known, key=form.key("name", known), **fields.KEPT)
    if fields.actions().button("Save", type="primary", key="save"):
        session.ask(SetLabels(session.place, text, None if name == known else name or ""))
        preview.done(session, form)


def _what_goes(deletion: BranchDeletion) -> Iterator[Child]:
    branch: Child = ["the branch ", tag("b", deletion.name)] if deletion.name else "this branch"
    yield tag(
        "p",
        "This deletes ",
        branch,
        f": {counted(deletion.count, 'step')}, with any notes and calls. You can undo it.",
    )
    if deletion.is_step_shared:
        yield tag("p", "The selected step stays, since another branch shares it.")
    hidden = deletion.count - len(deletion.steps)
    for position, (step, text) in enumerate(deletion.steps):
        if hidden and position == len(deletion.steps) // 2:
            yield tag(".line.dim", f"and {counted(hidden, 'step')} between these")
        mark = tag("span.badge", "note", title=text) if text else None
        yield tag(".line.goes", tag("b.cut", title_of(step)), tag("span.grow", step.summary), mark)


def delete(session: Session, form: Form) -> None:
    place, is_branch = session.place, form.argument == "branch"
    if is_branch:
        what = [*_what_goes(session.ask(PlanBranchDeletion(place)))]
    else:
        count = counted(session.ask(CountOwnSteps(place.thread)), "step")
        text = f"This deletes all that the workspace holds of this thread: {count}, with any notes and calls."
        what = [tag("p", prose(f"{text} It cannot be undone."))]
    source = tag("p.dim", "The source is not touched.") if session.graph_facts.source_label else None
    fields.say("delete", what, source)
    row = fields.actions()
    if row.button(f"Delete the {form.argument}", type="primary", key="confirm"):
        if is_branch:
            deleted = session.ask(DeleteBranch(place))
            session.open_thread(place.thread, deleted.fork_point)
            session.tell(f"Deleted the branch: {counted(deleted.count, 'step')}.", "undoable")
        else:
            session.ask(DeleteThread(place.thread))
            session.ask(ForgetSecrets(place.thread))
            session.open_thread(None)
        session.inspecting.view, session.inspecting.baseline = (), ""
        preview.done(session, form)
    if row.button("Keep it", key="discard"):
        preview.done(session, form)
