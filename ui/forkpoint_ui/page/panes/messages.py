"""Messages as a readable chat, with each tool call beside its result."""

from collections.abc import Sequence

from markupsafe import Markup

from forkpoint.service.records import Folds
from forkpoint.service.requests.inspector import ChatEntry, ChatWindow
from forkpoint.service.requests.values import RAW_TEXT
from forkpoint_ui.page.markup import button, empty, join, more, tag
from forkpoint_ui.page.panes.controls import Controls
from forkpoint_ui.page.panes.values import card


def entry(shown: ChatEntry, controls: Controls) -> Markup:
    tools = [button("blame", "blame", shown.path, look="quiet")]
    if controls.can_run:
        tools.append(button("edit", "form", f"edit {shown.path}", look="quiet"))
    results = [entry(result, controls) if result else None for result in shown.results]
    return card(shown.message, "new" if shown.is_new else "", tools, results, edits=controls.can_run)


def chats(windows: Sequence[ChatWindow], controls: Controls, folds: Folds) -> Markup:
    if not windows:
        return empty("This snapshot holds no messages.")
    shown = [
        [
            tag("h3", window.key) if len(windows) > 1 else None,
            more(window.part, window.earlier, "earlier messages"),
            [entry(each, controls) for each in window.entries],
        ]
        for window in windows
    ]
    other = "Show formatted" if folds.is_open(RAW_TEXT) else "Show raw text"
    return join(shown, tag(".line", tag("span.grow"), button(other, "flip", RAW_TEXT, look="quiet")))
