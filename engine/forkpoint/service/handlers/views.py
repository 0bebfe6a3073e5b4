"""Decides what a value is, and makes the record that shows it. Only what is open gets decoded."""

import functools
import itertools
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from forkpoint.history.lines import counted
from forkpoint.service.handlers import listings
from forkpoint.service.handlers.listings import excerpt
from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    LONGEST_TEXT,
    Excerpt,
    Picture,
    Prose,
    RawText,
    RawTexts,
    Table,
    TableRow,
    ValueRow,
    ValueTree,
    View,
    ViewBody,
    all_of,
    columns_of,
    raw_of,
    tree_of,
)
from forkpoint.values import frames, images, json_text, paths, shapes
from forkpoint.values.plain import DEEPEST, Thaw, brief, parts_of, text_of, type_label, untouched

_ITEMS = 40
_ROWS = 10
_COLUMNS = 30
_CELL = 90
_AMONG_OTHERS = 1200
_INLINE = 300
_FEW = 3
_PICTURE_BYTES = 1_500_000
_LONGEST_COPIED = 100_000


@dataclass(frozen=True)
class Spot:
    """A place in one tree."""

    name: str
    """Tells this tree's parts from others'."""
    at: tuple[Any, ...] = ()
    opens: int = 0
    """How many levels below it start out open."""
    has_path: bool = True

    @property
    def part(self) -> str:
        return f"{self.name} {paths.write(self.at)}"

    def inner(self, key: Any) -> "Spot":
        return replace(self, at=(*self.at, key), opens=self.opens - 1)


class _Form(NamedTuple):
    caption: str
    body: Callable[[], ViewBody]
    raw: str | None = None
    """If it is not the value itself."""


class Viewer:
    def __init__(self, folds: Folds, thaw: Thaw = untouched, *, only_trees: bool = False) -> None:
        self.folds, self.thaw, self.only_trees = folds, thaw, only_trees
        self._picture_room = _PICTURE_BYTES

    def tree(self, spot: Spot, value: Any) -> ValueTree:
        parts = parts_of(value) or {"value": value}
        items = enumerate(parts) if isinstance(parts, list) else parts.items()
        shown = itertools.islice(items, self.folds.window(spot.part, _ITEMS))
        crowded = is_crowded(spot, parts)
        rows = tuple(self.row(spot.inner(key), self.thaw(item), crowded) for key, item in shown)
        return ValueTree(spot.part, rows, len(parts) - len(rows))

    def view(self, spot: Spot, value: Any) -> View | None:
        """None for a value that reads best as a plain tree, or in one line."""
        form = self._form(spot, value) or self._list_form(spot, value)
        return form and self._view(spot, value, form)

    def text(self, spot: Spot, text: str, *, is_prose: bool) -> View:
        """A message's text. Prose is always read as Markdown."""
        form = self._data_in(spot, text)
        if form is None:
            is_markdown, size = (
                is_prose or shapes.is_markdown(text),
                LONGEST_TEXT if is_prose else _AMONG_OTHERS,
            )
            return View(spot.part, self._prose(spot, text, size, is_markdown=is_markdown))
        return self._view(spot, text, form)

    def raw(self, part: str, value: Any, label: str = "") -> RawText:
        """A text as it is, and any other value as JSON."""
        text = value if isinstance(value, str) else json_text.written(value, self.thaw)
        shown = excerpt(self.folds, f"{raw_of(part)} {label}", text)
        is_sent = len(text) <= _LONGEST_COPIED or not shown.hidden or self.folds.is_open(all_of(shown.part))
        return RawText(shown, text if is_sent else None, label)

    def raw_view(self, part: str, value: Any, caption: str = "") -> View:
        return View(part, RawTexts((self.raw(part, value),)), caption)

    def picture(self, part: str, image: images.Image) -> Picture:
        part, about = f"{part} picture", f"{image.format.upper()} image, {counted(image.size, 'byte')}"
        if image.size > self._picture_room and not self.folds.is_open(part, self.folds.is_whole):
            return Picture(part, about, is_held_back=True)
        self._picture_room -= image.size
        return Picture(part, about, f"data:image/{image.format};base64,{image.base64}")

    def table(self, part: str, items: Sequence[Any], start: int = 0) -> Table | None:
        found = shapes.records(items[: self.folds.window(part, _ROWS)], self.thaw)
        if found is None:
            return None
        columns, records = found
        rows = tuple(
            TableRow(
                str(number),
                tuple(
                    self._cell(f"{part} {number} {n}", record[key]) if key in record else None
                    for n, key in enumerate(columns)
                ),
            )
            for number, record in enumerate(records, start)
        )
        return Table(part, tuple(map(text_of, columns)), rows, len(items) - len(rows))

    def row(self, spot: Spot, item: Any, crowded: bool) -> ValueRow:
        part, parts, form = spot.part, parts_of(item), self._form(spot, item)
        path = paths.write(spot.at) if spot.has_path else ""
        row = functools.partial(ValueRow, text_of(spot.at[-1]), part, path, is_list=type(item) is list)
        if not parts and not form:
            is_text = isinstance(item, str | json_text.Literal)
            text = f'"{item}"' if isinstance(item, str) else str(item) if is_text else brief(item, _INLINE)
            return row(excerpt(self.folds, part, text))
        kind = form.caption if form else _kind(item, len(parts or ()))
        # A text or a picture is a leaf, so it opens with what holds it.
        starts_open = spot.opens >= -1 and not crowded if form else spot.opens >= 0
        shown = item if form is None or form.raw is None else form.raw
        if self.folds.is_open(raw_of(part)):
            return row(Excerpt(""), kind, view=self.raw_view(part, shown))
        said = Excerpt("")
        if not self.folds.is_open(part, starts_open):
            is_binary = form and (images.read(shown) or images.in_block(shown) or frames.is_frame(shown))
            said = Excerpt("" if is_binary else brief(shown, 90, self.thaw))
            if not self.folds.is_whole or len(spot.at) >= DEEPEST:
                return row(said, kind)
            row = functools.partial(row, is_shut=True)
        if form := form or self._list_form(spot, item):
            return row(said, form.caption, view=self._view(spot, item, form))
        return row(said, kind, inside=self.tree(spot, item))

    def _view(self, spot: Spot, value: Any, form: _Form) -> View:
        part = spot.part
        if self.folds.is_open(raw_of(part)):
            return self.raw_view(part, value if form.raw is None else form.raw, form.caption)
        inner = json_text.read(value) if isinstance(value, str) else value
        body = form.body()
        has_tree = bool(parts_of(inner)) and not isinstance(body, ValueTree)
        if has_tree and self.folds.is_open(tree_of(part)):
            body = self.tree(replace(spot, has_path=spot.has_path and inner is value), inner)
        return View(part, body, form.caption, has_tree)

    def _form(self, spot: Spot, value: Any) -> _Form | None:
        """The forms that can be told without decoding any of the value's parts."""
        if self.only_trees:
            return None
        if file := shapes.file(value, spot.at):
            return self._file(spot, file)
        if isinstance(value, str):
            return self._data_in(spot, value) or self._long_text(spot, value)
        if frame := frames.read(value):
            caption = f"DataFrame, {counted(frame.length, 'row')}, {counted(len(frame.columns), 'column')}"
            raw = frames.as_csv(frame) if self.folds.is_open(raw_of(spot.part)) else None
            return _Form(caption, lambda: self._frame(spot.part, frame), raw)
        held = images.in_block(value)
        if form := self._image(spot, value if held is None else held):
            return form
        if held is None:
            return None
        where = held[:200] if isinstance(held, str) else brief(held)
        return _Form("image", lambda: Picture(spot.part, f"image, not loaded: {where}"))

    def _list_form(self, spot: Spot, value: Any) -> _Form | None:
        if self.only_trees or type(value) not in (list, tuple):
            return None
        if todos := shapes.todos(value, self.thaw):
            return _Form(listings.progress(todos), lambda: listings.checklist(self.folds, spot.part, todos))
        table = self.table(spot.part, value)
        return _Form(f"table of {counted(len(value), 'row')}", lambda: table) if table else None

    def _image(self, spot: Spot, value: Any) -> _Form | None:
        image = images.read(value)
        return image and _Form(f"{image.format.upper()} image", lambda: self.picture(spot.part, image))

    def _data_in(self, spot: Spot, text: str) -> _Form | None:
        data = json_text.read(text)
        if not data:
            return self._image(spot, text)
        opens = 1 if isinstance(data, dict) or len(data) <= _FEW else 0
        inside = replace(spot, opens=opens, has_path=False)
        form = self._form(inside, data) or self._list_form(inside, data)
        if form:
            return _Form(f"JSON, {form.caption}", form.body)
        size = counted(len(data), "key" if isinstance(data, dict) else "item")
        return _Form(f"JSON, {size}", lambda: self.tree(inside, data))

    def _long_text(self, spot: Spot, text: str) -> _Form | None:
        is_markdown = "\n" in text and shapes.is_markdown(text)
        if len(text) <= _INLINE and not is_markdown and ";base64," not in text:
            return None
        caption = f"{'Markdown' if is_markdown else 'text'}, {counted(len(text), 'character')}"
        return _Form(caption, lambda: self._prose(spot, text, _AMONG_OTHERS, is_markdown=is_markdown))

    def _prose(self, spot: Spot, text: str, size: int, *, is_markdown: bool) -> Prose:
        text, found = images.taken_out(text)
        shown = excerpt(self.folds, spot.part, text, size)
        in_view = enumerate(found[: shown.text.count("[picture ")])
        return Prose(shown, is_markdown, tuple(self.picture(f"{spot.part} {n}", each) for n, each in in_view))

    def _file(self, spot: Spot, file: shapes.File) -> _Form:
        part, text = spot.part, file.content
        if form := self._image(spot, text):
            return form._replace(raw=text)
        if file.is_binary:
            size = counted(len(text.rstrip("=")) * 3 // 4, "byte")
            return _Form(f"binary file, {size}", lambda: Prose(Excerpt("")), text)
        caption = f"file, {counted(len(listings.lines_of(text)), 'line')}"
        return _Form(caption, lambda: listings.lines(self.folds, part, text), text)

    def _frame(self, part: str, frame: frames.Frame) -> Table:
        height, width = self.folds.window(part, _ROWS), self.folds.window(columns_of(part), _COLUMNS)
        rows = tuple(
            TableRow(
                self._cell_text(frame.labels(row)),
                tuple(
                    self._cell(f"{part} {row} {n}", cells(row)) for n, cells in enumerate(frame.cells[:width])
                ),
            )
            for row in range(min(height, frame.length))
        )
        columns = tuple(map(self._cell_text, frame.columns[:width]))
        return Table(part, columns, rows, frame.length - len(rows), len(frame.columns) - len(columns))

    def _cell_text(self, value: Any) -> str:
        return str(value) if isinstance(value, str | json_text.Literal) else brief(value, _CELL, self.thaw)

    def _cell(self, part: str, value: Any) -> Excerpt | Picture:
        if image := images.read(value):
            return self.picture(part, image)
        return excerpt(self.folds, part, self._cell_text(value), _CELL)


def is_crowded(spot: Spot, parts: Sized) -> bool:
    """Whether there are so many items or files here that long ones start out closed."""
    return len(parts) > _FEW and (isinstance(parts, list) or spot.at[-1:] == (shapes.FILES,))


def _kind(value: Any, size: int) -> str:
    return type_label(value) + (f" of {size:,}" if type(value) in (list, dict, set, tuple) else "")
