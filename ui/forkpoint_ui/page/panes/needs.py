"""What keeps a snapshot from running: no graph, another graph's thread, or values that a run would lack."""

from collections.abc import Iterator

from markupsafe import Markup

from forkpoint.service.requests.status import EngineStatus
from forkpoint.service.requests.threads import Lack
from forkpoint_ui.page.markup import Child, button, note, prose
from forkpoint_ui.page.session import Session

_ACTIONS = "Replay, Continue, Answer, Edit, Resume as node, Go to and new threads"


def graph_note(status: EngineStatus) -> Markup | None:
    """Why the actions that need a graph are not offered, or would not use the code as it is now."""
    if status.read_only:
        return note(f"History is read-only. {status.read_only}", "warn")
    if status.is_stale and status.is_busy:
        return note("Your code has changed. It is loaded when the runs under way have ended.")
    if status.has_graph:
        return None
    if status.load_error:
        return note(f"{_ACTIONS} need the graph. Mend it and save, and it is loaded again.", "warn")
    return note(
        f"No graph is open. {_ACTIONS} need one: "
        "start Forkpoint in your project as `forkpoint .`, or as `forkpoint agent.py:graph`, "
        "with the same `--db`."
    )


def banners(session: Session) -> Iterator[Child]:
    yield graph_note(session.status)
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


def note_on(lack: Lack | None) -> Markup | None:
    if lack is None:
        return None
    parts: list[Child] = [prose(f"A run from here would lack {lack.text}. ")]
    if lack.has_values:
        parts += [button("Give the values", "form", "context", look="link"), ". "]
    if lack.has_store:
        parts += [
            prose("For the store, start Forkpoint with `--store`, or "),
            button("use an empty store", "empty_store", look="link"),
        ]
    return note(parts, "warn")
