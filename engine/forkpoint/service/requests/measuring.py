"""Tables of many runs or calls: repeats, and the totals of tokens, time and cost."""

from typing import Literal

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.runs import RunSetup

TotalsBy = Literal["node", "step", "subagent", "branch"]


class StartRepeats(Request[str]):
    """Run from a snapshot many times at once. Gives the id of that batch."""

    place: Place
    count: int
    setup: RunSetup


class ForecastRuns(Request[str]):
    """The likely cost of so many runs from a snapshot, as a sentence."""

    place: Place
    count: int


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
    spent: str = ""
    """The cost of its runs so far."""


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
    """A figure is `unknown`, or begins with `≥` if only some calls report it, or is empty with no model."""

    name: str
    step_id: str
    """Set if it is a step's."""
    model_calls: int
    tool_calls: int
    input_tokens: str
    cached_tokens: str
    output_tokens: str
    reasoning_tokens: str
    seconds: str
    cost: str
    weight: int
    """The tokens that are known."""


class UsageTotals(Record):
    rows: tuple[UsageTotal, ...] = ()
    whole: UsageTotal | None = None
    """None if the thread has no calls."""
    left_out: int = 0
    """Of very many rows, only the costliest are given."""
    unpriced: tuple[str, ...] = ()
    """The models of the calls whose cost is unknown."""
    has_apps_steps: bool = False


class AddUpUsage(Request[UsageTotals]):
    thread: str
    by: TotalsBy = "node"


class TotalsAsCsv(Request[str]):
    thread: str
    by: TotalsBy = "node"


class CallsAsCsv(Request[str]):
    thread: str
