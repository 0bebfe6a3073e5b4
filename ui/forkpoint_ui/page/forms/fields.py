"""Widgets for the engine's boxes. Each keeps what was typed, and gives it only if it differs."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from forkpoint.service.requests.boxes import Box, Typed, TypedParts
from forkpoint_ui.page import components
from forkpoint_ui.page.forms import sheet
from forkpoint_ui.page.markup import Child, label, prose, tag

KEPT: dict[str, Any] = {"persist_state": "session"}
"""Makes a widget keep its value while its form is closed."""


def say(key: str, *content: Child) -> None:
    # A component's key may not hold two underscores in a row.
    components.pane(
        f"say-{key}".replace("_", "-"),
        tag("", (prose(each) if type(each) is str else each for each in content)),
    )


def _area(name: str, key: str, text: str, **more: Any) -> str:
    return st.text_area(label(name), text, key=key, height="content", **KEPT | more) or ""


def text_area(name: str, key: str, text: str = "", *, path: str | None = None, **more: Any) -> str:
    """`path` is what errors and links call the field, if not by its name."""
    with sheet.slot(key, name if path is None else path) as slot:
        slot.content = now = _area(name, key, text, **more)
    return now


def line(name: str, key: str, text: str = "", *, path: str | None = None, **more: Any) -> str:
    with sheet.slot(key, name if path is None else path) as slot:
        slot.content = now = st.text_input(label(name), text, key=key, **KEPT | more) or ""
    return now


def _choice(box: Box, key: str, name: str, **more: Any) -> str:
    labels, values = zip(*box.choices, strict=True)
    now = values.index(box.text) if box.text else None
    picked = st.selectbox(label(name), labels, now, key=key, placeholder=box.hint, **KEPT | more)
    return box.text if picked is None else str(values[labels.index(picked)])


def _text_in(box: Box, key: str, name: str, **more: Any) -> str:
    one_line = partial(st.text_input, label(name), box.text, key=key, **KEPT | more)
    match box.kind:
        case "huge":
            say(key, f"`{name}` is too large to type into. Open it under State, and edit one of its parts.")
            return box.text
        case "secret":
            return one_line(type="password", placeholder=box.hint) or ""
        case "choice":
            return _choice(box, key, name, **more)
        case "integer" | "number":
            return one_line(live=True) or ""
        case "json":
            return _area(name, f"json|{key}", box.text, placeholder=box.hint or None)
        case "message":
            return _area("Message", key, box.text, placeholder="What the user says")
        case "text":
            return _area(name, key, box.text, **more)


def _typed_in(box: Box, key: str, name: str) -> Typed | None:
    if not box.is_optional:
        text = _text_in(box, key, name)
        return None if text == box.text else Typed(box.name, box.kind, text)
    # Typing takes the tick off, by giving it a new key.
    counter = f"{key}|unticked"
    unticked = st.session_state.get(counter, 0)
    tick = f"none|{key}|{unticked}"

    def untick() -> None:
        if st.session_state.get(tick):
            st.session_state[counter] = unticked + 1

    text = _text_in(box, key, name, on_change=untick)
    if st.checkbox("None", box.is_none and not unticked, key=tick, **KEPT):
        return None if box.is_none else Typed(box.name, "json", "null")
    # With the tick taken off, an empty box is the empty text.
    is_changed = text != box.text or (box.is_none and box.kind == "text")
    return Typed(box.name, box.kind, text) if is_changed else None


def _path(under: str, name: str) -> str:
    if name.isidentifier():
        return f"{under}.{name}" if under else name
    return f"{under}[{json.dumps(name, ensure_ascii=False)}]"


def typed(box: Box, key: str, name: str = "", *, path: str | None = None) -> Typed | None:
    """Draws the box, under its own name unless it is given another."""
    paths = (box.name, _path("", box.name)) if path is None else (path,)
    with sheet.slot(key, *paths) as slot:
        slot.kind = box.kind
        slot.content = slot.typed = _typed_in(box, key, name or box.name)
    return slot.typed


def typed_in_each(boxes: Iterable[Box], key: str, under: str = "") -> tuple[Typed, ...]:
    """`under` is the path of the value that these are the parts of."""
    found = (typed(box, f"{key}|{box.name}", path=_path(under, box.name) if under else None) for box in boxes)
    return tuple(filter(None, found))


def as_whole(box: Box, key: str) -> TypedParts:
    return TypedParts(whole=typed(box, key))


def newest_or_picked(name: str, key: str, labels: Mapping[str, str]) -> str | None:
    """The id of one result among several, which come newest first. With only one, nothing is drawn."""
    if len(labels) < 2:
        return next(iter(labels), None)
    names = {each: f"{len(labels) - n}. {text}" for n, (each, text) in enumerate(labels.items())}
    picked: str = st.selectbox(name, [*names], format_func=names.__getitem__, key=key)
    return picked


def actions() -> Any:
    """The row of buttons that stays at the bottom of a form."""
    return sheet.current().dock.container(key="actions", horizontal=True, vertical_alignment="center")


def forget(prefix: str) -> None:
    """Empty a form that has been carried out."""
    for key in [key for key in st.session_state if prefix in str(key)]:
        del st.session_state[key]
