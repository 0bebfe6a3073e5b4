"""The input for a new thread, or for a new branch of one."""

import streamlit as st

from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.settings import (
    OfferInput,
    OfferSettings,
    SendInput,
    StartThread,
    TypedInput,
)
from forkpoint_ui.page.forms import fields, options, preview
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.session import Form, Session


def _input(session: Session, key: str) -> TypedInput:
    offer = session.ask(OfferInput())
    whole, parts = offer.values.whole, offer.values.parts
    if offer.is_whole:
        return TypedInput(fields.as_whole(whole, f"{key}|whole"))
    if st.toggle("Give it as JSON", key=f"{key}|as json", **KEPT):
        return TypedInput(TypedParts(whole=fields.typed(whole, key) or Typed(whole.name, "json", whole.text)))
    message = ""
    if offer.takes_message:
        message = fields.text_area("Message", f"{key}|chat", placeholder="What the user says")
    with st.expander("Other input") if offer.takes_message and parts else st.container():
        return TypedInput(fields.by_part(parts, f"{key}|value"), message)


def new_thread(session: Session, form: Form) -> None:
    key = form.key(session.graph)
    given, offer = _input(session, key), session.ask(OfferSettings())
    options.pause_before(session)
    with st.expander("Thread id and context", expanded=offer.needs_context):
        thread_id = (
            st.text_input("Thread id", key=f"{key}|id", placeholder="The next free number", **KEPT) or ""
        )
        settings = options.settings(offer, f"settings|{session.graph}")
    if fields.actions().button("Start", type="primary", key="start"):
        is_offline = bool(session.lesson) and session.project.are_demos
        request = StartThread(given, session.setup(), thread_id.strip() or None, settings, is_offline)
        try:
            run = session.ask(request)
        except MissingSettingsError as error:
            raise ForkpointError(
                f'The graph needs {error.lacking}. Look under "Thread id and context".'
            ) from error
        options.keep_secrets(session, run.thread, settings)
        session.follow(run)
        preview.done(session, form)


def new_input(session: Session, form: Form) -> None:
    given = _input(session, form.key())
    fields.say(
        "input", "The graph starts again from this snapshot's state. Work that is pending here is dropped."
    )
    if fields.actions().button("Send", type="primary", key="start"):
        session.follow(session.ask(SendInput(session.place, given, session.setup())))
        preview.done(session, form)
