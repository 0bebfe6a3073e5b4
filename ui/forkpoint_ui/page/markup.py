"""Builds the panes' HTML. Whatever is not already `Markup` is escaped, so stored text stays text."""

import functools
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeAlias

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

Child: TypeAlias = "str | Iterable[Child] | None"

_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)
_ACTIVE = re.compile(r"[\\`*\[\]<>#$~&|]|:(?=\S)|(?<![^\W_])_|_(?![^\W_])")
_IN_AN_ADDRESS = re.compile(r"(?<=\w)(?=@|://)|(?<=www)(?=\.)", re.IGNORECASE)
"""Streamlit makes a link of an address even if it is escaped, but not if an unseen character parts it."""


def _text(child: Child) -> str:
    if isinstance(child, str):
        return escape(child)
    return "".join(map(_text, child)) if child else ""


def tag(name: str, *children: Child, **attributes: Any) -> Markup:
    """An element, named with its classes as in `span.chip.ran`. Underscores in attributes become dashes."""
    name, _, classes = name.partition(".")
    pairs = {"class": classes.replace(".", " ").strip() or None, **attributes}.items()
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"' for key, value in pairs if value is not None
    )
    return Markup(f"<{name or 'div'}{written}>{_text(children)}</{name or 'div'}>")


def join(*children: Child) -> Markup:
    return Markup(_text(children))


def button(
    label: Child, act: str, argument: str = "", *, look: str = "", key: str | None = None, title: str = ""
) -> Markup:
    """A click, or its key, sends `act` to `events`."""
    hint = " ".join(filter(None, (title, key and f"({key.upper() if len(key) == 1 else key})"))) or None
    return tag(
        f"button.{look}", label, type="button", data_act=act, data_arg=argument, data_key=key, title=hint
    )


def prose(text: str) -> Markup:
    """One of Forkpoint's own messages, in which backticks mark names."""
    return join(tag("code", piece) if number % 2 else piece for number, piece in enumerate(text.split("`")))


def note(text: Child, kind: str = "info") -> Markup:
    return tag(
        f".note.{kind}", prose(text) if type(text) is str else text, role="alert" if kind == "error" else None
    )


def empty(text: str) -> Markup:
    return tag(".empty", prose(text))


@functools.lru_cache(512)
def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text).replace("<a href=", '<a target="_blank" rel="noreferrer" href='))


def more(part: str, hidden: int, what: str = "more") -> Markup | None:
    return button(f"Show {what} ({hidden:,} left)", "more", part, look="link.more") if hidden > 0 else None


def clock(moment: datetime | None) -> str:
    if moment is None:
        return ""
    local = moment.astimezone()
    return local.strftime("%H:%M:%S" if local.date() == datetime.now().date() else "%b %d %H:%M")


def label(text: str) -> str:
    """Text for a Streamlit widget's label, where Markdown is always interpreted."""
    line = _IN_AN_ADDRESS.sub("\N{WORD JOINER}", " ".join(text.split())[:200])
    return _ACTIVE.sub(r"\\\g<0>", line)
