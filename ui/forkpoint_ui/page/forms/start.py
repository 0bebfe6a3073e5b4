"""The input for a new thread, or for a new branch of one."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.service.requests.boxes import Box, Boxes, Typed
from forkpoint.service.requests.settings import (
    OfferInput,
    OfferSettings,
    SendInput,
    StartThread,
    TypedInput,
)
from forkpoint_ui.page.forms import as_json, breakpoints, fields, options, preview, sheet
from forkpoint_ui.page.session import Form, Session


def _input(session: Session, key: str) -> TypedInput:
    offer = session.ask(OfferInput())
    if offer.is_whole:
        return TypedInput(fields.as_whole(offer.values.whole, f"{key}|whole"))

    def draw_parts(boxes: Sequence[Box], side: str) -> tuple[Typed, ...]:
        first, others = (boxes[:1], boxes[1:]) if offer.chat else ((), boxes)
        message = fields.typed_in_each(first, side)
        is_filled = any(box.text for box in others)
        with st.expander("Other input", is_filled) if first and others else st.container():
            return message + fields.typed_in_each(others, side)

    message = (Box(offer.chat, "message"),) if offer.chat else ()
    boxes = Boxes(offer.values.whole, message + offer.values.parts)
    switch = as_json.switch("Give it as JSON", key)
    given = as_json.sides(session, switch, boxes, draw_parts)
    if switch.is_json and not given.whole:
        given = replace(given, whole=Typed(boxes.whole.name, "json", boxes.whole.text))
    return TypedInput(given)


def _lacking_field(given: TypedInput) -> str | None:
    """With nothing typed, a refusal is about the message, if the form asks for one."""
    slots = sheet.current().slots.values()
    is_blank = not given.values.whole and not any(each.text.strip() for each in given.values.parts)
    return next((slot.key for slot in slots if is_blank and slot.kind == "message"), None)


def new_thread(session: Session, form: Form) -> None:
    key = form.key(session.graph)
    given, offer = _input(session, key), session.ask(OfferSettings())
    breakpoints.pause_before(session)
    with st.expander("Thread id and context", expanded=offer.needs_context):
        thread_id = fields.line("Thread id", f"{key}|id", placeholder="The next free number")
        # An error names the thread by its id.
        sheet.current().slots[f"{key}|id"].paths = (thread_id.strip(),) if thread_id.strip() else ()
        settings = options.settings(offer, f"settings|{session.graph}")
    if fields.actions().button("Start", type="primary", key="start"):
        is_offline = bool(session.lesson) and session.project.are_demos
        request = StartThread(given, session.setup(), thread_id.strip() or None, settings, is_offline)
        try:
            with sheet.beside(_lacking_field(given)):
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
        with sheet.beside(_lacking_field(given)):
            session.follow(session.ask(SendInput(session.place, given, session.setup())))
        preview.done(session, form)
