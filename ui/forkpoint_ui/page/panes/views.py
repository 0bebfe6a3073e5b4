"""Draws a value in the form that the engine chose: tree, table, checklist, file, picture or text."""

import json
import re
from collections.abc import Callable, Iterator
from typing import assert_never

from markupsafe import Markup

from forkpoint.service.requests.values import (
    Checklist,
    ChecklistItem,
    Excerpt,
    Picture,
    Prose,
    RawText,
    RawTexts,
    SkippedLines,
    Table,
    TextLine,
    TextLines,
    ValueRow,
    ValueTree,
    View,
    WordDiff,
    all_of,
    columns_of,
    raw_of,
    tree_of,
)
from forkpoint_ui.page.markup import Child, button, is_offline, join, markdown, more, tag

RowTools = Callable[[ValueRow], Child]

_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_BOXES = {"pending": "", "in_progress": "…", "completed": "✓", "cancelled": "×"}
_SIGNS = {"same": "", "removed": "−", "added": "+"}


def rest_of(excerpt: Excerpt) -> Markup | None:
    return more(excerpt.part, excerpt.hidden, "more characters")


def text(excerpt: Excerpt) -> Markup:
    return join(excerpt.text, rest_of(excerpt))


def copy_button(whole: str) -> Markup:
    """The text goes as JSON, since HTML would change its line endings."""
    return button("Copy", "copy", json.dumps(whole))


def raw_switch(part: str, *, is_raw: bool) -> Markup:
    return button("formatted" if is_raw else "raw", "flip", raw_of(part), look="quiet.switch")


def switches(view: View, *, has_raw: bool = True) -> Iterator[Child]:
    if view.has_tree:
        is_tree = isinstance(view.body, ValueTree)
        yield button("formatted" if is_tree else "tree", "flip", tree_of(view.part), look="quiet.switch")
    if has_raw:
        yield raw_switch(view.part, is_raw=isinstance(view.body, RawTexts))


def _branch(row: ValueRow) -> Markup:
    """A row that the browser opens and closes by itself."""
    said = tag("span.grow", tag("span.dim", row.kind), tag("span.brief", f" {row.text.text}"))
    if row.view:
        inside = tag(".inside", body(row.view))
    else:
        inside = tree(row.inside) if row.inside else tag(".inside.dim", "Cut here: it is nested too deeply.")
    summary = tag("summary.line", tag("span.key", row.key), said)
    return tag("details.branch", summary, inside, open=None if row.is_shut else "", data_part=row.part)


def tree_row(row: ValueRow, tools: RowTools | None = None) -> Child:
    own = tools(row) if tools and row.path else None
    if not row.kind:
        key = tag("span.key", f"{row.key}:", title=row.key)
        return tag(".line", key, tag("pre", text(row.text)), tag("span.tools", own) if own else None)
    if is_offline():
        return _branch(row)
    view, is_open = row.view, row.inside or row.view
    shut = raw_of(row.part) if view and isinstance(view.body, RawTexts) else row.part
    toggle = button(f"{'▾' if is_open else '▸'} {row.key}", "flip", shut, look="quiet.key")
    said = tag("span.grow", tag("span.dim", row.kind), "" if is_open else f" {row.text.text}")
    if view:
        ends = tag("span.ends", tag("span.tools", own), switches(view))
        return [tag(".line", toggle, said, ends), tag(".inside", body(view, tools))]
    ends = tag("span.ends", tag("span.tools", own, raw_switch(row.part, is_raw=False)))
    return [tag(".line", toggle, said, ends), tree(row.inside, tools) if row.inside else None]


def tree(value: ValueTree, tools: RowTools | None = None) -> Markup:
    """`tools` gives the buttons of a row that has a path."""
    return tag(".tree", (tree_row(row, tools) for row in value.rows), more(value.part, value.hidden))


def body(view: View, tools: RowTools | None = None) -> Markup:
    match shown := view.body:
        case ValueTree():
            return tree(shown, tools)
        case Prose():
            return _prose(shown)
        case Picture():
            return _picture(shown)
        case Table():
            return _table(shown)
        case Checklist():
            return join(tag("ul.checklist", map(_todo, shown.items)), more(shown.part, shown.hidden))
        case TextLines():
            return _lines(shown)
        case WordDiff():
            return tag("pre.side", _words(shown))
        case RawTexts():
            return join(map(_raw, shown.texts))
        case _:
            assert_never(shown)


def _prose(prose: Prose) -> Markup:
    content = prose.text.text
    said = tag(".text", markdown(content)) if prose.is_markdown else tag("pre", tag("span", content))
    return join(said, rest_of(prose.text), map(_picture, prose.pictures))


def _picture(picture: Picture) -> Markup:
    if picture.is_held_back:
        return button(f"Show the {picture.about}", "flip", picture.part, look="link.more")
    if not _INLINE_IMAGE.fullmatch(picture.address):
        return tag("pre.dim", picture.about)
    return Markup('<img class="picture" alt="{0}" title="{0}" src="{1}">').format(
        picture.about, picture.address
    )


def _cell(cell: Excerpt | Picture | None) -> Markup:
    if cell is None:
        return tag("td.absent", title="This record has no such field")
    if isinstance(cell, Picture):
        return tag("td", _picture(cell))
    hint = f"Show more characters ({cell.hidden:,} left)"
    rest = button("…", "more", cell.part, look="link", title=hint) if cell.hidden else None
    look = ".long.wide" if len(cell.text) > 60 else ".long" if len(cell.text) > 24 else ""
    return tag(f"td{look}", cell.text, rest)


def _table(table: Table) -> Markup:
    heading = tag("tr", tag("th"), (tag("th", name) for name in table.columns))
    rows = (tag("tr", tag("td.dim", row.label), map(_cell, row.cells)) for row in table.rows)
    return join(
        tag(".grid", tag("table", tag("thead", heading), tag("tbody", rows))),
        more(table.part, table.hidden, "more rows"),
        more(columns_of(table.part), table.hidden_columns, "more columns"),
    )


def _todo(item: ChecklistItem) -> Markup:
    status, change = item.status.replace("_", " "), item.change
    badge = tag("span.badge.running", status) if item.status == "in_progress" else None
    if change in ("added", "removed"):
        badge = join(badge, tag(f"span.badge.{change}", change))
    elif change:
        badge = tag("span.badge.changed", f"{change.replace('_', ' ')} → {status}")
    return tag(
        f"li.{item.status}.{'dropped' if change == 'removed' else ''}",
        tag("span.box", _BOXES[item.status], role="img", aria_label=status, title=status),
        tag("span.what", text(item.text), tag("span.dim", f" {item.rest}") if item.rest else None),
        badge,
    )


def _lines(listed: TextLines) -> Markup:
    lines = [each for each in listed.lines if isinstance(each, TextLine)]
    has_old, has_new = any(each.old for each in lines), any(each.new for each in lines)
    has_signs = any(each.kind != "same" for each in lines)

    def row(line: TextLine | SkippedLines) -> Markup:
        if isinstance(line, SkippedLines):
            rest = button(f"{line.count:,} unchanged lines", "more", line.part, look="quiet")
            return tag("tr.gap", tag("td", rest, colspan=4))
        content, (start, end) = line.text.text, line.differs
        marked = tag("mark", content[start:end]) if start < end else None
        return tag(
            f"tr.{line.kind}",
            tag("td.number", data_text=line.old) if has_old else None,
            tag("td.number", data_text=line.new) if has_new else None,
            tag("td.sign", _SIGNS[line.kind]) if has_signs else None,
            tag("td", content[:start], marked, content[end:], rest_of(line.text)),
        )

    table = tag("table.lines", map(row, listed.lines)) if listed.lines else tag(".dim", "It is empty.")
    return join(table, more(listed.part, listed.hidden, "more lines"))


def _words(words: WordDiff) -> Iterator[Child]:
    for run in words.runs:
        if run.kind != "same":
            yield tag("ins" if run.kind == "added" else "del", text(run.text))
        else:
            yield [run.text.text, [tag("span.dim", " … "), run.end] if run.end else None]
    yield more(words.part, words.hidden)


def _raw(raw: RawText) -> Markup:
    if raw.whole is None:
        copy = button("Load all to copy", "flip", all_of(raw.text.part))
    else:
        copy = copy_button(raw.whole)
    label = tag(".role", raw.label) if raw.label else None
    return tag(".listing.raw", copy, label, tag("pre", tag("span", raw.text.text)), rest_of(raw.text))
