"""The live preview under a form, and the buttons that save exactly what it shows."""

from collections.abc import Callable, Iterator
from typing import Any

import streamlit as st

from forkpoint import ForkpointError, Snapshot
from forkpoint_ui.page import components
from forkpoint_ui.page.forms import chat, fields
from forkpoint_ui.page.markup import Child, empty, note, tag
from forkpoint_ui.page.panes import bar, changes, details, highlights, upcoming
from forkpoint_ui.page.session import Form, Session


def _typed(form: Form) -> list[Any]:
    """Everything in the form. Routers may call a model, so they are asked only when this changes."""
    prefix = form.key()
    own = {str(key): value for key, value in st.session_state.items() if prefix in str(key)}
    return [
        (key, [*value.order] if isinstance(value, chat.Draft) else value)
        for key, value in sorted(own.items())
    ]


def _content(session: Session, preview: Snapshot, base: Snapshot, with_code: bool) -> Iterator[Child]:
    yield highlights.style(session, preview)
    yield tag("h3", "Preview")
    yield tag(
        "",
        "Next: ",
        tag("b", bar.next_text(preview)),
        tag("span.dim", (f" · {line}" for line in preview.explain())),
    )
    yield [
        note(f"{problem.text}. Model providers refuse such a chat.", "warn")
        for problem in preview.problems()[:10]
    ]
    yield changes.listing(session, preview.diff(base), preview.unpack) or empty("The state stays as it is.")
    yield upcoming.listing(session, preview)
    yield details.listing(session, "code", preview.as_python()) if with_code else None


def conclude(session: Session, form: Form, make: Callable[[Snapshot], Snapshot]) -> None:
    """`make` previews the form's action on the snapshot."""
    base = session.snapshot
    dock = st.container(key="dock", gap=None)
    place, row = dock.container(), fields.actions(dock)

    def attempt() -> tuple[Snapshot | ForkpointError, bool]:
        try:
            made = make(base)
            is_broken = bool(made.problems())
            return made.repair(preview=True) if is_broken and st.session_state.get(
                form.key("repair")
            ) else made, is_broken
        except ForkpointError as error:
            return error, False

    with place, st.spinner("Working out the preview"):
        preview, is_broken = session.memo(
            "preview", (form, session.debugger.generation, _typed(form)), attempt
        )
    # Never disabled: the click that ends the typing may also be the one that makes the form valid.
    runs = row.button("Save and run", type="primary", key="save-and-run")
    saves = row.button("Save", key="save")
    if row.button("Discard", key="discard", type="tertiary"):
        done(session, form)
    if is_broken:
        row.checkbox("Repair the chat", key=form.key("repair"), **fields.KEPT)
    with_code = row.toggle("Show the code", key="with-code", **fields.KEPT)
    with place:
        if isinstance(preview, ForkpointError):
            components.pane("preview", tag(".preview", tag("p"), note(str(preview), "error")))
            return
        components.pane(
            "preview", tag(".preview", _content(session, preview, base, with_code), data_scroll="preview")
        )
    if runs or saves:
        saved = preview.save()
        session.open_thread(saved.thread, saved.id)
        try:
            if runs and (saved.next or saved.enclosing):
                session.follow(saved.launch(None, session.options()))
        except ForkpointError as error:
            session.tell(f"Saved, but not run. {error}", "error")
        done(session, form)


def done(session: Session, form: Form) -> None:
    session.form = None
    fields.forget(form.key())
    st.rerun()
