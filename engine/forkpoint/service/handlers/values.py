"""Turns the user's values, and the changes between them, into records."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from forkpoint.graphs.schema import NOTHING
from forkpoint.history.lines import counted
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.service.handlers import listings
from forkpoint.service.handlers.cards import message_card
from forkpoint.service.handlers.listings import excerpt
from forkpoint.service.handlers.views import Spot, Viewer
from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    CallArgument,
    CallText,
    ChangeList,
    Excerpt,
    MessageCard,
    MessageOrTree,
    RawTexts,
    ValueChange,
    ValueTree,
    View,
    ViewBody,
    raw_of,
)
from forkpoint.values import frames, images, paths, shapes
from forkpoint.values.diff import Change
from forkpoint.values.plain import Thaw, brief, brief_call, parts_of, plain, text_of, untouched

_CHANGES = 25
_ARGUMENT = 400
_MANY_LINES = 6
_MESSAGES_BACK = 200


def value_tree(folds: Folds, name: str, value: Any, thaw: Thaw = untouched, *, open_to: int = 0) -> ValueTree:
    """`name` tells this tree's parts from others'. Rows down to the depth `open_to` start out open."""
    return Viewer(folds, thaw).tree(Spot(name, opens=open_to), thaw(value))


def call_text(folds: Folds, part: str, call: chat.ToolCall) -> CallText:
    arguments = call.args.items() if isinstance(call.args, dict) else [("arguments", call.args)]
    named = [(text_of(name), json.dumps(plain(value), ensure_ascii=False)) for name, value in arguments]
    shown = (CallArgument(name, excerpt(folds, f"{part} {name}", text, _ARGUMENT)) for name, text in named)
    return CallText(call.name, tuple(shown), text_of(call.id or ""))


class _Shown(NamedTuple):
    """What the user sees as one change."""

    change: Change
    rows: range = range(0)
    """If it is records that were added to a list, their positions."""


def change_list(folds: Folds, changes: Sequence[Change], part: str = "changes") -> ChangeList:
    found = [*_with_rows(folds, _whole_changes(changes))]
    shown = tuple(_change(folds, each) for each in found[: folds.window(part, _CHANGES)])
    return ChangeList(shown, len(found) - len(shown), part)


def _todos(value: Any, thaw: Thaw) -> list[shapes.Todo] | None:
    return [] if value is NOTHING or (type(value) is list and not value) else shapes.todos(value, thaw)


def _is_one_thing(old: Any, new: Any, thaw: Thaw) -> bool:
    if _todos(old, thaw) is not None and _todos(new, thaw) is not None:
        return True
    return bool(shapes.file(old) and shapes.file(new)) or frames.is_frame(new)


def _whole_changes(changes: Sequence[Change]) -> Iterator[Change]:
    """The changes inside one checklist, file or DataFrame as one, and a change for each of several files."""
    is_whole: dict[tuple[Any, ...], bool] = {}
    for change in changes:
        for depth, (old, new) in enumerate(change.enclosing[1:], 1):
            at = change.segments[:depth]
            is_first = at not in is_whole
            if is_first:
                is_whole[at] = _is_one_thing(old, new, change.codec.thaw)
            if is_whole[at]:
                if is_first:
                    kind = "added" if type(old) is list and not old else "changed"
                    yield Change(kind, at, old, new, change.codec)
                break
        else:
            yield from _by_file(change)


def _by_file(change: Change) -> Iterator[Change]:
    at, files = change.segments, change.new
    if change.kind == "added" and at[-1:] == (shapes.FILES,) and type(files) is dict and files:
        yield from (Change("added", (*at, path), NOTHING, file, change.codec) for path, file in files.items())
    else:
        yield change


def _with_rows(folds: Folds, changes: Iterator[Change]) -> Iterator[_Shown]:
    """Like records that were added side by side are one table."""

    def run_of(numbered: tuple[int, Change]) -> Any:
        number, change = numbered
        is_item = change.kind == "added" and change.enclosing and type(change.enclosing[-1][1]) is list
        return (change.segments[:-1], change.segments[-1] - number) if is_item else number

    for _, group in itertools.groupby(enumerate(changes), run_of):
        run = [change for _, change in group]
        first, items = run[0], [change.new for change in run]
        at, start = first.segments[:-1], first.segments[-1]
        if len(run) > 1 and Viewer(folds, first.codec.thaw).table(_rows_part(at, start), items):
            yield _Shown(Change("added", at, NOTHING, items, first.codec), range(start, start + len(run)))
        else:
            yield from map(_Shown, run)


def _rows_part(at: tuple[Any, ...], start: int) -> str:
    return f"rows {paths.write(at)} {start}"


def _change(folds: Folds, shown: _Shown) -> ValueChange:
    change, rows = shown
    kind, viewer = change.kind, Viewer(folds, change.codec.thaw)
    is_in_state = kind != "removed" and change.segments[0] != layout.START
    record = ValueChange(kind, change.path, is_in_state=is_in_state)
    if kind == "moved":
        return replace(record, before=Excerpt(str(change.old)), after=Excerpt(str(change.new)))
    if rows:
        part, caption = _rows_part(change.segments, rows.start), counted(len(rows), "row")
        table = None if folds.is_open(raw_of(part)) else viewer.table(part, change.new, rows.start)
        view = View(part, table, caption) if table else viewer.raw_view(part, change.new, caption)
        return replace(record, after=view)
    if both := _both(viewer, change):
        return replace(record, both=both)
    before = None if kind == "added" else _side(viewer, "removed", change, change.old)
    after = None if kind == "removed" else _side(viewer, "added", change, change.new)
    return replace(record, before=before, after=after)


def _both(viewer: Viewer, change: Change) -> View | None:
    """One view of the old and the new value, where they can be laid over each other."""
    folds, part, at = viewer.folds, f"both {change.path}", change.segments
    old, new = viewer.thaw(change.old), viewer.thaw(change.new)

    def view(body: ViewBody, caption: str, before: Any, after: Any) -> View:
        if folds.is_open(raw_of(part)):
            sides = [("before", before, old), ("after", after, new)]
            body = RawTexts(
                tuple(viewer.raw(part, raw, name) for name, raw, side in sides if side is not NOTHING)
            )
        return View(part, body, caption)

    earlier, todos = _todos(old, viewer.thaw), _todos(new, viewer.thaw)
    if earlier is not None and todos is not None and (earlier or todos):
        return view(
            listings.checklist(folds, part, todos, earlier or None), listings.progress(todos), old, new
        )
    first, second = (shapes.File("", {}) if side is NOTHING else shapes.file(side, at) for side in (old, new))
    if first and second and not any(file.is_binary or images.read(file.content) for file in (first, second)):
        lines, caption = listings.line_diff(folds, part, first.content, second.content)
        others = _other_changes(first, second) if change.kind == "changed" else []
        return view(lines, " · ".join([caption, *others]), first.content, second.content)
    if not (isinstance(old, str) and isinstance(new, str)) or images.read(old) or images.read(new):
        return None
    if min(old.count("\n"), new.count("\n")) >= _MANY_LINES:
        return view(*listings.line_diff(folds, part, old, new), old, new)
    return view(listings.word_diff(folds, part, old, new), "", old, new) if " " in old.strip() else None


def _other_changes(old: shapes.File, new: shapes.File) -> list[str]:
    changed = [key for key in {**old.about, **new.about} if old.about.get(key) != new.about.get(key)]
    return [
        f"{key} is now {brief(new.about[key])}" if key in new.about else f"{key} is gone" for key in changed
    ]


def _side(viewer: Viewer, name: str, change: Change, stored: Any) -> MessageOrTree | View | Excerpt:
    value, spot = viewer.thaw(stored), Spot(name, change.segments, has_path=False)
    if (message := chat.read(value)) and not isinstance(value, list):
        is_in_chat = name == "added" and len(change.segments) == 2 and change.segments[0] != layout.START
        card = message_card(viewer.folds, spot.part, value, change.segments if is_in_chat else ())
        call = _answered(change, message, viewer.thaw) if name == "added" else None
        return (
            replace(card, answers=brief_call(call, 160)) if call and isinstance(card, MessageCard) else card
        )
    if view := viewer.view(spot, value):
        return view
    if parts_of(value):
        is_raw = viewer.folds.is_open(raw_of(spot.part))
        return viewer.raw_view(spot.part, value) if is_raw else View(spot.part, viewer.tree(spot, value))
    text = json.dumps(plain(value), ensure_ascii=False) if isinstance(value, str) else brief(value, 300)
    return excerpt(viewer.folds, spot.part, text)


def _answered(change: Change, result: chat.Message, thaw: Thaw) -> chat.ToolCall | None:
    """The call that a new result answers."""
    position, messages = change.segments[-1], change.enclosing[-1][1] if change.enclosing else None
    if not result.call_id or type(messages) is not list:
        return None
    for stored in reversed(messages[max(position - _MESSAGES_BACK, 0) : position]):
        message = chat.read(thaw(stored))
        if message is None or message.role != "tool":
            calls = message.calls if message else ()
            return next((call for call in calls if call.id == result.call_id), None)
    return None
