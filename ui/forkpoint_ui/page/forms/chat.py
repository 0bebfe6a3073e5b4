"""The form for a list of messages: change, add, delete and reorder, with ids handled by the engine."""

import re
from collections.abc import Callable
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
    RevisedMessage,
    TypedCall,
    TypedChat,
)
from forkpoint_ui.page.forms import as_json, fields, sheet
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label
from forkpoint_ui.page.session import Session

NEW_CALL = CallBox("", Boxes(Box("arguments", "json", "{}")))

Offer = Callable[[tuple[int, ...]], list[MessageBox | None]]
"""Asks the engine for the stored messages at these positions."""

_SHOWN = 6
_ROLES = ("human", "ai", "tool", "system")


@dataclass
class Draft:
    """Messages go by number, never by place, so a click that comes late or twice still means its own."""

    length: int
    """Of the stored list. Its messages are numbered by position, and added ones after those."""
    order: list[int] = field(init=False)
    start: int = field(init=False)
    """The place of the first card that is shown."""
    added: dict[int, str] = field(default_factory=dict)
    """The role of each."""
    deleted: set[int] = field(default_factory=set)
    """These keep their place and their text, so that they can be restored."""
    extra_calls: dict[int, int] = field(default_factory=dict)
    changed: dict[int, RevisedMessage | NewMessage] = field(default_factory=dict)
    """Kept for messages that have left the window."""

    def __post_init__(self) -> None:
        self.order = [*range(self.length)]
        self.show_from(self.length)

    @property
    def window(self) -> list[int]:
        return self.order[self.start : self.start + _SHOWN]

    @property
    def kept(self) -> list[int]:
        return [number for number in self.order if number not in self.deleted]

    def show_from(self, start: int) -> None:
        self.start = max(min(start, len(self.order) - _SHOWN), 0)

    def show(self, number: int) -> None:
        place = self.order.index(number)
        self.show_from(min(max(self.start, place - _SHOWN + 1), place))

    def add(self, role: str) -> int:
        number = self.length + len(self.added)
        self.added[number], self.changed[number] = role, NewMessage(role)
        self.order.append(number)
        self.show(number)
        return number

    def move(self, number: int, by: int) -> None:
        """Past its neighbour, if it has one."""
        kept = self.kept
        if number in kept and 0 <= (place := kept.index(number) + by) < len(kept):
            target = self.order.index(kept[place])
            self.order.remove(number)
            self.order.insert(target, number)
            self.show(number)

    def entries(self) -> tuple[KeptMessages | RevisedMessage | NewMessage, ...]:
        found: list[KeptMessages | RevisedMessage | NewMessage] = []
        for number in self.kept:
            if number in self.changed:
                found.append(self.changed[number])
            elif found and isinstance(last := found[-1], KeptMessages) and last.stop == number:
                found[-1] = KeptMessages(last.start, number + 1)
            else:
                found.append(KeptMessages(number, number + 1))
        return tuple(found)


def _button_key(key: str, name: str) -> str:
    """Unlike the form's own keys, since a button's passing value is nothing that was typed."""
    return f"{key} {name}".replace("|", "/")


def _call(session: Session, key: str, call: CallBox, position: int | None, path: str) -> TypedCall | None:
    boxes, under = call.arguments, f"{path}.args"
    with st.container(horizontal=True, vertical_alignment="top", key=sheet.name_of("call", key)):
        name = fields.line("Tool", f"{key}|name", call.name, path=path, live=True)
        switch = as_json.switch("JSON", key, starts_as_json=not boxes.parts)
        if st.checkbox("Delete call", key=f"{key}|gone", **KEPT):
            del sheet.current().slots[f"{key}|name"]
            return None
    arguments = as_json.sides(session, switch, boxes, partial(fields.typed_in_each, under=under), under)
    return TypedCall(position, None if name == call.name else name, arguments)


def _body(session: Session, key: str, message: MessageBox, draft: Draft, number: int, path: str) -> None:
    text = message.text.text
    if message.text.kind == "huge":
        fields.say(key, "This text is too long to type into.")
    else:
        hidden = {"label_visibility": "collapsed", "placeholder": "No text"}
        text = fields.text_area(
            f"Text of the {message.role} message", f"{key}|text", text, path=path, **hidden
        )
    stored = len(message.calls)
    calls: list[TypedCall] = []
    for n, each in enumerate([*message.calls, *[NEW_CALL] * draft.extra_calls.get(number, 0)]):
        position, at = n if n < stored else None, f"{path}.tool_calls[{len(calls)}]"
        if call := _call(session, f"{key}|call{n}", each, position, at):
            calls.append(call)
    revised = RevisedMessage(
        number,
        text=None if text == message.text.text else text,
        calls=None if calls == [*map(TypedCall, range(stored))] else tuple(calls),
    )
    if number in draft.added:
        draft.changed[number] = NewMessage(message.role, text, tuple(calls))
    elif revised == RevisedMessage(number):
        draft.changed.pop(number, None)
    else:
        draft.changed[number] = revised


def _add_call(key: str, message: MessageBox, draft: Draft, number: int) -> None:
    added = draft.extra_calls.get(number, 0)
    draft.extra_calls[number] = added + 1
    sheet.focus(f"{key}|call{len(message.calls) + added}|name")


def single(session: Session, key: str, message: MessageBox, path: str) -> RevisedMessage:
    """Draws the fields of one model's message that is in no list."""
    draft: Draft = st.session_state.setdefault(f"{key}|draft", Draft(1))
    _body(session, key, message, draft, 0, path)
    st.button("Add call", key=_button_key(key, "call"), on_click=partial(_add_call, key, message, draft, 0))
    found = draft.changed.get(0)
    return found if isinstance(found, RevisedMessage) else RevisedMessage(0)


def _head(key: str, message: MessageBox | None, draft: Draft, number: int, path: str | None) -> None:
    """A card's title and buttons. A deleted message has no path."""

    def move(by: int) -> None:
        draft.move(number, by)
        sheet.show(sheet.name_of("card", key))

    row = st.container(horizontal=True, vertical_alignment="center")
    row.caption(
        label(f"{path or 'Deleted'} · {message.role if message else 'not a message'}"), width="stretch"
    )
    small = partial(row.button, type="tertiary")
    if path is None:
        small("Restore", key=_button_key(key, "restore"), on_click=partial(draft.deleted.discard, number))
        return
    if message and message.role == "ai":
        add = partial(_add_call, key, message, draft, number)
        small("Add call", key=_button_key(key, "call"), on_click=add)
    kept = draft.kept
    small("Up", key=_button_key(key, "up"), disabled=number == kept[0], on_click=partial(move, -1))
    small("Down", key=_button_key(key, "down"), disabled=number == kept[-1], on_click=partial(move, 1))
    small("Delete", key=_button_key(key, "delete"), on_click=partial(draft.deleted.add, number))


def _cards(session: Session, key: str, name: str, draft: Draft, offer: Offer) -> None:
    window, kept = draft.window, draft.kept
    stored = tuple(number for number in window if number not in draft.added)
    messages = dict(zip(stored, offer(stored), strict=True))
    messages |= {number: MessageBox(role, Box("text", "text")) for number, role in draft.added.items()}
    for number in window:
        message, own = messages[number], f"{key}|{number}"
        path = None if number in draft.deleted else f"{name}[{kept.index(number)}]"
        with st.container(border=True, key=sheet.name_of("card", own)):
            _head(own, message, draft, number, path)
            if message and path:
                _body(session, own, message, draft, number, path)


def _go_to(key: str, name: str, draft: Draft, number: int, rest: str) -> None:
    """`rest` is the path inside the message."""
    is_kept = number not in draft.deleted
    if is_kept and (slot := sheet.current().slot_at(f"{name}[{draft.kept.index(number)}]{rest}")):
        sheet.focus(slot.key)
    else:
        sheet.show(sheet.name_of("card", f"{key}|{number}"))


def reveal(key: str, position: int) -> None:
    """Bring into the window the message that has this position in the new list."""
    draft: Draft | None = st.session_state.get(f"{key}|draft")
    if draft and position < len(draft.kept):
        draft.show(draft.kept[position])


def editor(session: Session, key: str, chat: ChatBox, offer: Offer, wanted: str = "") -> TypedChat | None:
    """Draws the form, and gives the new list if it differs. `wanted` is the stored path to start at."""
    if f"{key}|draft" not in st.session_state:
        st.session_state[f"{key}|draft"] = Draft(chat.length)
        if chat.length and not wanted:
            sheet.show(sheet.name_of("card", f"{key}|{chat.length - 1}"))
    draft: Draft = st.session_state[f"{key}|draft"]
    found = re.fullmatch(rf"{re.escape(chat.name)}\[(\d+)\](.*)", wanted)
    target = (int(found[1]), found[2]) if found and int(found[1]) < chat.length else None
    if target:
        draft.show(target[0])

    def add(role: str) -> None:
        sheet.focus(f"{key}|{draft.add(role)}|text")

    def turn(start: int, to_show: int) -> None:
        draft.show_from(start)
        sheet.show(sheet.name_of("card", f"{key}|{to_show}"))

    if draft.start:
        st.button(
            f"Earlier messages ({draft.start:,})",
            key=_button_key(key, "earlier"),
            type="tertiary",
            on_click=partial(turn, draft.start - _SHOWN, draft.order[draft.start - 1]),
        )
    _cards(session, key, chat.name, draft, offer)
    if target:
        _go_to(key, chat.name, draft, *target)
    row, end = st.container(horizontal=True), draft.start + _SHOWN
    if end < len(draft.order):
        row.button(
            f"Later messages ({len(draft.order) - end:,})",
            key=_button_key(key, "later"),
            type="tertiary",
            on_click=partial(turn, end, draft.order[end]),
        )
    for role in _ROLES:
        row.button(f"Add {role}", key=_button_key(key, f"add {role}"), on_click=partial(add, role))
    entries = draft.entries()
    untouched = (KeptMessages(0, chat.length),) if chat.length else ()
    return None if entries == untouched else TypedChat(chat.name, entries)
