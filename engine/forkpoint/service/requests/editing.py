"""Changing a snapshot: what there is to change, the changes themselves, and their previews."""

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.boxes import Box, Boxes, Typed, TypedParts


class ChatBox(Record):
    """A key that holds messages. They are asked for a few at a time."""

    name: str
    length: int


class OfferEdit(Request[list[Box | ChatBox]]):
    """A box for each key, and for `__start__` if an input waits."""

    place: Place
    whole: Typed | None = None
    """The state as it was typed in JSON, to start from."""


class OfferValue(Request[Box]):
    place: Place
    path: str


class CallBox(Record):
    name: str
    arguments: Boxes


class MessageBox(Record):
    role: str
    text: Box
    calls: tuple[CallBox, ...] = ()


class OfferMessages(Request[list[MessageBox | None]]):
    """None stands for an item that is no message."""

    place: Place
    key: str
    positions: tuple[int, ...]
    whole: Typed | None = None
    """As for `OfferEdit`."""


class TypedCall(Record):
    position: int | None = None
    """Among the message's stored calls. None for a new call."""
    name: str | None = None
    """None if it is unchanged."""
    arguments: TypedParts = TypedParts()


class KeptMessages(Record):
    start: int
    stop: int


class RevisedMessage(Record):
    position: int
    text: str | None = None
    calls: tuple[TypedCall, ...] | None = None
    """All the calls that it is to have. None if they are unchanged."""


class NewMessage(Record):
    role: str
    text: str = ""
    calls: tuple[TypedCall, ...] = ()
    answers: int | None = None
    """Which of the key's open calls it is the result of."""


class TypedChat(Record):
    """A key's messages in their new order, or those that a node adds to it."""

    name: str
    entries: tuple[KeptMessages | RevisedMessage | NewMessage, ...]


class EditState(Record):
    values: TypedParts = TypedParts()
    chats: tuple[TypedChat, ...] = ()


class OfferState(Request[Box]):
    """One box for the whole state."""

    place: Place
    edit: EditState = EditState()
    """What has been typed so far."""


class EditValue(Record):
    path: str
    typed: Typed | None = None


class ActAs(Record):
    node: str
    output: TypedParts = TypedParts()
    chats: tuple[TypedChat, ...] = ()
    task: str | None = None
    goto: tuple[str, ...] = ()


class GoTo(Record):
    node: str


Alteration = EditState | EditValue | ActAs | GoTo


class OutputOffer(Record):
    nodes: tuple[str, ...]
    """The nodes of the snapshot's own graph."""
    made_by: tuple[str, ...]
    next: tuple[str, ...]
    failed: tuple[str, ...]
    tasks: tuple[tuple[str, str, str], ...]
    """The node, id and input of each task that can be answered by itself."""
    output: Boxes
    is_whole: bool
    """The output has no parts, as that of an `@entrypoint`."""
    chats: tuple[str, ...]


class OfferOutput(Request[OutputOffer]):
    """What it takes to act as a node, or to go to one."""

    place: Place


class Previewed(Record):
    handle: str
    place: Place | None = None
    """The unsaved snapshot, which can be read like any other."""
    refusal: str = ""
    """Why there is none."""
    is_broken: bool = False
    """Before any repair, the chat has calls without results, or the reverse."""
    next: tuple[str, ...] = ()


class Preview(Request[Previewed]):
    """Work out an alteration without saving it."""

    place: Place
    alteration: Alteration
    repair: bool = False
    earlier: str = ""
    """The last preview's handle. If that is still held and still fits, the routers are not asked again."""


class Saved(Record):
    place: Place
    has_work: bool
    """Something runs from it."""


class SavePreview(Request[Saved]):
    handle: str
