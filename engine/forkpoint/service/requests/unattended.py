"""Edits and runs for a front that shows no "About to run", so that only allowed tools act.

Threads and snapshots are named as people type them.
"""

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.commands import ReportedChange, Situation
from forkpoint.service.requests.reported_steps import LogRow
from forkpoint.service.requests.runs import RunSetup, RunState


class Assignment(Record):
    path: str
    text: str
    is_json: bool = True
    """Otherwise it is text where text is stored, and JSON where another value is."""


class EditReport(Record):
    situation: Situation
    is_saved: bool
    changes: tuple[ReportedChange, ...]
    calls: tuple[str, ...]
    """The tool calls that a run from it begins with, each with what would happen to it."""
    problems: tuple[str, ...]
    """What a model's provider would refuse in the chat."""


class MakeEdit(Request[EditReport]):
    """Make a new snapshot, on a branch of its own. Nothing runs but the routers."""

    thread: str
    snapshot: str | None
    values: tuple[Assignment, ...] = ()
    as_node: str = ""
    """The values are this node's output, by key, and go through the reducers."""
    goto: str = ""
    preview: bool = False


class LaunchUnattended(Request[RunState]):
    """With no snapshot, it goes on from where the newest branch halted, even inside a subagent."""

    thread: str
    snapshot: str | None
    setup: RunSetup
    input: str = ""
    """As JSON."""


class AnswerUnattended(Request[RunState]):
    thread: str
    snapshot: str | None
    setup: RunSetup
    answer: str
    """As JSON. For an approval, `"approve"`, `"reject"` and `"reject: REASON"` stand for its own format."""
    question: str = ""
    """Its id, if there are several."""


class RunReport(Record):
    rows: tuple[LogRow, ...]
    """The steps that it made, less the quiet ones. A subagent has one row."""
    situation: Situation
    is_held: bool
    """It stopped before a tool call that is neither recorded nor allowed."""
    traceback: str
    raised_at: str
    """The last place in the user's own code, if the traceback has one."""


class ReportRun(Request[RunReport]):
    """What came of a run that has ended."""

    thread: str
    number: int
