"""A thread's row in a list, read without opening the thread."""

from dataclasses import dataclass

from forkpoint.errors import DamagedError
from forkpoint.history import status, summary, timeline
from forkpoint.opened import Opened


@dataclass(frozen=True)
class Overview:
    """A thread's row in a list."""

    status: str
    title: str
    """Its first message or input."""


def overview_of(opened: Opened, thread: str) -> Overview:
    source, codec = opened.source, opened.workspace.codec
    if source and not opened.workspace.stamp(thread) and (glance := source.glance(thread)):
        first = (
            {k: v[:1] if type(v) is list else v for k, v in glance[1].items()}
            if isinstance(glance[1], dict)
            else None
        )
        return Overview(glance[0], summary.of_input(first, codec))
    # A page of threads must not push the open one out of memory.
    history = opened.unshared_history(thread)
    try:
        history.refresh()
        entries = history.ledger.entries()
        title = timeline.step_of(history.at(entries[min(entries)])).summary if entries else ""
        return Overview(
            status.status(history.without_state().at(entries[max(entries)])).name if entries else "running",
            title,
        )
    except DamagedError as error:
        return Overview("damaged", str(error))
