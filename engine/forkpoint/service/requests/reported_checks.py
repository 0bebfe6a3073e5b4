"""A check that has ended, whole, for the terminal, JUnit and MCP."""

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.commands import ReportedChange


class TaskVerdict(Record):
    thread_id: str
    step_id: str
    node: str
    outcome: str
    changes: tuple[ReportedChange, ...]
    detail: str
    name: str
    """Tells it from every other task, in every run."""
    group: str
    """The label of its group."""


class ReportedGroup(Record):
    outcome: str
    node: str
    label: str
    members: tuple[int, ...]
    """Positions in `verdicts`."""


class CheckReport(Record):
    verdicts: tuple[TaskVerdict, ...]
    groups: tuple[ReportedGroup, ...]
    notes: tuple[str, ...]
    is_stopped: bool
    not_run: int
    """How many planned tasks a stop left without a verdict."""


class ReportCheck(Request[CheckReport]):
    check: str
