"""The threads that match a search, summed up."""

from datetime import datetime

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.threads import Coverage


class Figure(Record):
    """A number of threads, and the search that lists exactly those."""

    label: str
    threads: int
    search: str
    times: int = 0
    """How often it happened in them, where that is counted."""
    since: datetime | None = None
    """Of threads that wait: when the first of them began to."""


class Period(Record):
    """The threads that were last active in one stretch of time."""

    whole: Figure
    statuses: tuple[Figure, ...]


class ToolUse(Record):
    called: Figure
    failed: Figure


class RankedThread(Record):
    id: str
    status: str
    measure: str
    """What it is ranked by, in words."""
    share: float = 0
    """Of the first thread's measure."""
    snapshot: str = ""
    """The step in question, if there is one."""


class TakenEdge(Record):
    name: str
    """As the filter `edge` takes it, such as `courier:model>tools`."""
    times: int
    start: str
    """The node's key in the diagram."""
    end: str


class Ranking(Record):
    """The largest groups of one kind."""

    figures: tuple[Figure, ...] = ()
    left_out: int = 0


class ThreadsOverview(Record):
    search: str
    threads: int
    coverage: Coverage
    """How many of the source's threads the figures are drawn from."""
    statuses: tuple[Figure, ...] = ()
    periods: tuple[Period, ...] = ()
    errors: Ranking = Ranking()
    waits: Ranking = Ranking()
    waiting: tuple[RankedThread, ...] = ()
    """Those that have waited longest."""
    loops: Ranking = Ranking()
    tools: tuple[ToolUse, ...] = ()
    tools_left_out: int = 0
    dollars: float | None = None
    """The sum of the prices that are known. None if none is."""
    unpriced: int = 0
    """Threads with a model call whose price is unknown."""
    cost: str = "unknown"
    dearest: tuple[RankedThread, ...] = ()
    longest: tuple[RankedThread, ...] = ()
    by_cost: str = ""
    """The search that lists all the threads, dearest first."""
    by_length: str = ""
    edges: tuple[TakenEdge, ...] = ()


class ReadOverview(Request[ThreadsOverview]):
    search: str = ""
    rows: int | None = 8
    """The length of each ranking."""
    patience: float | None = 0
    """How many seconds to wait for the index to cover every thread. None waits until it does."""


class FilterOffer(Record):
    """One kind of filter, with the values that the matching threads have."""

    name: str
    values: Ranking


class FilterOffers(Record):
    offers: tuple[FilterOffer, ...]
    coverage: Coverage


class OfferFilters(Request[FilterOffers]):
    search: str = ""


class Concern(Record):
    snapshot: str
    text: str = ""
    """What to look for in the thread, where it was found by its text."""


class FindConcern(Request[Concern | None]):
    """Where a thread has the error, wait, loop, tool call or text that a search asks for."""

    thread: str
    search: str
