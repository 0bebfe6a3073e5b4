"""Turns values into boxes to type in, and what was typed back into values. What was not typed stays as is."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING, Field
from forkpoint.service.requests.boxes import Box, Boxes, BoxKind, Typed, TypedParts
from forkpoint.values import encoding, secrets
from forkpoint.values.plain import brief, plain, text_of

LONGEST_TYPED = 200_000

_KINDS: dict[type, str] = {str: "text", int: "integer", float: "number", bool: "boolean"}


def _is_unset(value: Any) -> bool:
    return value is NOTHING or value is None


def text_box(name: str, text: str) -> Box:
    return Box(name, "huge") if len(text) > LONGEST_TYPED else Box(name, "text", text)


def json_box(name: str, value: Any = NOTHING, hint: str = "") -> Box:
    if value is NOTHING:
        return Box(name, "json", hint=hint)
    data = plain(value)
    # Indenting is many times slower, so a huge value is turned away first.
    if len(json.dumps(data, ensure_ascii=False)) > LONGEST_TYPED:
        return Box(name, "huge")
    text = json.dumps(data, indent=2, ensure_ascii=False)
    return Box(name, "huge") if len(text) > LONGEST_TYPED else Box(name, "json", text, hint)


def _secret_box(name: str, value: Any, if_unset: str) -> Box:
    return Box(name, "secret", hint="Set. Type to replace it" if value else if_unset)


def _choice_box(name: str, value: Any, choices: Sequence[Any]) -> Box:
    texts = tuple((each if isinstance(each, str) else json.dumps(each), json.dumps(each)) for each in choices)
    now = "" if _is_unset(value) else texts[choices.index(plain(value))][1]
    return Box(name, "choice", now, "Not set", texts)


def value_box(name: str, value: Any = NOTHING, field: Field | None = None) -> Box:
    """The box that suits the value, or else its field."""
    box = _suited_box(name, value, field)
    if field and field.is_optional and box.kind not in ("json", "huge"):
        return replace(box, is_optional=True, is_none=value is None)
    return box


def _suited_box(name: str, value: Any, field: Field | None) -> Box:
    declared = field.kind if field else "json"
    if encoding.is_secret(value) or declared == "secret":
        return _secret_box(name, value, "Not set")
    kind = declared if _is_unset(value) else _KINDS.get(type(value), "json")
    choices = [plain(each) for each in field.choices] if field else []
    if not choices and kind == "boolean":
        choices = [True, False]
    if choices and (_is_unset(value) or plain(value) in choices):
        return _choice_box(name, value, choices)
    if kind in ("integer", "number"):
        number: BoxKind = "integer" if kind == declared == "integer" else "number"
        return Box(name, number, "" if _is_unset(value) else repr(value))
    if kind == "text":
        return text_box(name, value or "")
    return json_box(name, value, f"JSON: {field.type_name}" if field else "JSON")


def setting_box(name: str, value: Any = NOTHING, field: Field | None = None) -> Box:
    """A setting is also a secret by its name or its look, unless it is picked from a list."""
    is_picked = field and field.kind in ("boolean", "choice")
    if not is_picked and secrets.is_secret(name, "" if _is_unset(value) else value):
        box = _secret_box(name, value, "Kept in memory only")
        return replace(box, is_optional=bool(field and field.is_optional), is_none=value is None)
    return value_box(name, value, field)


def named_boxes(values: Mapping[Any, Any], fields: Iterable[Field] = ()) -> tuple[Box, ...]:
    """One for each field and each other value."""
    known = {field.name: field for field in fields}
    names = known | dict(values)
    return tuple(value_box(text_of(name), values.get(name, NOTHING), known.get(name)) for name in names)


def boxes_of(name: str, value: Any, fields: Iterable[Field] = ()) -> Boxes:
    return Boxes(json_box(name, value), named_boxes(value, fields) if isinstance(value, dict) else ())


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


def _number(typed: Typed, old: Any) -> Any:
    if not (text := typed.text.strip().replace("−", "-")):
        return old if old is NOTHING else None
    is_whole = typed.kind == "integer"
    for parse in [int] if is_whole else [float] if type(old) is float else [int, float]:
        try:
            return parse(text)
        except ValueError:
            continue
    wanted = "a whole number" if is_whole else "a number"
    raise ForkpointError(f"`{typed.name}` must be {wanted}, not {brief(text)}.")


def _json(typed: Typed) -> Any:
    text = typed.text.strip()
    try:
        # As bytes, so that a byte order mark is read as one.
        return json.loads(text.encode(errors="replace")) if text else NOTHING
    except (ValueError, RecursionError) as error:
        raise ForkpointError(
            f"`{typed.name}` is not valid JSON: {str(error)[:120]}. Text needs double quotes."
        ) from None


def read(typed: Typed | None, old: Any = NOTHING) -> Any:
    """The value of a box that showed `old`. One that is left blank with no value gives `NOTHING`."""
    if typed is None:
        return old
    if typed.kind == "secret":
        return typed.text.strip() or old
    if typed.kind in ("integer", "number"):
        return _number(typed, old)
    if typed.kind == "message":
        return [{"role": "user", "content": typed.text}] if typed.text.strip() else NOTHING
    if typed.kind != "text":
        return _json(typed)
    if isinstance(old, str):
        return with_line_ends_of(old, typed.text)
    return typed.text if typed.text or old is not NOTHING else NOTHING


def read_required(typed: Typed | None, old: Any) -> Any:
    """For a value that cannot be left out."""
    value = read(typed, old)
    if typed and value is NOTHING and old is not NOTHING:
        like = "{}" if isinstance(plain(old), dict) else "[]" if isinstance(plain(old), list) else '""'
        raise ForkpointError(f"`{typed.name}` is empty. For an empty value type {like}, and for None, null.")
    return value


def read_setting(typed: Typed, old: Any = NOTHING) -> Any:
    """As on the command line, an id that was pasted with a space or a line break is still that id."""
    value = read(typed, old)
    is_one_new_line = type(value) is str and value is not old and "\n" not in value.strip()
    return value.strip() if is_one_new_line else value


def read_parts(typed: TypedParts, old: Any) -> Any:
    """`old` with what was typed into its `Boxes`. A part that was blanked is left out."""
    old = read(typed.whole, old)
    if not typed.parts:
        return old
    values = dict(old) if isinstance(old, Mapping) else {}
    keys = {text_of(key): key for key in values}
    for part in typed.parts:
        key = keys.get(part.name, part.name)
        values[key] = read(part, values.get(key, NOTHING))
    return {key: value for key, value in values.items() if value is not NOTHING}
