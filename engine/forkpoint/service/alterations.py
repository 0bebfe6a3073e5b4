"""Builds the values that an alteration describes, from what is stored and what was typed."""

from collections.abc import Iterator, Sequence
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.messages import chat, revising
from forkpoint.messages.chat import ToolCall
from forkpoint.service import boxes
from forkpoint.service.requests.editing import (
    ActAs,
    Alteration,
    EditState,
    EditValue,
    GoTo,
    KeptMessages,
    NewMessage,
    RevisedMessage,
    TypedCall,
    TypedChat,
)
from forkpoint.values import paths


def value_at(point: Point, segments: Sequence[Any]) -> Any:
    """The caller's own copy, or `NOTHING`."""
    found = paths.follow(state.editable(point), segments, point.codec.thaw)
    return found if found is NOTHING else point.codec.copy(found)


def _call(typed: TypedCall, stored: Sequence[ToolCall]) -> ToolCall:
    old = ToolCall("", {}) if typed.position is None else stored[typed.position]
    name = old.name if typed.name is None else typed.name.strip()
    if not name.strip():
        raise ForkpointError("A tool call needs the name of its tool.")
    arguments = boxes.read_parts(typed.arguments, old.args)
    return ToolCall(name, {} if arguments is NOTHING else arguments, old.id)


def _revised(entry: RevisedMessage, value: Any) -> Any:
    old = chat.read(value) or chat.Message("", "")
    text = None if entry.text is None else boxes.with_line_ends_of(old.text, entry.text)
    calls = None if entry.calls is None else [_call(each, old.calls) for each in entry.calls]
    return revising.revise(value, text=text, calls=calls)


def _new(entry: NewMessage, base: Snapshot, key: str) -> Any:
    answers = None
    if entry.answers is not None:
        answers = [each.call for each in base.upcoming_calls() if each.key == key][entry.answers]
    return revising.compose(entry.role, entry.text, [_call(each, ()) for each in entry.calls], answers)


def _messages(typed: TypedChat, base: Snapshot, point: Point) -> Iterator[Any]:
    stored = state.keyed(point).get(typed.name) or []
    for entry in typed.entries:
        if isinstance(entry, KeptMessages):
            yield from stored[entry.start : entry.stop]
        elif isinstance(entry, RevisedMessage):
            yield _revised(entry, point.codec.thaw(stored[entry.position]))
        else:
            yield _new(entry, base, typed.name)


def _edited(edit: EditState, base: Snapshot, point: Point) -> Any:
    if edit.values.whole:
        whole = boxes.read(edit.values.whole)
        if isinstance(whole, dict) and (gone := [key for key in state.editable(point) if key not in whole]):
            raise ForkpointError(f"An edit cannot remove the key `{gone[0]}`. Give it an empty value.")
        return whole
    values = {}
    for typed in edit.values.parts:
        old = value_at(point, [typed.name])
        if (new := boxes.read(typed, old)) is not old and new is not NOTHING:
            values[typed.name] = new
    return values | {typed.name: [*_messages(typed, base, point)] for typed in edit.chats}


def _output(action: ActAs, base: Snapshot, point: Point) -> Any:
    output = boxes.read_parts(action.output, {})
    if isinstance(output, dict):
        output |= {typed.name: [*_messages(typed, base, point)] for typed in action.chats if typed.entries}
    return None if output is NOTHING or output == {} else output


def previewed(alteration: Alteration, base: Snapshot, point: Point) -> Snapshot:
    """`point` is that of `base`."""
    match alteration:
        case EditState():
            return base.edit(_edited(alteration, base, point), preview=True)
        case EditValue(path, typed):
            value = boxes.read(typed, value_at(point, paths.parse(path)))
            return base.edit(base.changed_at({path: None if value is NOTHING else value}), preview=True)
        case ActAs(node, task=task, goto=goto):
            output = _output(alteration, base, point)
            return base.act_as(node, output, task=task, goto=goto or None, preview=True)
        case GoTo(node):
            return base.goto(node, preview=True)
