"""Recognises the values that agents often hold: to-do lists, files, lists of like records and Markdown."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from forkpoint.messages import chat
from forkpoint.values import images
from forkpoint.values.plain import Thaw, brief, parts_of, text_of

FILES = "files"
"""The key under which `deepagents` keeps its files by path."""

_STATUSES = ("pending", "in_progress", "completed", "cancelled")
_MOST_TODOS = 500
_ABOUT_A_FILE = {"encoding", "created_at", "modified_at"}
_MOST_COLUMNS = 30
_TABLE_RULE = re.compile(r"\|.*\n *\|? *:?-+:? *\|[-:| ]*$", re.MULTILINE)
_MARKDOWN_SIGNS = [
    re.compile(sign, re.MULTILINE)
    for sign in (
        r"^#{1,6} \S",
        r"^##+ \S",
        r"(?<!\S)\*\*\w[^*\n]*\*\*",
        r"^(?:[-*]|\d+\.) \S",
        r"^```",
        r"\]\(http",
    )
]
_SAMPLE = 4000


class Todo(NamedTuple):
    content: str
    status: str
    rest: str = ""
    """Its other fields."""


def todos(value: Any, thaw: Thaw) -> list[Todo] | None:
    if type(value) is not list or not 0 < len(value) <= _MOST_TODOS:
        return None
    found = []
    for item in value:
        fields = parts_of(thaw(item))
        if not isinstance(fields, Mapping):
            return None
        content, status = fields.get("content"), fields.get("status")
        if not (isinstance(content, str) and isinstance(status, str) and status in _STATUSES):
            return None
        others = (key for key in fields if key not in ("content", "status"))
        rest = ", ".join(f"{text_of(key)}: {brief(fields[key], 200, thaw)}" for key in others)
        found.append(Todo(content, status, rest))
    return found


class File(NamedTuple):
    content: str
    about: Mapping[str, Any]

    @property
    def is_binary(self) -> bool:
        return self.about.get("encoding") == "base64"


def file(value: Any, at: Sequence[Any] = ()) -> File | None:
    """`deepagents` has stored a file as bare text, as a record of lines, and as a record of text."""
    if isinstance(value, str):
        return File(value, {}) if len(at) > 1 and at[-2] == FILES and isinstance(at[-1], str) else None
    if type(value) is not dict or not 1 < len(value) <= 4 or value.keys() - _ABOUT_A_FILE != {"content"}:
        return None
    content = value["content"]
    if type(content) is list and all(isinstance(line, str) for line in content):
        content = "\n".join(content)
    about = {key: item for key, item in value.items() if key != "content"}
    return File(content, about) if isinstance(content, str) else None


def records(items: Sequence[Any], thaw: Thaw) -> tuple[list[Any], list[Mapping[Any, Any]]] | None:
    """The columns and rows, if the items are records with mostly the same fields and mostly flat values."""
    rows: list[Mapping[Any, Any]] = []
    for item in map(thaw, items):
        fields = parts_of(item)
        if not isinstance(fields, Mapping) or chat.fields_of(item) or images.in_block(item):
            return None
        kind = fields.get("type")
        if isinstance(kind, str) and kind in (*chat.CALL_BLOCKS, *chat.TEXT_BLOCKS):
            return None
        rows.append(fields)
    columns = [*dict.fromkeys(key for row in rows for key in row)]
    if len(rows) < 2 or not 1 < len(columns) <= _MOST_COLUMNS:
        return None
    if any(3 * len(row) < 2 * len(columns) for row in rows):
        return None
    nested = {key for row in rows for key, cell in row.items() if parts_of(thaw(cell))}
    return (columns, rows) if 3 * len(nested) <= len(columns) else None


def is_markdown(text: str) -> bool:
    """It takes a table or two other signs, since code and logs also have lines that begin with `#`."""
    start = text[:_SAMPLE]
    has_table = "-|" in start.replace(" ", "").replace(":", "") and _TABLE_RULE.search(start)
    return bool(has_table) or sum(bool(sign.search(start)) for sign in _MARKDOWN_SIGNS) > 1
