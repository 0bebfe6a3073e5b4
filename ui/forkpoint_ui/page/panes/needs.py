"""What keeps a snapshot from running: its thread is another graph's, or the run would lack something."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint import Lacking, Snapshot
from forkpoint.service.handlers.threads import lack_record
from forkpoint.service.requests.threads import Lack
from forkpoint_ui.page.markup import Child, button, note, prose
from forkpoint_ui.page.session import Session


def can_run(session: Session) -> bool:
    """Whether the open thread can be run and changed at all."""
    return session.can_run


def banners(session: Session, snapshot: Snapshot | None = None) -> Iterator[Child]:
    if other := session.thread_facts.foreign:
        is_open = other.graph in session.project.graphs
        yield note(
            [
                prose(f"This thread {other.reason}. It is shown as stored, and cannot be run here. "),
                button(f"Open it under {other.graph}", "open_under", other.graph, look="link")
                if is_open
                else button("This is its graph: only the code has changed", "adopt", look="link"),
            ],
            "warn",
        )
    elif snapshot:
        yield note_on(snapshot.lacking())


def note_on(lacking: Lack | Lacking | None) -> Markup | None:
    lacking = lack_record(lacking) if isinstance(lacking, Lacking) else lacking
    if not lacking:
        return None
    parts: list[Child] = [prose(f"A run from here would lack {lacking.text}. ")]
    if lacking.has_values:
        parts += [button("Give the values", "form", "context", look="link"), ". "]
    if lacking.has_store:
        parts += [
            prose("For the store, start Forkpoint with `--store`, or "),
            button("use an empty store", "empty_store", look="link"),
        ]
    return note(parts, "warn")
