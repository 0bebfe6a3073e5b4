"""The form for a list of messages: change, add, delete and reorder, with ids handled by the engine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from forkpoint import Message, Snapshot, ToolCall, compose_message, read_message, revise_message
from forkpoint_ui.page.forms import fields
from forkpoint_ui.page.forms.fields import KEPT
from forkpoint_ui.page.markup import label

_SHOWN = 6
_ROLES = ("human", "ai", "tool", "system")


@dataclass
class Draft:
    order: list[int]
    """Positions in the stored list; added messages have the numbers after those."""
    start: int
    added: dict[int, Any] = field(default_factory=dict)
    extra_calls: dict[int, int] = field(default_factory=dict)
    revised: dict[int, Callable[[], Any]] = field(default_factory=dict)
    """Kept for messages that have left the window."""


def _call(key: str, call: ToolCall) -> tuple[Any, ...] | None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    name = row.text_input("Tool", call.name, key=f"{key}|name", live=True, **KEPT) or ""
    as_json = row.toggle("JSON", not call.args or not isinstance(call.args, dict), key=f"{key}|whole", **KEPT)
    if row.checkbox("Delete call", key=f"{key}|gone", **KEPT):
        return None
    arguments = (
        fields.json_box("arguments", key, call.args)
        if as_json
        else fields.named_boxes(f"{key}|arg", call.args)
    )
    if not name.strip():
        arguments = fields.Mistake("A tool call needs the name of its tool.")
    return name.strip(), arguments, call.id


def _body(key: str, value: Any, message: Message, extra_calls: int) -> Callable[[], Any]:
    text = message.text
    if len(text) > fields.LONGEST_TYPED:
        fields.say(key, "This text is too long to type into.")
    else:
        hidden = {"label_visibility": "collapsed", "placeholder": "No text"}
        text = fields.text_box(f"Text of the {message.role} message", f"{key}|text", text, **hidden)
    calls = [*message.calls, *[ToolCall("", {})] * extra_calls]
    typed = [call for n, each in enumerate(calls) if (call := _call(f"{key}|call{n}", each))]
    return lambda: revise_message(
        value, text=text, calls=[ToolCall(n, fields.checked(args), id) for n, args, id in typed]
    )


def _button_key(key: str, name: str) -> str:
    """Unlike the form's own keys, since a button's passing value is nothing that was typed."""
    return f"{key} {name}".replace("|", "/")


def _move(draft: Draft, place: int, by: int) -> None:
    draft.order.insert(place + by, draft.order.pop(place))
    draft.start = min(draft.start, place + by)


def editor(key: str, name: str, snapshot: Snapshot, focus: int | None) -> Callable[[], list[Any]]:
    """Draws the form, and gives the function that builds the list from it."""
    stored = snapshot.peek().get(name) or []
    first = max(len(stored) - _SHOWN if focus is None else min(focus, len(stored) - _SHOWN), 0)
    draft: Draft = st.session_state.setdefault(f"{key}|draft", Draft([*range(len(stored))], first))
    end = draft.start + _SHOWN + len(draft.added)

    def show_from(start: int) -> None:
        draft.start = max(min(start, len(draft.order) - _SHOWN), 0)

    def add(role: str) -> None:
        number = len(stored) + len(draft.added)
        draft.added[number] = compose_message(role, "")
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
    for place, number in [*enumerate(draft.order)][draft.start : end]:
        value = draft.added[number] if number in draft.added else snapshot.unpack(stored[number])
        message, own = read_message(value), f"{key}|{number}"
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
                draft.revised[number] = _body(own, value, message, draft.extra_calls.get(number, 0))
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
    return lambda: [
        draft.revised[n]() if n in draft.revised else draft.added.get(n) or stored[n] for n in draft.order
    ]
