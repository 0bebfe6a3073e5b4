"""How a value is offered for typing, and how what was typed comes back. Only the engine reads the text."""

from typing import Literal

from forkpoint.service.records import Record, Request

BoxKind = Literal["text", "integer", "number", "choice", "secret", "json", "huge", "message"]
"""A `message` is the text of a chat's only message, which is the user's."""


class Box(Record):
    """One value. A `secret` or a `huge` one comes without its text."""

    name: str
    kind: BoxKind
    text: str = ""
    """For a choice, its JSON."""
    hint: str = ""
    choices: tuple[tuple[str, str], ...] = ()
    """Each one's label and JSON."""
    is_optional: bool = False
    """It can be set to None, which its text cannot say. That is typed as the JSON `null`."""
    is_none: bool = False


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
    """Given in place of the stored value. Any parts then change this."""


class CheckTyped(Request[list[str]]):
    """Why each text is not what its kind asks for, or nothing if it is."""

    typed: tuple[Typed, ...]


class Rebox(Request[Box]):
    """What was typed into one box, in another. That keeps its kind if the value fits it."""

    typed: Typed
    offered: Box


class JoinParts(Request[str]):
    """The JSON text of an object, with what was typed into its parts."""

    text: str
    parts: tuple[Typed, ...]


class SplitWhole(Request[list[Box]]):
    """The reverse: a box for each part of the object. Those that were offered keep their kind if they can."""

    whole: Typed
    offered: tuple[Box, ...]
