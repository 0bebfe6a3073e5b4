"""A step's model request as a whole report."""

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.commands import ReportedMessage, ReportedStep, ReportedValue


class PromptReport(Record):
    step: ReportedStep
    number: int
    """From 1."""
    count: int
    """How many requests the step made."""
    node: str
    model: str
    rebuilt: bool
    doubts: tuple[str, ...]
    messages: tuple[ReportedMessage, ...]
    reply: ReportedMessage | None
    error: str
    """How a recorded call failed."""
    rest: str
    """A JSON object with its tools, response format and parameters."""
    part: ReportedValue | None
    """What lies at the path, if one was given."""


class ReportPrompt(Request[PromptReport]):
    """A request that is not on record is rebuilt. With no snapshot, it is the thread's last."""

    thread: str
    snapshot: str | None = None
    number: int = 1
    path: str = ""
    make_calls: bool = False
    """Allows an earlier model call of the step, whose reply the thread lacks."""
