"""Changing a snapshot: what there is to change, and previews."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError, GoneError, MissingSettingsError
from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph, node_names
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.service import boxes
from forkpoint.service.alterations import Values, edited, previewed, starting_values, value_at
from forkpoint.service.records import Place
from forkpoint.service.requests.boxes import Box, Boxes
from forkpoint.service.requests.editing import (
    CallBox,
    ChatBox,
    MessageBox,
    OfferEdit,
    OfferMessages,
    OfferOutput,
    OfferState,
    OfferValue,
    OutputOffer,
    Preview,
    Previewed,
    Saved,
    SavePreview,
)
from forkpoint.service.service import Service, handles
from forkpoint.values import paths
from forkpoint.values.plain import brief


def _graph(point: Point) -> Graph:
    if point.graph is None:
        raise ForkpointError(f"{point.author.doubt} So this snapshot can only be read or replayed.")
    return point.graph


def _state_boxes(point: Point, stored: Values) -> Iterator[Box | ChatBox]:
    fields = schema.state_fields(_graph(point))
    if stored.get(layout.START) is not None:
        yield boxes.json_box(layout.START, value_at(point, [layout.START], stored))
    for field in fields:
        value = stored.get(field.name, NOTHING)
        if chat.is_chat(value, point.codec.thaw):
            yield ChatBox(field.name, len(value))
        elif field.kind == "messages" and not value:
            yield ChatBox(field.name, 0)
        elif field.channel != "UntrackedValue":
            yield boxes.value_box(field.name, value_at(point, [field.name], stored), field)


@handles
def offer_edit(service: Service, request: OfferEdit) -> list[Box | ChatBox]:
    point = service.point(request.place)
    return [*_state_boxes(point, starting_values(request.whole, point))]


@handles
def offer_state(service: Service, request: OfferState) -> Box:
    point = service.point(request.place)
    changed = edited(request.edit, point)
    return boxes.json_box("state", point.codec.copy(state.editable(point) | changed))


@handles
def offer_value(service: Service, request: OfferValue) -> Box:
    point, path = service.point(request.place), request.path
    fields = schema.state_fields(point.graph) if point.graph else []
    field = next((field for field in fields if field.name == path), None)
    return boxes.value_box(path, value_at(point, paths.parse(path)), field)


def message_box(value: Any) -> MessageBox | None:
    if (message := chat.read(value)) is None:
        return None
    calls = tuple(CallBox(call.name, boxes.boxes_of("arguments", call.args)) for call in message.calls)
    return MessageBox(message.role, boxes.text_box("text", message.text), calls)


@handles
def offer_messages(service: Service, request: OfferMessages) -> list[MessageBox | None]:
    point = service.point(request.place)
    stored = starting_values(request.whole, point).get(request.key) or []
    return [message_box(point.codec.thaw(stored[position])) for position in request.positions]


@handles
def offer_output(service: Service, request: OfferOutput) -> OutputOffer:
    snapshot, graph = service.snapshot(request.place), _graph(service.point(request.place))
    nodes, tasks, calls = node_names(graph), snapshot.tasks, snapshot.upcoming_calls()
    fields = [field for field in schema.state_fields(graph) if field.name != "previous"]
    is_whole = [field.name for field in fields] == ["result"] and len(nodes) == 1
    return OutputOffer(
        nodes=tuple(nodes),
        made_by=snapshot.nodes,
        next=snapshot.next,
        failed=tuple(task.node for task in tasks if task.error),
        tasks=tuple((t.node, t.id, brief(t.input, 80)) for t in tasks if t.input is not None and not calls),
        output=Boxes(
            boxes.json_box("output", NOTHING if is_whole else {}),
            boxes.named_boxes({}, [field for field in fields if field.kind != "messages"]),
        ),
        is_whole=is_whole,
        chats=tuple(field.name for field in fields if field.kind == "messages"),
    )


@dataclass(frozen=True)
class _Attempt:
    inputs: object
    """All that it was worked out from."""
    made: Snapshot | str
    """The preview, or why there is none."""
    is_broken: bool = False


def _attempt(service: Service, request: Preview, inputs: object) -> _Attempt:
    try:
        made = previewed(request.alteration, service.snapshot(request.place), service.point(request.place))
        is_broken = bool(made.problems())
        return _Attempt(
            inputs, made.repair(preview=True) if is_broken and request.repair else made, is_broken
        )
    except MissingSettingsError as error:
        # The same request succeeds once the values are given, so this refusal is never used again.
        return _Attempt(None, str(error))
    except ForkpointError as error:
        return _Attempt(inputs, str(error))


def _held_attempt(service: Service, request: Preview) -> tuple[str, _Attempt]:
    """Routers may call a model, so they are asked only when the alteration or the code has changed."""
    inputs = request.place, request.alteration, request.repair, service.opened.generation
    try:
        attempt = service.held(request.earlier, _Attempt)
    except GoneError:
        attempt = None
    if attempt and attempt.inputs == inputs:
        return request.earlier, attempt
    attempt = _attempt(service, request, inputs)
    return service.hold(attempt), attempt


@handles
def preview(service: Service, request: Preview) -> Previewed:
    handle, attempt = _held_attempt(service, request)
    if isinstance(made := attempt.made, str):
        return Previewed(handle, refusal=made)
    place = Place(made.thread.id, made.id, service.hold(made, same_as=made))
    return Previewed(handle, place, is_broken=attempt.is_broken, next=made.next)


@handles
def save_preview(service: Service, request: SavePreview) -> Saved:
    made = service.held(request.handle, _Attempt).made
    if isinstance(made, str):
        raise ForkpointError(made)
    saved = made.save()
    return Saved(Place(saved.thread.id, saved.id), bool(saved.next or saved.enclosing))
