"""Turns the user's values into records. Only what is open gets decoded."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    LONGEST_TEXT,
    RAW_TEXT,
    CallText,
    ChangeList,
    ContentBlock,
    Excerpt,
    MessageCard,
    MessageOrTree,
    ValueChange,
    ValueRow,
    ValueTree,
    WordDiff,
    WordRun,
)
from forkpoint.values import paths
from forkpoint.values.diff import Change, word_changes
from forkpoint.values.plain import Thaw, brief, parts_of, plain, text_of, type_label, untouched

_ITEMS = 40
_CHANGES = 25
MOST_CALLS = 200
_WORD_RUNS = 400
_CONTEXT = 160
_ADDRESS = 200


def excerpt(folds: Folds, part: str, text: str) -> Excerpt:
    size = folds.window(part, LONGEST_TEXT)
    return Excerpt(text[:size], part, max(len(text) - size, 0))


def value_tree(folds: Folds, name: str, value: Any, thaw: Thaw = untouched, *, open_to: int = 0) -> ValueTree:
    """`name` tells this tree's parts from others'. Rows down to the depth `open_to` start out open."""

    def level(parts: Any, at: tuple[Any, ...]) -> ValueTree:
        part = f"{name} {paths.write(at)}"
        size = folds.window(part, _ITEMS)
        items = itertools.islice(enumerate(parts) if isinstance(parts, list) else parts.items(), size)
        rows = tuple(row(thaw(item), (*at, key)) for key, item in items)
        return ValueTree(part, rows, len(parts) - len(rows))

    def row(item: Any, at: tuple[Any, ...]) -> ValueRow:
        path, parts = paths.write(at), parts_of(item)
        part, kind, inside = f"{name} {path}", "", None
        if not parts:
            text = excerpt(folds, part, f'"{item}"' if isinstance(item, str) else brief(item, 300))
        else:
            kind = type_label(item)
            if type(item) in (list, dict, set, tuple):
                kind += f" of {len(parts):,}"
            inside = level(parts, at) if folds.is_open(part, len(at) <= open_to) else None
            text = Excerpt("" if inside else brief(item, 90, thaw))
        return ValueRow(text_of(at[-1]), part, path, text, kind, is_list=type(item) is list, inside=inside)

    whole = thaw(value)
    return level(parts_of(whole) or {"value": whole}, ())


def call_text(folds: Folds, part: str, call: chat.ToolCall) -> CallText:
    arguments = call.args.items() if isinstance(call.args, dict) else [("arguments", call.args)]
    written = ", ".join(f"{name}={json.dumps(plain(value), ensure_ascii=False)}" for name, value in arguments)
    return CallText(call.name, excerpt(folds, part, written), text_of(call.id or ""))


def _block(folds: Folds, part: str, block: chat.Part) -> ContentBlock:
    if block.kind != "image":
        return ContentBlock(block.kind, excerpt(folds, part, block.text))
    is_inline = block.text.startswith("data:image/")
    return ContentBlock(block.kind, Excerpt(block.text if is_inline else block.text[:_ADDRESS]))


def message_card(folds: Folds, part: str, value: Any) -> MessageOrTree:
    """A tree, if the value is no message."""
    message = chat.read(value)
    if message is None:
        return value_tree(folds, part, value)
    calls = enumerate(message.calls[:MOST_CALLS])
    return MessageCard(
        part,
        message.role,
        excerpt(folds, part, message.text),
        name=text_of(message.name or ""),
        failed=message.failed,
        is_markdown=message.role != "tool" and not folds.is_open(RAW_TEXT),
        blocks=tuple(_block(folds, f"{part} part", block) for block in message.parts),
        calls=tuple(call_text(folds, f"{part} call {n}", call) for n, call in calls),
        details=value_tree(folds, part, value, open_to=1) if folds.is_open(f"{part} details") else None,
    )


def _word_diff(folds: Folds, part: str, before: str, after: str) -> WordDiff:
    pieces, runs = word_changes(before, after), []
    for number, (kind, text) in enumerate(pieces[: folds.window(part, _WORD_RUNS)]):
        if kind == "same" and len(text) > 2 * _CONTEXT:
            runs.append(WordRun(kind, Excerpt(text[:_CONTEXT]), end=text[-_CONTEXT:]))
        else:
            runs.append(WordRun(kind, excerpt(folds, f"{part} {number}", text)))
    return WordDiff(part, tuple(runs), len(pieces) - len(runs))


def _side(folds: Folds, part: str, value: Any, thaw: Thaw) -> MessageOrTree | Excerpt:
    value = thaw(value)
    if chat.read(value) and not isinstance(value, list):
        return message_card(folds, part, value)
    if parts_of(value):
        return value_tree(folds, part, value, thaw)
    text = json.dumps(plain(value), ensure_ascii=False) if isinstance(value, str) else brief(value, 300)
    return excerpt(folds, part, text)


def _change(folds: Folds, change: Change) -> ValueChange:
    kind, path, old, new, thaw = change.kind, change.path, change.old, change.new, change.codec.thaw
    is_in_state = kind != "removed" and change.segments[0] != layout.START
    if kind == "moved":
        return ValueChange(kind, path, Excerpt(str(old)), Excerpt(str(new)), is_in_state=is_in_state)
    if isinstance(old, str) and isinstance(new, str) and " " in old.strip():
        words = _word_diff(folds, f"words {path}", old, new)
        return ValueChange(kind, path, words=words, is_in_state=is_in_state)
    before = None if kind == "added" else _side(folds, f"removed {path}", old, thaw)
    after = None if kind == "removed" else _side(folds, f"added {path}", new, thaw)
    return ValueChange(kind, path, before, after, is_in_state=is_in_state)


def change_list(folds: Folds, changes: Sequence[Change], part: str = "changes") -> ChangeList:
    shown = tuple(_change(folds, change) for change in changes[: folds.window(part, _CHANGES)])
    return ChangeList(shown, len(changes) - len(shown), part)
