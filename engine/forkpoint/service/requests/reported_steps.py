"""Whole reports on steps: a log, the steps that a search finds, and those that changed a value."""

from datetime import datetime

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.commands import ReportedStep, ReportedValue


class LogRow(Record):
    """A line of the story that the page tells."""

    id: str
    """The snapshot that it stands for. A heading has none, and a fold has its last."""
    look: str
    name: str
    summary: str
    time: datetime | None = None
    lane: int = 0
    labels: tuple[str, ...] = ()
    detail: str = ""
    """An error or a question."""
    is_folded: bool = False


class StepChoice(Record):
    """A thread's steps, or those that pass each filter that is given."""

    thread: str
    search: str = ""
    where: str = ""
    blame: str = ""


class ReportLog(Request[list[LogRow]]):
    """In the order of the branch tree, with subagents' steps. Steps that were filtered are all in lane 0."""

    steps: StepChoice
    shows_all: bool = False


class ReportSteps(Request[list[ReportedStep]]):
    """Oldest first, with subagents' steps."""

    steps: StepChoice


class ReportedHit(Record):
    step: ReportedStep
    key: str
    """Where the text came in. Empty, as is the excerpt, for a condition alone."""
    excerpt: str


class HitsReport(Record):
    hits: tuple[ReportedHit, ...]
    doubts: tuple[str, ...]
    """Why the condition may hold at more steps."""


class ReportHits(Request[HitsReport]):
    """The steps that bring in the text and at which the condition holds, oldest first."""

    thread: str
    text: str = ""
    where: str = ""


class ReportedRevision(Record):
    step: ReportedStep
    """Of its nodes, it names those that wrote the value."""
    value: ReportedValue | None
    """None if the step removed it."""
    inner: ReportedStep | None
    """The step of a subagent or subgraph that changed it."""


class ReportRevisions(Request[list[ReportedRevision]]):
    """The changes of a value on the branch up to a snapshot, newest first."""

    thread: str
    path: str
    snapshot: str | None = None
    limit: int | None = None
