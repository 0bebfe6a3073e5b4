"""Widgets for the engine's boxes. Each keeps what was typed, and gives it only if it differs."""

from collections.abc import Iterable
from typing import Any

import streamlit as st

from forkpoint.service.requests.boxes import Box, Typed, TypedParts
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import Child, label, prose, tag

KEPT: dict[str, Any] = {"persist_state": "session"}
"""Makes a widget keep its value while its form is closed."""


def say(key: str, *content: Child) -> None:
    # A component's key may not hold two underscores in a row.
    components.pane(
        f"say-{key}".replace("_", "-"),
        tag("", (prose(each) if type(each) is str else each for each in content)),
    )


def text_area(name: str, key: str, text: str = "", **more: Any) -> str:
    return st.text_area(label(name), text, key=key, height="content", **KEPT | more) or ""


def _choice(box: Box, key: str, name: str) -> str:
    labels, values = zip(*box.choices, strict=True)
    now = values.index(box.text) if box.text else None
    picked = st.selectbox(label(name), labels, now, key=key, placeholder=box.hint, **KEPT)
    return box.text if picked is None else str(values[labels.index(picked)])


def _text_in(box: Box, key: str, name: str) -> str:
    match box.kind:
        case "huge":
            say(key, f"`{name}` is too large to type into. Open it under State, and edit one of its parts.")
            return box.text
        case "secret":
            return st.text_input(label(name), key=key, type="password", placeholder=box.hint, **KEPT) or ""
        case "choice":
            return _choice(box, key, name)
        case "integer" | "number":
            return st.text_input(label(name), box.text, key=key, live=True, **KEPT) or ""
        case "json":
            return text_area(name, f"json|{key}", box.text, placeholder=box.hint or None)
        case "text":
            return text_area(name, key, box.text)


def typed(box: Box, key: str, name: str = "") -> Typed | None:
    """Draws the box, under its own name unless it is given another."""
    text = _text_in(box, key, name or box.name)
    return None if text == box.text else Typed(box.name, box.kind, text)


def typed_in_each(boxes: Iterable[Box], key: str) -> tuple[Typed, ...]:
    return tuple(found for box in boxes if (found := typed(box, f"{key}|{box.name}")))


def by_part(boxes: Iterable[Box], key: str) -> TypedParts:
    return TypedParts(typed_in_each(boxes, key))


def as_whole(box: Box, key: str) -> TypedParts:
    return TypedParts(whole=typed(box, key))


def actions(within: Any = st) -> Any:
    """The row of buttons that stays at the bottom of a form."""
    return within.container(key="actions", horizontal=True, vertical_alignment="center")


def forget(prefix: str) -> None:
    """Empty a form that has been carried out."""
    for key in [key for key in st.session_state if prefix in str(key)]:
        del st.session_state[key]
