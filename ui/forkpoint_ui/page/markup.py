"""Builds the panes' HTML. Whatever is not already `Markup` is escaped, so stored text stays text."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from datetime import datetime
from typing import Any, TypeAlias

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

Child: TypeAlias = "str | Iterable[Child] | None"

_OFFLINE = ContextVar("forkpoint_offline", default=False)
_OFFLINE_ACTS = {"jump", "tab", "pane", "play", "svg", "copy", "show_all", "whole", "link", "theme"}
_NAMING_ACTS = {"node", "edit_argument"}
"""Their buttons' labels are part of what a pane says."""
_ACTIVE = re.compile(r"[\\`*\[\]<>#$~&|]|:(?=\S)|(?<![^\W_])_|_(?![^\W_])")
_IN_AN_ADDRESS = re.compile(r"(?<=\w)(?=@|://)|(?<=www)(?=\.)", re.IGNORECASE)
"""Streamlit makes a link of an address even if it is escaped, but not if an unseen character parts it."""


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """Draw for an exported file, which has no engine to ask, follows no link, and is read another day."""
    token = _OFFLINE.set(True)
    try:
        yield
    finally:
        _OFFLINE.reset(token)


def is_offline() -> bool:
    return _OFFLINE.get()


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
    if is_offline() and (act not in _OFFLINE_ACTS or (act, argument) == ("tab", "prompt")):
        if act == "more":
            return tag("span.dim", label, title=title or None)
        return join(label if act in _NAMING_ACTS else None)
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


@functools.cache
def _parser(has_links: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    return parser.disable(["image"] if has_links else ["image", "link", "autolink", "reference"])


@functools.lru_cache(512)
def _rendered(text: str, has_links: bool) -> Markup:
    html = _parser(has_links).render(text)
    return Markup(html.replace("<a href=", '<a target="_blank" rel="noreferrer" href='))


def markdown(text: str) -> Markup:
    return _rendered(text, not is_offline())


def more(part: str, hidden: int, what: str = "more") -> Markup | None:
    if hidden > 0 and is_offline():
        return tag("span.more.dim", f"Cut here: this file leaves out {hidden:,} {what}.")
    return button(f"Show {what} ({hidden:,} left)", "more", part, look="link.more") if hidden > 0 else None


def clock(moment: datetime | None) -> str:
    if moment is None:
        return ""
    local = moment.astimezone()
    is_today = local.date() == datetime.now().date() and not is_offline()
    return local.strftime("%H:%M:%S" if is_today else "%b %d %H:%M")


def label(text: str) -> str:
    """Text for a Streamlit widget's label, where Markdown is always interpreted."""
    line = _IN_AN_ADDRESS.sub("\N{WORD JOINER}", " ".join(text.split())[:200])
    return _ACTIVE.sub(r"\\\g<0>", line)
