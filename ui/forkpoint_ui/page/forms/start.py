"""The input for a new thread, or for a new branch of one."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from forkpoint import NOTHING, ForkpointError, MissingSettingsError, compose_message
from forkpoint_ui.page.forms import fields, options, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.session import Form, Session


def _input(session: Session, key: str) -> Callable[[], Any]:
    known = session.debugger.input_fields()
    chats = [field.name for field in known if field.kind == "messages"][:1]
    if known[0].name == "__start__":
        value = fields.value_box("Input", f"{key}|whole", NOTHING, known[0])
    elif st.toggle("Give it as JSON", key=f"{key}|as json", **KEPT):
        value = fields.json_box("input", key, {})
    else:
        said = {
            name: fields.text_box("Message", f"{key}|chat", placeholder="What the user says")
            for name in chats
        }
        others = [field for field in known if field.name not in chats]
        with st.expander("Other input") if chats and others else st.container():
            value = fields.named_boxes(f"{key}|value", {}, others)
        value |= {name: [compose_message("human", text)] for name, text in said.items() if text.strip()}
        value = value or (NOTHING if chats else value)

    def build() -> Any:
        if value is NOTHING or value is None:
            raise ForkpointError("Type a message first." if chats else "Give an input first.")
        return fields.checked(value)

    return build


def new_thread(session: Session, form: Form) -> None:
    key = form.key(session.graph)
    build = _input(session, key)
    options.pause_before(session)
    with st.expander("Thread id and context", expanded=bool(session.debugger.required_context())):
        thread_id = (
            st.text_input("Thread id", key=f"{key}|id", placeholder="The next free number", **KEPT) or ""
        )
        context, configurable = options.settings(session, f"settings|{session.graph}", None, {})
    if fields.actions().button("Start", type="primary", key="start"):
        offline = {"offline": True} if session.lesson and session.project.are_demos else {}
        settings = {
            "context": fields.checked(context) or None,
            "configurable": fields.checked(configurable) | offline,
        }
        try:
            run = session.debugger.launch(build(), thread_id.strip() or None, session.options(), **settings)
        except MissingSettingsError as error:
            raise ForkpointError(
                f'The graph needs {error.lacking}. Look under "Thread id and context".'
            ) from error
        session.follow(run)
        preview.done(session, form)


def new_input(session: Session, form: Form) -> None:
    build = _input(session, form.key())
    fields.say(
        "input", "The graph starts again from this snapshot's state. Work that is pending here is dropped."
    )
    if fields.actions().button("Send", type="primary", key="start"):
        session.follow(session.snapshot.launch(build(), session.options()))
        preview.done(session, form)
