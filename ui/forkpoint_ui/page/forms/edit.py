"""Edit: set a snapshot's values exactly."""

import re

import streamlit as st

from forkpoint.service.requests.boxes import TypedParts
from forkpoint.service.requests.editing import (
    ChatBox,
    EditState,
    EditValue,
    OfferEdit,
    OfferState,
    OfferValue,
)
from forkpoint_ui.page.forms import chat, fields, preview
from forkpoint_ui.page.session import Form, Session

_LABELS = {"__start__": "The input that waits here"}


def _by_key(session: Session, form: Form) -> EditState:
    focus = re.fullmatch(r"(.*)\[(\d+)\]", form.argument)
    values, chats = [], []
    for box in session.ask(OfferEdit(session.place)):
        key = form.key(box.name)
        if isinstance(box, ChatBox):
            position = int(focus[2]) if focus and focus[1] == box.name else None
            chats.append(chat.editor(session, key, box, position))
        else:
            values.append(fields.typed(box, key, _LABELS.get(box.name, "")))
    return EditState(TypedParts(tuple(filter(None, values))), tuple(filter(None, chats)))


def whole(session: Session, form: Form) -> None:
    if st.toggle("Edit as JSON", key=form.key("as json"), **fields.KEPT):
        edit = EditState(fields.as_whole(session.ask(OfferState(session.place)), form.key("state")))
    else:
        edit = _by_key(session, form)
    preview.conclude(session, form, edit)


def one_value(session: Session, form: Form) -> None:
    box = session.ask(OfferValue(session.place, form.argument))
    preview.conclude(session, form, EditValue(form.argument, fields.typed(box, form.key())))
