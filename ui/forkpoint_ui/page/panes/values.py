"""Draws messages, their tool calls, and changes."""

import json
from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    LONGEST_TEXT,
    CallArgument,
    CallCard,
    CallText,
    ChangeList,
    ContentBlock,
    Excerpt,
    MessageCard,
    MessageMark,
    MessageOrTree,
    ValueChange,
    ValueTree,
    View,
)
from forkpoint_ui.page.markup import Child, button, join, more, tag
from forkpoint_ui.page.panes.views import body, copy_button, raw_switch, rest_of, switches, text, tree

__all__ = ["call_line", "card", "changes", "flaws", "source", "text", "tree"]

_LONGEST_SHOWN = 50_000


def source(folds: Folds, part: str, code: str) -> Markup:
    """Code with a button that copies all of it."""
    size = folds.window(part, LONGEST_TEXT) if len(code) > _LONGEST_SHOWN else len(code)
    rest = more(part, len(code) - size, "more characters")
    return tag(".listing", copy_button(code), tag("pre", code[:size]), rest)


def _editable(argument: CallArgument, act: str, which: str) -> Markup:
    look = "argument.dim" if argument.is_about else "argument"
    if not which:
        return join(tag(f"span.{look}", argument.text.text), rest_of(argument.text))
    edit = button(argument.text.text, act, which, look=look, title=f"Edit {argument.name}")
    return join(edit, rest_of(argument.text))


def call_line(call: CallText, snapshot_id: str = "") -> Markup:
    """Given the snapshot whose messages hold the call, a click on an argument edits it."""

    def arguments() -> Iterator[Child]:
        for number, each in enumerate(call.arguments):
            which = json.dumps([snapshot_id, call.id, each.name]) if snapshot_id and call.id else ""
            yield [", " if number else "", f"{each.name}=", _editable(each, "edit_argument", which)]

    return tag("pre.call", tag("b", call.name), "(", arguments(), ")")


def flaws(marks: Sequence[MessageMark]) -> Child:
    return [
        tag(".flaw", tag("b", mark.label), " ", mark.text) if mark.is_fault else tag("p.dim", mark.text)
        for mark in marks
    ]


def _call(call: CallCard, result: Child, *, edits: bool) -> Markup:
    def argument(each: CallArgument) -> Child:
        value = _editable(each, "form", f"edit {each.path}" if edits and each.path else "")
        other = switches(each.view, has_raw=False) if each.view else None
        line = [tag("span.name", each.name), tag("span.value", value, other)]
        return [line, tag(".inside", body(each.view)) if each.view else None]

    asked = tag(
        ".asked",
        tag("b.tool", call.name),
        flaws(call.marks),
        tag(".arguments", map(argument, call.arguments)),
        more(call.part, call.hidden, "more arguments"),
        body(call.view) if call.view else None,
    )
    return tag(".exchange.answered" if result else ".exchange", asked, result)


def _block(block: ContentBlock) -> Markup:
    view = block.view
    about = " · ".join(filter(None, (block.label, view.caption)))
    head = tag(".line.about", tag("span.dim", about), switches(view, has_raw=False)) if about else None
    return tag(".block.aside" if block.label == "reasoning" else ".block", head, body(view))


def card(
    message: MessageOrTree,
    look: str = "",
    tools: Child = None,
    results: Sequence[Child] = (),
    *,
    edits: bool = False,
) -> Markup:
    """One message. `results` go with its calls, one for each. With `edits`, arguments are buttons."""
    if isinstance(message, ValueTree):
        return tag(".message", tree(message))
    name = "" if message.answers else message.name
    head = tag(
        ".line",
        tag("span.role", " · ".join(filter(None, (message.role, name)))),
        tag("span.badge.failed", "failed") if message.failed else None,
        tag("code.grow.dim", message.answers, title=message.answers or None),
        tag("span.tools", tools, button("details", "flip", f"{message.part} details", look="quiet")),
        raw_switch(message.part, is_raw=message.is_raw),
    )
    calls = (
        _call(call, results[n] if n < len(results) else None, edits=edits)
        for n, call in enumerate(message.calls)
    )
    return tag(
        f".message.{'human' if message.role == 'human' else ''}.{'failed' if message.failed else ''}.{look}",
        head,
        map(_block, message.blocks),
        more(message.part, message.hidden, "more blocks"),
        flaws(message.marks),
        tree(message.details) if message.details else None,
        calls,
        more(f"{message.part} calls", message.hidden_calls, "more calls"),
    )


def _side(value: MessageOrTree | View | Excerpt | None, kind: str, *, edits: bool) -> Markup | None:
    if isinstance(value, Excerpt):
        return tag(f"pre.side.{kind}", "+ " if kind == "added" else "− ", text(value))
    if isinstance(value, MessageCard | ValueTree):
        return card(value, "new" if kind == "added" else "gone", edits=edits)
    if value is None:
        return None
    head = tag(".line.about", tag("span.dim.grow", value.caption), switches(value))
    return tag(f".side.whole.{kind}", head, body(value))


def _change(change: ValueChange, extra: Child, *, blames: bool, edits: bool) -> Markup:
    path, before, after, both = change.path, change.before, change.after, change.both
    tools = [button("blame", "blame", path, look="quiet"), button("pin", "pin", path, look="quiet")]
    head = tag(
        ".line",
        tag("code.cut", path),
        tag(f"span.badge.{change.kind}", change.kind),
        extra,
        tag("span.dim.grow.about", both.caption, title=both.caption) if both else None,
        tag("span.tools", tools) if blames and change.is_in_state else None,
        switches(both) if both else None,
    )
    if change.kind == "moved" and isinstance(before, Excerpt) and isinstance(after, Excerpt):
        return tag(".change", head, tag("span.dim", f"from position {before.text} to {after.text}"))
    if both:
        return tag(".change", head, body(both))
    return tag(".change", head, _side(before, "removed", edits=False), _side(after, "added", edits=edits))


def changes(
    found: ChangeList,
    *,
    blames: bool = False,
    edits: bool = False,
    extra: Callable[[ValueChange], Child] | None = None,
) -> Markup:
    """Empty if nothing changed. `blames` and `edits` are for changes that lead to the selected snapshot.

    `extra` gives what else stands beside a change's path.
    """
    shown = (
        _change(each, extra(each) if extra else None, blames=blames, edits=edits) for each in found.changes
    )
    return join(shown, more(found.part, found.hidden))
