"""Tables of many runs or calls: repeats, and the totals of tokens and time."""

from typing import Literal

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.runs import RunSetup


class StartRepeats(Request[str]):
    """Run from a snapshot many times at once. Gives the handle of those runs."""

    place: Place
    count: int
    setup: RunSetup


class RepeatOutcome(Record):
    """The runs that ended alike."""

    runs: int
    path: str
    status: str
    value: str
    snapshot: str
    """Where one of them ended."""


class RepeatsState(Record):
    count: int
    finished: int
    is_done: bool
    outcomes: tuple[RepeatOutcome, ...] = ()
    """The commonest first."""
    ends: tuple[str, ...] = ()
    """Each run's last snapshot, once all are done."""


class FollowRepeats(Request[RepeatsState]):
    handle: str
    expression: str = ""
    """Its value also tells outcomes apart."""


class AreRepeatsDone(Request[bool]):
    """Those that the engine no longer holds are done."""

    handle: str


class CancelRepeats(Request[None]):
    handle: str


class RepeatsAsCsv(Request[str]):
    handle: str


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
