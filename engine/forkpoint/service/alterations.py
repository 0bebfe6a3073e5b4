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
from forkpoint.running.unanswered import unanswered
from forkpoint.service import boxes
from forkpoint.service.requests.boxes import Typed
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
from forkpoint.values.conform import At, is_untouched
from forkpoint.values.plain import brief

Values = dict[str, Any]


def value_at(point: Point, segments: Sequence[Any], values: Values | None = None) -> Any:
    """The caller's own copy, or `NOTHING`. `values` stands in for the point's state."""
    found = paths.follow(state.editable(point) if values is None else values, segments, point.codec.thaw)
    return found if found is NOTHING else point.codec.copy(found)


def _retyped(whole: Typed | None, point: Point) -> Values:
    """The keys that the state's JSON text changes."""
    if whole is None:
        return {}
    stored, given = state.editable(point), boxes.read(whole)
    if not isinstance(given, dict):
        found = "is empty" if given is NOTHING else f"is {brief(given)}"
        raise ForkpointError(f"`{whole.name}` {found}, but must be a JSON object with the state's keys.")
    if gone := [key for key in stored if key not in given]:
        raise ForkpointError(f"An edit cannot remove the key `{gone[0]}`. Give it an empty value.")
    return {k: v for k, v in given.items() if not is_untouched(v, stored.get(k, NOTHING), point.codec)}


def starting_values(whole: Typed | None, point: Point) -> Values:
    """The state that a form's boxes show: the stored one, or that which was typed as JSON."""
    return state.editable(point) | _retyped(whole, point)


def _calls(typed: Sequence[TypedCall], stored: Sequence[ToolCall], at: At) -> Iterator[ToolCall]:
    for number, each in enumerate(typed):
        old = ToolCall("", {}) if each.position is None else stored[each.position]
        name = old.name if each.name is None else each.name.strip()
        if not name.strip():
            path = paths.write((*at, "tool_calls", number, "name"))
            raise ForkpointError(f"A tool call needs the name of its tool, in `{path}`.")
        arguments = boxes.read_parts(each.arguments, old.args)
        yield ToolCall(name, {} if arguments is NOTHING else arguments, old.id)


def revised(entry: RevisedMessage, value: Any, at: At) -> Any:
    old = chat.read(value) or chat.Message("", "")
    text = None if entry.text is None else boxes.with_line_ends_of(old.text, entry.text)
    calls = None if entry.calls is None else [*_calls(entry.calls, old.calls, at)]
    return revising.revise(value, text=text, calls=calls)


def _new(entry: NewMessage, point: Point, at: At) -> Any:
    answers = None
    if entry.answers is not None:
        answers = [each.call for each in unanswered(point) if each.key == at[0]][entry.answers]
    return revising.compose(entry.role, entry.text, [*_calls(entry.calls, (), at)], answers)


def typed_messages(typed: TypedChat, stored: Sequence[Any], point: Point) -> list[Any]:
    messages: list[Any] = []
    for entry in typed.entries:
        at = typed.name, len(messages)
        if isinstance(entry, KeptMessages):
            messages += stored[entry.start : entry.stop]
        elif isinstance(entry, RevisedMessage):
            messages.append(revised(entry, point.codec.thaw(stored[entry.position]), at))
        else:
            messages.append(_new(entry, point, at))
    return messages


def edited(edit: EditState, point: Point) -> Values:
    """The new value of each key that was changed."""
    values = _retyped(edit.values.whole, point)
    start = state.editable(point) | values
    for typed in edit.values.parts:
        old = value_at(point, [typed.name], start)
        if (new := boxes.read_required(typed, old)) is not old:
            values[typed.name] = new
    return values | {
        each.name: typed_messages(each, start.get(each.name) or [], point) for each in edit.chats
    }


def _output(action: ActAs, point: Point) -> Any:
    output = boxes.read_parts(action.output, {})
    if isinstance(output, dict):
        output |= {typed.name: typed_messages(typed, (), point) for typed in action.chats if typed.entries}
    return None if output is NOTHING or output == {} else output


def previewed(alteration: Alteration, base: Snapshot, point: Point) -> Snapshot:
    """`point` is that of `base`."""
    match alteration:
        case EditState():
            return base.edit(edited(alteration, point), preview=True)
        case EditValue(path, typed):
            value = boxes.read_required(typed, value_at(point, paths.parse(path)))
            return base.edit(base.changed_at({path: None if value is NOTHING else value}), preview=True)
        case ActAs(node, task=task, goto=goto):
            output = _output(alteration, point)
            return base.act_as(node, output, task=task, goto=goto or None, preview=True)
        case GoTo(node):
            return base.goto(node, preview=True)
