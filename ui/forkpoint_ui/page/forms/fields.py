"""Widgets for single values. Each keeps what was typed, and gives the value or a `Mistake`."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from forkpoint import NOTHING, Field, ForkpointError, brief, is_secret, plain
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import Child, label, prose, tag

LONGEST_TYPED = 200_000
KEPT: dict[str, Any] = {"persist_state": "session"}
"""Makes a widget keep its value while its form is closed."""

_KINDS = {str: "text", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class Mistake:
    """Stands in for a value that could not be read, so that the rest of the form is still drawn."""

    message: str


def _mistakes(value: Any) -> Iterator[Mistake]:
    if isinstance(value, Mistake):
        yield value
    for item in value.values() if type(value) is dict else value if type(value) is list else ():
        yield from _mistakes(item)


def checked(value: Any) -> Any:
    for mistake in _mistakes(value):
        raise ForkpointError(mistake.message)
    return value


def say(key: str, *content: Child) -> None:
    # A component's key may not hold two underscores in a row.
    components.pane(
        f"say-{key}".replace("_", "-"),
        tag("", (prose(each) if type(each) is str else each for each in content)),
    )


def with_line_ends_of(stored: str, typed: str) -> str:
    """A browser makes every line end a `\\n`. Each line gets its own back, and a new one its neighbour's."""
    if "\r" not in stored or "\r" in typed:
        return typed
    pieces = re.split(r"(\r\n|\r|\n)", stored)
    old, ends, new = pieces[::2], pieces[1::2], typed.split("\n")
    lines = []
    for _, first, stop, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        for position in range(start, end):
            nearest = max(min(first + position - start, stop - 1, len(ends) - 1), 0)
            lines.append(new[position] + (ends[nearest] if position < len(new) - 1 else ""))
    return "".join(lines)


def text_box(name: str, key: str, text: str = "", **more: Any) -> str:
    typed = st.text_area(label(name), text, key=key, height="content", **KEPT | more) or ""
    return with_line_ends_of(text, typed)


def json_box(name: str, key: str, value: Any = NOTHING, **more: Any) -> Any:
    data = None if value is NOTHING else plain(value)
    # Indenting is many times slower, so a huge value is turned away first.
    is_huge = len(json.dumps(data, ensure_ascii=False)) > LONGEST_TYPED
    shown = "" if value is NOTHING or is_huge else json.dumps(data, indent=2, ensure_ascii=False)
    if is_huge or len(shown) > LONGEST_TYPED:
        say(key, f"`{name}` is too large to type into. Open it under State, and edit one of its parts.")
        return value
    text = text_box(name, f"json|{key}", shown, **more)
    if text == shown:
        return value
    try:
        return json.loads(text.strip().encode(errors="replace")) if text.strip() else NOTHING
    except (ValueError, RecursionError) as error:
        return Mistake(f"`{name}` is not valid JSON: {str(error)[:120]}. Text needs double quotes.")


def _number(name: str, key: str, value: Any, kind: str) -> Any:
    text = st.text_input(
        label(name), "" if value is NOTHING or value is None else repr(value), key=key, live=True, **KEPT
    )
    if not (text := (text or "").strip().replace("−", "-")):
        return value if value is NOTHING else None
    for parse in (int, float)[: 1 if kind == "integer" else 2]:
        try:
            return parse(text) if type(value) is not float else float(text)
        except ValueError:
            continue
    return Mistake(
        f"`{name}` must be {'a whole number' if kind == 'integer' else 'a number'}, not {brief(text)}."
    )


def _secret_box(name: str, key: str, value: Any, if_unset: str) -> Any:
    hint = "Set. Type to replace it" if value else if_unset
    typed = st.text_input(label(name), key=key, type="password", placeholder=hint, **KEPT) or ""
    return typed.strip() or value


def value_box(name: str, key: str, value: Any = NOTHING, field: Field | None = None) -> Any:
    """The widget that suits the field, or else the value. Left blank with no value, it gives `NOTHING`."""
    if hasattr(value, "get_secret_value") or (field and field.kind == "secret"):
        return _secret_box(name, key, value, "Not set")
    kind = _KINDS.get(type(value)) or (
        field.kind if field and (value is NOTHING or value is None) else "json"
    )
    kind = "number" if kind == "integer" and (field is None or field.kind != "integer") else kind
    choices = field.choices if field and field.choices else (True, False) if kind == "boolean" else ()
    if choices and (value is NOTHING or value is None or plain(value) in choices):
        now = choices.index(plain(value)) if value is not NOTHING and value is not None else None
        texts = [choice if isinstance(choice, str) else json.dumps(choice) for choice in choices]
        picked = st.selectbox(label(name), texts, now, key=key, placeholder="Not set", **KEPT)
        return value if picked is None else choices[texts.index(picked)]
    if kind in ("integer", "number"):
        return _number(name, key, value, kind)
    if kind != "text" or (isinstance(value, str) and len(value) > LONGEST_TYPED):
        return json_box(name, key, value, placeholder=f"JSON: {field.type_name}" if field else "JSON")
    text = text_box(name, key, value or "")
    return text if text or isinstance(value, str) else value


def setting_box(name: str, key: str, value: Any = NOTHING, field: Field | None = None) -> Any:
    """As `value_box`, but a secret is never sent to the browser, and is typed unseen."""
    if not is_secret(name, value if value is not NOTHING and value is not None else ""):
        typed = value_box(name, key, value, field)
        # As on the command line, an id that was pasted with a space or a line break is still that id.
        is_one_new_line = type(typed) is str and typed != value and "\n" not in typed.strip()
        return typed.strip() if is_one_new_line else typed
    return _secret_box(name, key, value, "Kept in memory only")


def named_boxes(key: str, values: Mapping[str, Any], fields: Sequence[Field] = ()) -> dict[str, Any]:
    """A widget for each field and each other value. Gives those that are not blank."""
    known = {field.name: field for field in fields}
    found = {
        name: value_box(name, f"{key}|{name}", values.get(name, NOTHING), known.get(name))
        for name in known | dict(values)
    }
    return {name: value for name, value in found.items() if value is not NOTHING}


def actions(within: Any = st) -> Any:
    """The row of buttons that stays at the bottom of a form."""
    return within.container(key="actions", horizontal=True, vertical_alignment="center")


def forget(prefix: str) -> None:
    """Empty a form that has been carried out."""
    for key in [key for key in st.session_state if prefix in str(key)]:
        del st.session_state[key]
