"""A diff: each change under its path, messages as cards and text word by word."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markupsafe import Markup

from forkpoint import Change, Snapshot, brief, parts_of, plain, read_message, word_changes
from forkpoint_ui.page.markup import Child, button, clipped, empty, join, more, note, tag
from forkpoint_ui.page.panes.messages import card
from forkpoint_ui.page.panes.steps import title_of
from forkpoint_ui.page.panes.tree import tree
from forkpoint_ui.page.session import Session

_SHOWN = 25
_CONTEXT = 160


def _words(session: Session, part: str, before: str, after: str) -> Iterator[Child]:
    pieces = word_changes(before, after)
    for number, (kind, text) in enumerate(pieces[: session.window(part, 400)]):
        if kind == "same":
            yield (
                text
                if len(text) <= 2 * _CONTEXT
                else [text[:_CONTEXT], tag("span.dim", " … "), text[-_CONTEXT:]]
            )
        else:
            yield tag("ins" if kind == "added" else "del", *clipped(session, f"{part} {number}", text))
    yield more(part, len(pieces) - session.window(part, 400))


def _side(session: Session, part: str, value: Any, kind: str, unpack: Callable[[Any], Any]) -> Markup:
    value = unpack(value)
    if read_message(value) and not isinstance(value, list):
        return card(session, part, value, "new" if kind == "added" else "gone")
    if parts_of(value):
        return tag(f".side.{kind}", tree(session, part, value, unpack))
    text = json.dumps(plain(value), ensure_ascii=False) if isinstance(value, str) else brief(value, 300)
    return tag(f"pre.side.{kind}", "+ " if kind == "added" else "− ", *clipped(session, part, text))


def _change(session: Session, change: Change, unpack: Callable[[Any], Any], *, blames: bool) -> Markup:
    path = change.path
    can_blame = blames and change.kind != "removed" and change.segments[0] != "__start__"
    tools = tag(
        "span.tools", button("blame", "blame", path, look="quiet"), button("pin", "pin", path, look="quiet")
    )
    head = tag(
        ".line",
        tag("code.cut", path),
        tag(f"span.badge.{change.kind}", change.kind),
        tools if can_blame else None,
    )
    if change.kind == "moved":
        body: Child = tag("span.dim", f"from position {change.old} to {change.new}")
    elif isinstance(change.old, str) and isinstance(change.new, str) and " " in change.old.strip():
        body = tag("pre.side", _words(session, f"words {path}", change.old, change.new))
    else:
        sides = [(change.old, "removed")] * (change.kind != "added") + [(change.new, "added")] * (
            change.kind != "removed"
        )
        body = [_side(session, f"{kind} {path}", value, kind, unpack) for value, kind in sides]
    return tag(".change", head, body)


def listing(
    session: Session, changes: Sequence[Change], unpack: Callable[[Any], Any], *, blames: bool = False
) -> Markup:
    size = session.window("changes", _SHOWN)
    return join(
        (_change(session, change, unpack, blames=blames) for change in changes[:size]),
        more("changes", len(changes) - size),
    )


def draw(session: Session, snapshot: Snapshot) -> Markup:
    base = snapshot.thread.snapshot(session.baseline) if session.baseline else None
    changes = snapshot.diff(base)
    parts: list[Child] = []
    if base:
        text = tag("span", "Changes from ", tag("b", title_of(base.step)), f" {base.step.summary}")
        parts.append(tag(".note.line", text, button("Back to the parent", "baseline", look="link")))
    parts += [note(line) for line in snapshot.explain()]
    if snapshot.step.kind == "input" and not base:
        parts += [tag("h3", "Input, not yet in the state"), tree(session, "input", snapshot.input, open_to=1)]
    elif not changes:
        parts.append(
            empty(
                "The state is the same as at the diff base."
                if base
                else "This step left the state as it was."
            )
        )
    return join(parts, listing(session, changes, snapshot.unpack, blames=True))
