"""How a value is offered for typing, and how what was typed comes back. Only the engine reads the text."""

from typing import Literal

from forkpoint.service.records import Record

BoxKind = Literal["text", "integer", "number", "choice", "secret", "json", "huge"]


class Box(Record):
    """One value. A `secret` or a `huge` one comes without its text."""

    name: str
    kind: BoxKind
    text: str = ""
    """For a choice, its JSON."""
    hint: str = ""
    choices: tuple[tuple[str, str], ...] = ()
    """Each one's label and JSON."""


class Typed(Record):
    """A box's new text. A box that was not changed sends nothing."""

    name: str
    kind: BoxKind
    text: str


class Boxes(Record):
    """A value with named parts, such as a call's arguments, which is typed by part or as one JSON text."""

    whole: Box
    parts: tuple[Box, ...] = ()


class TypedParts(Record):
    parts: tuple[Typed, ...] = ()
    whole: Typed | None = None
    """Given in place of the parts."""
