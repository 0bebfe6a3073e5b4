"""A thread's row in a list, read without opening the thread."""

from dataclasses import dataclass, replace

from forkpoint.errors import DamagedError
from forkpoint.history import failures, questions, status, summary, timeline
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History
from forkpoint.history.tree import Entry
from forkpoint.opening.opened import Opened
from forkpoint.opening.titles import title_of
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.source import Source
from forkpoint.workspace.workspace import Workspace


@dataclass(frozen=True)
class Overview:
    """A thread's row in a list. For a thread that the app wrote, status and title are the app's."""

    status: str
    title: str
    """Its first message or input."""
    local: str = ""
    """In a thread that the app wrote: the status of the newest snapshot made here, if there is one."""
    failure: str = ""
    """In a failed thread, the call or node that failed, after the subagents that it ran in."""


def overview_of(opened: Opened, thread: str, head: str | None = None) -> Overview:
    """`head` is the thread's newest checkpoint as a listing gave it."""
    source, stamp = opened.source, opened.workspace.stamp(thread)
    known = opened.listed.overviews.get(thread)
    if known and known[0] == (head, stamp):
        return known[1]
    try:
        overview = (_glance(opened, source, thread) if source and not stamp else None) or _read(
            opened, thread
        )
    except DamagedError as error:
        return Overview("damaged", str(error))
    # A finished thread changes only by gaining a snapshot.
    if head and overview.status == "done" and overview.local in ("", "done"):
        opened.listed.overviews[thread] = (head, stamp), overview
    return overview


def _glance(opened: Opened, source: Source, thread: str) -> Overview | None:
    if (glance := source.glance(thread)) is None:
        return None
    name, values = glance
    is_keyed = isinstance(values, dict)
    first = {k: v[:1] if type(v) is list else v for k, v in values.items()} if is_keyed else None
    codec = opened.workspace.codec
    return Overview(name, title_of(first, codec) or summary.of_input(first, codec))


def _status(history: History, entry: Entry) -> str:
    return status.status(history.without_state().at(entry)).name


def status_at(history: History, head: Entry) -> str:
    """The status of a thread with this head."""
    name = _status(history, head)
    if name == "past" and not head.ours:
        # In an import, a branch made here has continued the app's last step.
        return "paused" if questions.interrupts(history.at(head)) else "unfinished"
    return name


def _failure(history: History, entry: Entry, status_name: str) -> str:
    first = next(failures.failures(history.at(entry)), None) if status_name == "failed" else None
    return " › ".join(first.names) if first else ""


def _read(opened: Opened, thread: str) -> Overview:
    # A page of threads must not push the open one out of memory.
    history = opened.unshared_history(thread)
    head, source = opened.head(history), opened.source
    if head is None:
        return Overview("running", "")
    if head.ours:
        name = _status(history, head)
        return Overview(name, _title(history), failure=_failure(history, head, name))
    newest = next((entry for entry in reversed(history.ledger.ordered()) if entry.ours), None)
    local = _status(history, newest) if newest else ""
    if source and head.reader is source and newest:
        if glance := _glance(opened, source, thread):
            return replace(glance, local=local)
        nothing = Workspace(opened.database, "", "", history.codec)
        history = History(Ledger(thread, source, nothing), history.program)
        head = history.entry(head.id, "")
    name = status_at(history, head)
    return Overview(name, _title(history), local, _failure(history, head, name))


def _title(history: History) -> str:
    first = history.at(history.ledger.ordered()[0])
    step = timeline.step_of(first)
    if step.kind != "input" or step.mark == "damaged" or timeline.gist_of(history, step).role:
        return step.summary
    return title_of(checkpoints.values(first.checkpoint).get(layout.START), history.codec) or step.summary
