"""Edit: set a snapshot's values exactly."""

from dataclasses import replace
from functools import partial

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.editing import (
    ChatBox,
    EditState,
    EditValue,
    MessageBox,
    OfferEdit,
    OfferMessages,
    OfferState,
    OfferValue,
)
from forkpoint_ui.page.forms import as_json, chat, fields, preview, sheet
from forkpoint_ui.page.forms.as_json import Switch
from forkpoint_ui.page.session import Form, Session

_LABELS = {"__start__": "The input that waits here"}


def _messages(
    session: Session, key: str, whole: Typed | None, positions: tuple[int, ...]
) -> list[MessageBox | None]:
    return session.ask(OfferMessages(session.place, key, positions, whole))


def _by_key(session: Session, switch: Switch, wanted: str) -> EditState:
    values, chats = [], []
    for box in session.ask(OfferEdit(session.place, switch.whole)):
        key = f"{switch.side}|{box.name}"
        if isinstance(box, ChatBox):
            offer = partial(_messages, session, box.name, switch.whole)
            chats.append(chat.editor(session, key, box, offer, wanted))
            continue
        values.append(fields.typed(box, key, _LABELS.get(box.name, "")))
        if wanted and sheet.current().slots[key].reach(wanted) >= 0:
            sheet.focus(key)
    parts = switch.with_secrets([*filter(None, values)])
    edit = EditState(TypedParts(parts, switch.whole), tuple(filter(None, chats)))
    switch.flip(lambda: _as_json(session, edit), parts)
    return edit


def _as_json(session: Session, edit: EditState) -> Typed | None:
    shown = replace(edit, values=replace(edit.values, parts=as_json.without_secrets(edit.values.parts)))
    if not (shown.values.parts or shown.chats):
        return shown.values.whole
    box = session.ask(OfferState(session.place, shown))
    if box.kind == "huge":
        raise ForkpointError("The state is too large to edit as JSON. What you typed is kept.")
    return Typed(box.name, "json", box.text)


def _in_json(session: Session, switch: Switch, wanted: str) -> EditState:
    typed = switch.draw_whole(session.ask(OfferState(session.place)))

    def checked() -> Typed | None:
        session.ask(OfferEdit(session.place, typed))
        return typed

    if wanted:
        sheet.focus(switch.side)
    switch.flip(checked)
    return EditState(TypedParts(switch.secrets, typed))


def whole(session: Session, form: Form) -> None:
    """The form's argument is the path to start at. A snapshot has one draft, wherever it was opened."""
    wanted = form.argument if sheet.current().is_new else ""
    form = session.drafting(replace(form, argument=""))
    switch = as_json.switch("Edit as JSON", form.key())
    preview.conclude(session, form, (_in_json if switch.is_json else _by_key)(session, switch, wanted))


def one_value(session: Session, form: Form) -> None:
    box = session.ask(OfferValue(session.place, form.argument))
    typed = fields.typed(box, form.key())
    if sheet.current().is_new:
        sheet.focus(form.key())
    preview.conclude(session, form, EditValue(form.argument, typed))
