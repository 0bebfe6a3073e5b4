"""The form for a list of messages: change, add, delete and reorder, with ids handled by the engine."""

from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from forkpoint.service.requests.boxes import Box, Boxes
from forkpoint.service.requests.editing import (
    CallBox,
    ChatBox,
    KeptMessages,
    MessageBox,
    NewMessage,
    OfferMessages,
    RevisedMessage,
    TypedCall,
    TypedChat,
)
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label
from forkpoint_ui.page.session import Session

NEW_CALL = CallBox("", Boxes(Box("arguments", "json", "{}")))

_SHOWN = 6
_ROLES = ("human", "ai", "tool", "system")


@dataclass
class Draft:
    order: list[int]
    """Positions in the stored list; added messages have the numbers after those."""
    start: int
    added: dict[int, str] = field(default_factory=dict)
    """The role of each."""
    extra_calls: dict[int, int] = field(default_factory=dict)
    changed: dict[int, RevisedMessage | NewMessage] = field(default_factory=dict)
    """Kept for messages that have left the window."""

    def entries(self) -> tuple[KeptMessages | RevisedMessage | NewMessage, ...]:
        found: list[KeptMessages | RevisedMessage | NewMessage] = []
        for number in self.order:
            if number in self.changed:
                found.append(self.changed[number])
            elif found and isinstance(last := found[-1], KeptMessages) and last.stop == number:
                found[-1] = KeptMessages(last.start, number + 1)
            else:
                found.append(KeptMessages(number, number + 1))
        return tuple(found)


def _call(key: str, call: CallBox, position: int | None) -> TypedCall | None:
    row, boxes = st.container(horizontal=True, vertical_alignment="bottom"), call.arguments
    name = row.text_input("Tool", call.name, key=f"{key}|name", live=True, **KEPT) or ""
    as_json = row.toggle("JSON", not boxes.parts, key=f"{key}|whole", **KEPT)
    if row.checkbox("Delete call", key=f"{key}|gone", **KEPT):
        return None
    arguments = fields.as_whole(boxes.whole, key) if as_json else fields.by_part(boxes.parts, f"{key}|arg")
    return TypedCall(position, None if name == call.name else name, arguments)


def _body(key: str, message: MessageBox, draft: Draft, number: int) -> None:
    text = message.text.text
    if message.text.kind == "huge":
        fields.say(key, "This text is too long to type into.")
    else:
        hidden = {"label_visibility": "collapsed", "placeholder": "No text"}
        text = fields.text_area(f"Text of the {message.role} message", f"{key}|text", text, **hidden)
    stored = len(message.calls)
    offered = enumerate([*message.calls, *[NEW_CALL] * draft.extra_calls.get(number, 0)])
    calls = tuple(
        call for n, each in offered if (call := _call(f"{key}|call{n}", each, n if n < stored else None))
    )
    revised = RevisedMessage(
        number,
        text=None if text == message.text.text else text,
        calls=None if calls == tuple(map(TypedCall, range(stored))) else calls,
    )
    if number in draft.added:
        draft.changed[number] = NewMessage(message.role, text, calls)
    elif revised == RevisedMessage(number):
        draft.changed.pop(number, None)
    else:
        draft.changed[number] = revised


def _button_key(key: str, name: str) -> str:
    """Unlike the form's own keys, since a button's passing value is nothing that was typed."""
    return f"{key} {name}".replace("|", "/")


def _move(draft: Draft, place: int, by: int) -> None:
    draft.order.insert(place + by, draft.order.pop(place))
    draft.start = min(draft.start, place + by)


def editor(session: Session, key: str, chat: ChatBox, focus: int | None) -> TypedChat | None:
    """Draws the form, and gives the new list if it differs."""
    name = chat.name
    first = max(chat.length - _SHOWN if focus is None else min(focus, chat.length - _SHOWN), 0)
    draft: Draft = st.session_state.setdefault(f"{key}|draft", Draft([*range(chat.length)], first))
    end = draft.start + _SHOWN + len(draft.added)

    def show_from(start: int) -> None:
        draft.start = max(min(start, len(draft.order) - _SHOWN), 0)

    def add(role: str) -> None:
        number = chat.length + len(draft.added)
        draft.added[number], draft.changed[number] = role, NewMessage(role)
        draft.order.insert(min(end, len(draft.order)), number)

    def add_call(number: int) -> None:
        draft.extra_calls[number] = draft.extra_calls.get(number, 0) + 1

    if draft.start:
        st.button(
            f"Earlier messages ({draft.start:,})",
            key=_button_key(key, "earlier"),
            type="tertiary",
            on_click=partial(show_from, draft.start - _SHOWN),
        )
    window = draft.order[draft.start : end]
    stored = tuple(number for number in window if number not in draft.added)
    messages = dict(zip(stored, session.ask(OfferMessages(session.place, name, stored)), strict=True))
    messages |= {number: MessageBox(role, Box("text", "text")) for number, role in draft.added.items()}
    for place, number in enumerate(window, draft.start):
        message, own = messages[number], f"{key}|{number}"
        with st.container(border=True, key=f"card|{own}"):
            row = st.container(horizontal=True, vertical_alignment="center")
            row.caption(
                label(f"{name}[{place}] · {message.role if message else 'not a message'}"), width="stretch"
            )
            small = partial(row.button, type="tertiary")
            if message and message.role == "ai":
                small("Add call", key=_button_key(own, "call"), on_click=partial(add_call, number))
            small(
                "Up",
                key=_button_key(own, "up"),
                disabled=place == 0,
                on_click=partial(_move, draft, place, -1),
            )
            small(
                "Down",
                key=_button_key(own, "down"),
                disabled=place == len(draft.order) - 1,
                on_click=partial(_move, draft, place, 1),
            )
            small("Delete", key=_button_key(own, "delete"), on_click=partial(draft.order.remove, number))
            if message:
                _body(own, message, draft, number)
    row = st.container(horizontal=True)
    for role in _ROLES:
        row.button(f"Add {role}", key=_button_key(key, f"add {role}"), on_click=partial(add, role))
    if end < len(draft.order):
        row.button(
            f"Later messages ({len(draft.order) - end:,})",
            key=_button_key(key, "later"),
            type="tertiary",
            on_click=partial(show_from, draft.start + _SHOWN),
        )
    entries = draft.entries()
    untouched = (KeptMessages(0, chat.length),) if chat.length else ()
    return None if entries == untouched else TypedChat(name, entries)
