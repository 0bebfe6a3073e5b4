"""Messages and their tool calls as records."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from forkpoint.history.lines import counted
from forkpoint.messages import chat, flaws
from forkpoint.service.handlers import listings
from forkpoint.service.handlers.listings import excerpt
from forkpoint.service.handlers.views import Spot, Viewer
from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    RAW_TEXT,
    CallArgument,
    CallCard,
    ContentBlock,
    Excerpt,
    MessageCard,
    MessageMark,
    MessageOrTree,
    Prose,
    View,
    raw_of,
)
from forkpoint.values import images, json_text, paths
from forkpoint.values.plain import brief, parts_of, plain, text_of

_BLOCKS = 20
_CALLS = 50
_ARGUMENTS = 20
_ARGUMENT = 600
_SHORT = 80


def message_card(
    folds: Folds, part: str, value: Any, at: tuple[Any, ...] = (), found: Sequence[flaws.Flaw] | None = None
) -> MessageOrTree:
    """A tree, if the value is no message.

    `at` is its place in the state, if it has one. `found` are its flaws, if its chat has been looked at.
    """
    viewer, fields, message = Viewer(folds), chat.fields_of(value), chat.read(value)
    if fields is None or message is None:
        return viewer.tree(Spot(part), value)
    is_raw = folds.is_open(raw_of(part), folds.is_open(RAW_TEXT))
    contents = [*_contents(fields)]
    blocks = tuple(
        _block(viewer, Spot(f"{part} block {n}", opens=1, has_path=False), each, message.role, is_raw=is_raw)
        for n, each in enumerate(contents[: folds.window(part, _BLOCKS)])
    )
    found = flaws.of_message(value) if found is None else found
    shown = message.calls[: folds.window(f"{part} calls", _CALLS)]
    ids = {call.id for call in shown if call.id}
    calls = tuple(
        replace(
            _call(viewer, f"{part} call {n}", call, at and (*at, "tool_calls", n, "args"), is_raw=is_raw),
            marks=marks_of([flaw for flaw in found if call.id and flaw.call_id == call.id]),
        )
        for n, call in enumerate(shown)
    )
    has_details = folds.is_open(f"{part} details")
    return MessageCard(
        part,
        message.role,
        blocks,
        hidden=len(contents) - len(blocks),
        name=text_of(message.name or ""),
        failed=message.failed,
        is_raw=is_raw,
        calls=calls,
        hidden_calls=len(message.calls) - len(calls),
        marks=marks_of([flaw for flaw in found if flaw.call_id not in ids]),
        details=viewer.tree(Spot(f"{part} fields", opens=1), value) if has_details else None,
    )


def marks_of(found: Sequence[flaws.Flaw]) -> tuple[MessageMark, ...]:
    return tuple(MessageMark(flaw.kind, flaw.text, is_fault=flaw.is_fault) for flaw in found)


def _contents(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each block's label, and its text or else the block itself."""
    content = fields.get("content")
    blocks: list[Any] = content if isinstance(content, list) else [content]
    for stored in blocks:
        kind = stored.get("type") if isinstance(stored, dict) else None
        block = stored.get("text") if kind in chat.TEXT_BLOCKS else stored
        if block is None or (isinstance(block, str) and not block) or kind in chat.CALL_BLOCKS:
            continue
        if kind in ("reasoning", "thinking") and (thought := chat.part_of(stored).text):
            yield "reasoning", thought
        else:
            is_said = kind is None or kind in chat.TEXT_BLOCKS or images.in_block(block)
            yield "" if is_said else text_of(kind), block
    if fields.get("artifact") is not None:
        yield "artifact", fields["artifact"]


def _block(viewer: Viewer, spot: Spot, content: tuple[str, Any], role: str, *, is_raw: bool) -> ContentBlock:
    label, value = content
    if is_raw:
        view = viewer.raw_view(spot.part, value)
    elif isinstance(value, str):
        view = viewer.text(spot, value, is_prose=role != "tool")
    elif found := viewer.view(spot, value):
        view = found
    elif parts_of(value):
        view = View(spot.part, viewer.tree(spot, value))
    else:
        view = View(spot.part, Prose(Excerpt(brief(value, _ARGUMENT))))
    return ContentBlock(view, label)


def _call(viewer: Viewer, part: str, call: chat.ToolCall, at: tuple[Any, ...], *, is_raw: bool) -> CallCard:
    if is_raw:
        return CallCard(part, call.name, view=viewer.raw_view(part, call.args))
    if not isinstance(call.args, dict):
        text = call.args if isinstance(call.args, str) else json_text.written(call.args)
        whole = excerpt(viewer.folds, f"{part} whole", text, _ARGUMENT)
        return CallCard(part, call.name, (CallArgument("arguments", whole, path=paths.write(at)),))
    lines, in_lines = _written_lines(viewer, f"{part} lines", call)
    arguments = []
    for name, value in itertools.islice(call.args.items(), viewer.folds.window(part, _ARGUMENTS)):
        spot = Spot(part, (name,), has_path=False)
        if name in in_lines:
            argument = CallArgument(
                name, Excerpt(counted(len(listings.lines_of(value)), "line")), is_about=True
            )
        else:
            argument = _argument(viewer, spot, value)
        arguments.append(replace(argument, path=paths.write(at and (*at, name))))
    return CallCard(part, call.name, tuple(arguments), len(call.args) - len(arguments), lines)


def _argument(viewer: Viewer, spot: Spot, value: Any) -> CallArgument:
    name, view = text_of(spot.at[-1]), viewer.view(spot, value)
    is_plain = view is None or (
        isinstance(view.body, Prose) and not (view.body.is_markdown or view.body.pictures)
    )
    if view and not is_plain:
        return CallArgument(name, Excerpt(view.caption), view, is_about=True)
    if isinstance(value, str):
        return CallArgument(name, excerpt(viewer.folds, spot.part, f'"{value}"', _ARGUMENT))
    text, parts = json.dumps(plain(value), ensure_ascii=False), parts_of(value)
    if len(text) <= _SHORT or not parts:
        return CallArgument(name, excerpt(viewer.folds, spot.part, text, _ARGUMENT))
    size = counted(len(parts), "item" if isinstance(parts, list) else "key")
    return CallArgument(name, Excerpt(size), View(spot.part, viewer.tree(spot, value)), is_about=True)


def _written_lines(viewer: Viewer, part: str, call: chat.ToolCall) -> tuple[View | None, tuple[str, ...]]:
    """What a call writes to a file, and the arguments that this stands for."""
    names = {"write_file": ("content",), "edit_file": ("old_string", "new_string")}.get(call.name, ())
    texts = [call.args.get(name) for name in names]
    if not names or not all(isinstance(text, str) for text in texts) or images.read(texts[0]):
        return None, ()
    if len(texts) == 1:
        return View(part, listings.lines(viewer.folds, part, texts[0], "added")), names
    # The call does not say where in the file its text is.
    lines, _ = listings.line_diff(viewer.folds, part, texts[0], texts[1], has_numbers=False)
    return View(part, lines), names
