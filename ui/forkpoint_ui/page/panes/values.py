"""Draws the records that stand for the user's values: texts, trees, messages and changes."""

import re
from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    LONGEST_TEXT,
    CallText,
    ChangeList,
    ContentBlock,
    Excerpt,
    MessageOrTree,
    ValueChange,
    ValueRow,
    ValueTree,
    WordDiff,
)
from forkpoint_ui.page.markup import Child, button, join, markdown, more, tag

_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\s]+")
_LONGEST_COPIED = 50_000


def rest_of(excerpt: Excerpt) -> Markup | None:
    return more(excerpt.part, excerpt.hidden, "more characters")


def text(excerpt: Excerpt) -> Markup:
    return join(excerpt.text, rest_of(excerpt))


def source(folds: Folds, part: str, code: str) -> Markup:
    """Code with a button that copies it, which is left out while only its start is shown."""
    size = folds.window(part, LONGEST_TEXT) if len(code) > _LONGEST_COPIED else len(code)
    rest = more(part, len(code) - size, "more characters")
    return tag(".listing", None if rest else button("Copy", "copy"), tag("pre", code[:size]), rest)


def tree(value: ValueTree, tools: Callable[[ValueRow], Child] | None = None) -> Markup:
    """`tools` gives a row's buttons."""

    def lines(row: ValueRow) -> Child:
        buttons = tag("span.tools", tools(row)) if tools else None
        if not row.kind:
            return tag(".line", tag("span.key", f"{row.key}:"), tag("pre", text(row.text)), buttons)
        toggle = button(f"{'▾' if row.inside else '▸'} {row.key}", "flip", row.part, look="quiet.key")
        said = tag("span.grow", tag("span.dim", row.kind), "" if row.inside else f" {row.text.text}")
        return [tag(".line", toggle, said, buttons), tree(row.inside, tools) if row.inside else None]

    return tag(".tree", map(lines, value.rows), more(value.part, value.hidden))


def call_line(call: CallText) -> Markup:
    return tag("pre.call", tag("b", call.name), f"({call.arguments.text})", rest_of(call.arguments))


def _block(block: ContentBlock) -> Markup:
    content = block.text.text
    if block.kind != "image":
        return tag("pre.dim", f"{block.kind}: " if content else f"[{block.kind}]", text(block.text))
    if _INLINE_IMAGE.fullmatch(content):
        return Markup('<img alt="An image in the message" src="{}">').format(content)
    return tag("pre.dim", f"image, not loaded: {content[:200]}")


def card(
    message: MessageOrTree, look: str = "", tools: Child = None, results: Sequence[Child] = ()
) -> Markup:
    """One message. `results` go under its calls, one for each."""
    if isinstance(message, ValueTree):
        return tag(".message", tree(message))
    role = " · ".join(filter(None, (message.role, message.name, "failed" if message.failed else "")))
    details = button("details", "flip", f"{message.part} details", look="quiet")
    said: Child = None
    if content := message.text.text:
        said = tag(".text", markdown(content)) if message.is_markdown else tag("pre", content)
    return tag(
        f".message.{'human' if message.role == 'human' else ''}.{look}",
        tag(".line", tag("span.role.grow", role), tag("span.tools", tools, details)),
        map(_block, message.blocks),
        said,
        rest_of(message.text),
        tree(message.details) if message.details else None,
        ([call_line(call), results[n : n + 1]] for n, call in enumerate(message.calls)),
    )


def _words(words: WordDiff) -> Iterator[Child]:
    for run in words.runs:
        if run.kind != "same":
            yield tag("ins" if run.kind == "added" else "del", text(run.text))
        else:
            yield [run.text.text, [tag("span.dim", " … "), run.end] if run.end else None]
    yield more(words.part, words.hidden)


def _side(value: MessageOrTree | Excerpt | None, kind: str) -> Markup | None:
    if isinstance(value, Excerpt):
        return tag(f"pre.side.{kind}", "+ " if kind == "added" else "− ", text(value))
    if isinstance(value, ValueTree):
        return tag(f".side.{kind}", tree(value))
    return card(value, "new" if kind == "added" else "gone") if value else None


def _change(change: ValueChange, *, blames: bool) -> Markup:
    path, before, after = change.path, change.before, change.after
    tools = [button("blame", "blame", path, look="quiet"), button("pin", "pin", path, look="quiet")]
    head = tag(
        ".line",
        tag("code.cut", path),
        tag(f"span.badge.{change.kind}", change.kind),
        tag("span.tools", tools) if blames and change.is_in_state else None,
    )
    if change.kind == "moved" and isinstance(before, Excerpt) and isinstance(after, Excerpt):
        return tag(".change", head, tag("span.dim", f"from position {before.text} to {after.text}"))
    if change.words:
        return tag(".change", head, tag("pre.side", _words(change.words)))
    return tag(".change", head, _side(before, "removed"), _side(after, "added"))


def changes(found: ChangeList, *, blames: bool = False) -> Markup:
    """Empty if nothing changed."""
    return join((_change(each, blames=blames) for each in found.changes), more(found.part, found.hidden))
