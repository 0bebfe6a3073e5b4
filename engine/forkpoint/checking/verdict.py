"""What came of running a task again, and how that is judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from forkpoint.checking.outputs import Output
from forkpoint.checking.recorded import Planned
from forkpoint.values.diff import Change

Ending = Literal["finished", "failed", "skipped", "unchecked"]


@dataclass(frozen=True)
class Result:
    """Plain data, which can be compared again in another way without another run."""

    planned: Planned
    ending: Ending
    """`unchecked` if its thread or step could not be read or run."""
    detail: str = ""
    before: Output = field(default_factory=dict)
    after: Output = field(default_factory=dict)
    error_then: str = ""
    """How it failed when it was recorded."""
    doubt: str = ""
    """Why a difference would prove nothing."""


@dataclass(frozen=True)
class Verdict:
    thread_id: str
    step_id: str
    """Empty if the whole thread could not be checked."""
    node: str
    outcome: str
    """`same`, `different`, `failed`, or `skipped` if it asked, or came to a tool that is not allowed."""
    changes: Sequence[Change] = ()
    """From the recorded output to today's. Message ids, call ids and usage do not count."""
    detail: str = ""
    kind: str = ""
    """`calls`, `arguments`, `route`, `text`, `state`, `fixed`, `unchecked`, or else the outcome."""
    label: str = ""
    """What it shares with its group, such as `refund_order → lookup_order`."""
    brief: str = ""
    """The same with its own values, such as `refund_order("7") → lookup_order("7")`."""
    task: str = field(default="", repr=False)
    """Which of the step's tasks."""
    output: Output | None = field(default=None, repr=False)
    """Today's, with nothing ignored. None if the task did not finish."""
    number: int = field(default=0, repr=False)
    """Its place among the verdicts of its check."""
