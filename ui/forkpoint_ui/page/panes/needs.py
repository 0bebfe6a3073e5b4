"""What keeps a snapshot from running: its thread is another graph's, or the run would lack something."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint import Lacking, Snapshot
from forkpoint_ui.page.markup import Child, button, note, prose
from forkpoint_ui.page.session import Session


def can_run(session: Session) -> bool:
    """Whether the open thread can be run and changed at all."""
    return session.debugger.has_graph and not (session.thread and session.thread.other_graph)


def banners(session: Session, snapshot: Snapshot) -> Iterator[Child]:
    if other := snapshot.thread.other_graph:
        is_open = other.name in session.project.graphs
        yield note(
            [
                prose(f"This thread {other}. It is shown as stored, and cannot be run here. "),
                button(f"Open it under {other.name}", "open_under", other.name or "", look="link")
                if is_open
                else button("This is its graph: only the code has changed", "adopt", look="link"),
            ],
            "warn",
        )
    else:
        yield note_on(snapshot.lacking())


def note_on(lacking: Lacking) -> Markup | None:
    if not lacking:
        return None
    parts: list[Child] = [prose(f"A run from here would lack {lacking}. ")]
    if lacking.context or lacking.configurable:
        parts += [button("Give the values", "form", "context", look="link"), ". "]
    if lacking.store:
        parts += [
            prose("For the store, start Forkpoint with `--store`, or "),
            button("use an empty store", "empty_store", look="link"),
        ]
    return note(parts, "warn")
