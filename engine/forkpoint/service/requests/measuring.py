"""Tables of many runs or calls: repeats, and the totals of tokens and time."""

from typing import Literal

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.runs import RunSetup


class StartRepeats(Request[str]):
    """Run from a snapshot many times at once. Gives the id of that batch."""

    place: Place
    count: int
    setup: RunSetup


class ListedBatch(Record):
    id: str
    label: str


class ListBatches(Request[list[ListedBatch]]):
    """Those that ran from a snapshot, newest first. The workspace keeps them."""

    place: Place


class RepeatOutcome(Record):
    """The runs that ended alike. Each long text is cut to where it differs from the other outcomes'."""

    label: str
    ends: tuple[str, ...]
    """Each run's last snapshot."""
    status: str
    path: str
    """Empty if the runs took several."""
    error: str = ""
    calls: str = ""
    reply: str = ""
    value: str = ""


class RepeatsState(Record):
    count: int
    finished: int
    is_done: bool
    outcomes: tuple[RepeatOutcome, ...] = ()
    """The commonest first."""
    problem: str = ""
    """What kept further runs from starting, or what is wrong with the expression."""


class FollowRepeats(Request[RepeatsState]):
    thread: str
    batch: str
    expression: str = ""
    """Runs are grouped by its value. With none, by their tool calls and their final reply."""
    ignores_reply: bool = False


class CancelRepeats(Request[None]):
    batch: str


class RepeatsAsCsv(Request[str]):
    thread: str
    batch: str


class UsageTotal(Record):
    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    seconds: float


class UsageTotals(Record):
    rows: tuple[UsageTotal, ...]
    """Empty if the thread has no calls."""
    csv: str


class AddUpUsage(Request[UsageTotals]):
    thread: str
    by: Literal["node", "branch"] = "node"


class CallsAsCsv(Request[str]):
    thread: str
