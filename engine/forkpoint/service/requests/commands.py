"""Whole reports, for a front that prints once and has no folds. A user's value crosses as JSON text.

Threads and snapshots are named as people type them: in any letter case, or by the end of an id.
"""

from datetime import datetime

from forkpoint.service.records import Record, Request


class ReportedThread(Record):
    id: str
    status: str
    updated: datetime | None
    title: str
    local: str
    """The status of the newest snapshot made here, in a thread that the app wrote."""
    graph: str | None
    """The name of its graph, if that is another and is known."""


class ThreadsReport(Record):
    threads: tuple[ReportedThread, ...]
    has_more: bool
    has_others: bool
    """Whether threads of other graphs were seen."""
    caveat: str = ""
    """Why the search may have missed some."""


class ReportThreads(Request[ThreadsReport]):
    search: str = ""
    offset: int = 0
    limit: int | None = None
    others: bool = False


class ReportedStep(Record):
    id: str
    parent_id: str | None
    kind: str
    nodes: tuple[str, ...]
    summary: str
    mark: str | None
    time: datetime | None
    agents: tuple[str, ...] = ()
    """The subagents or subgraphs that it lies in, outermost first."""


class ReportedValue(Record):
    json: str
    brief: str


class ReportedInterrupt(Record):
    id: str
    value: ReportedValue


class ReportedMessage(Record):
    role: str
    text: str
    calls: tuple[tuple[str, str], ...]
    """Each tool's name, and its arguments as JSON."""


class ReportedQuestion(Record):
    id: str
    asker: str
    text: str
    choices: tuple[str, ...]
    """The decisions that it takes, if it asks for approval in a known format."""


class Situation(Record):
    """How things stand at a snapshot."""

    thread: str
    snapshot: str
    status: str
    detail: str
    next: tuple[str, ...]
    failed: tuple[str, ...]
    """Each task that failed, with the subagents around it."""
    questions: tuple[ReportedQuestion, ...]
    """Those that wait for an answer."""
    inside: str
    """The snapshot in a subagent or subgraph at which the step halted, if it did so in one."""


class SnapshotReport(Record):
    step: ReportedStep
    situation: Situation
    error: str | None
    interrupts: tuple[ReportedInterrupt, ...]
    inexact: tuple[str, ...]
    """The keys that cannot be exact without the graph's reducers."""
    note: str
    other_graph: str
    """Completes the sentence "This thread ...", if it is not the open graph's."""
    lacking: str
    values: str
    sole_key: str
    """What the state goes by if it is no dict, such as `messages` for a bare list."""
    chats: tuple[tuple[str, tuple[ReportedMessage, ...]], ...]
    """The keys that hold nothing but messages."""
    metadata: str


class ReportSnapshot(Request[SnapshotReport]):
    thread: str
    snapshot: str | None = None


class ReportValue(Request[ReportedValue]):
    """One part of a snapshot's state."""

    thread: str
    snapshot: str | None
    path: str


class ReportedChange(Record):
    path: str
    kind: str
    before: ReportedValue
    after: ReportedValue


class ReportChanges(Request[list[ReportedChange]]):
    """The changes to a snapshot from its parent, or from `other`."""

    thread: str
    snapshot: str | None = None
    other: str | None = None
