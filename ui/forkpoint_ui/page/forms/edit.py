"""Edit: set a snapshot's values exactly."""

import re
from collections.abc import Callable
from typing import Any

import streamlit as st

from forkpoint import NOTHING, ForkpointError, Snapshot, read_message, write_path
from forkpoint_ui.page.forms import chat, fields, preview
from forkpoint_ui.page.session import Form, Session

_INPUT = "__start__"


def _typed_fields(form: Form, snapshot: Snapshot) -> Callable[[], dict[str, Any]]:
    stored = snapshot.peek()
    focus = re.fullmatch(r"(.*)\[(\d+)\]", form.argument)
    chats, others = {}, dict[str, Any]()
    if (waiting := snapshot.input) is not None:
        typed = fields.json_box("The input that waits here", form.key(_INPUT), waiting)
        others |= {_INPUT: typed} if typed is not waiting and typed is not NOTHING else {}
    for field in snapshot.fields():
        name, value = field.name, stored.get(field.name, NOTHING)
        holds_chat = type(value) is list and value and read_message(snapshot.unpack(value[-1]))
        if holds_chat or (field.kind == "messages" and not value):
            chats[name] = chat.editor(
                form.key(name), name, snapshot, int(focus[2]) if focus and focus[1] == name else None
            )
        elif field.channel != "UntrackedValue":
            now = NOTHING if value is NOTHING else snapshot.at(write_path([name]))
            typed = fields.value_box(name, form.key(name), now, field)
            others |= {name: typed} if typed is not now and typed is not NOTHING else {}
    return lambda: (
        fields.checked(others)
        | {name: built for name, build in chats.items() if (built := build()) or name in stored}
    )


def whole(session: Session, form: Form) -> None:
    snapshot = session.snapshot
    if not snapshot.fields():
        raise ForkpointError(f"{snapshot.graph_doubt} So this snapshot can only be read or replayed.")
    if st.toggle("Edit as JSON", key=form.key("as json"), **fields.KEPT):
        state = {key: snapshot.at(write_path([key])) for key in snapshot.peek()}
        state |= {} if snapshot.input is None else {_INPUT: snapshot.input}
        typed = fields.json_box("state", form.key("state"), state)
        gone = [key for key in state if isinstance(typed, dict) and key not in typed]
        typed = (
            fields.Mistake(f"An edit cannot remove the key `{gone[0]}`. Give it an empty value.")
            if gone
            else typed
        )
        preview.conclude(session, form, lambda base: base.edit(fields.checked(typed), preview=True))
    else:
        build = _typed_fields(form, snapshot)
        preview.conclude(session, form, lambda base: base.edit(build(), preview=True))


def one_value(session: Session, form: Form) -> None:
    path, snapshot = form.argument, session.snapshot
    field = next((field for field in snapshot.fields() if field.name == path), None)
    typed = fields.value_box(path, form.key(), snapshot.at(path), field)
    value = None if typed is NOTHING else typed
    preview.conclude(
        session, form, lambda base: base.edit(base.changed_at({path: fields.checked(value)}), preview=True)
    )
