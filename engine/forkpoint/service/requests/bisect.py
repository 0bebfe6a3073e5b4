"""Finding the step that decided a bad outcome."""

from forkpoint.service.records import Place, Record, Request

BUDGET = 100
"""The most runs that the page offers at first."""


class StartBisect(Request[str]):
    """Of the run through this snapshot. Gives the bisect's id."""

    place: Place
    condition: str
    budget: int = BUDGET
    allow: str = ""


class ContinueBisect(Request[None]):
    """Go on with one that was stopped or has run out of budget. Its runs so far count."""

    thread: str
    bisect: str
    budget: int


class StopBisect(Request[None]):
    bisect: str


class BisectForecast(Record):
    steps: int
    runs: int
    """The usual number, where a rerun is rescued half of the time."""
    cost: str
    """Of that many."""
    most_cost: str
    """Of the whole budget. Empty if it is not known."""


class ForecastBisect(Request[BisectForecast]):
    place: Place
    budget: int = BUDGET
    allow: str = ""


class ListedBisect(Record):
    id: str
    label: str


class ListBisects(Request[list[ListedBisect]]):
    """Those of the run through this snapshot, or else the one that made it. Newest first."""

    place: Place


class BisectStep(Record):
    """A step, and the reruns that began just before it."""

    id: str
    """Empty for what ran after the last step."""
    name: str
    summary: str
    good: tuple[str, ...]
    """Each run's last snapshot."""
    bad: tuple[str, ...]
    untold: int
    running: int
    interval: tuple[float, float] | None
    """The 95% interval of the rate of bad outcomes, if any run was judged."""
    chance: str
    """That it is the deciding step, such as `83%`. Empty if under 1%, or if too few runs could be judged."""
    is_answer: bool = False
    skipped: int = 0
    """How many steps without runs are left out before it, in a long run."""


class UntoldRuns(Record):
    """Runs that stopped short for one reason, where the condition cannot judge them."""

    reason: str
    count: int
    end: str
    """The last snapshot of one of them, if there is one."""


class BisectState(Record):
    condition: str
    budget: int
    allow: str
    verdict: str
    """`running`, or one of `bisects.Verdict`."""
    finding: str
    """A sentence or two on what the runs show."""
    runs: int
    cost: str
    steps: tuple[BisectStep, ...]
    step: str = ""
    """The likeliest deciding step."""
    bad: str = ""
    """The bad run's last snapshot."""
    good: str = ""
    """That of the rerun to compare it with."""
    untold: tuple[UntoldRuns, ...] = ()
    bad_early: int = 0
    """The runs that stopped short, and count as bad since the condition had turned true."""
    needs: tuple[str, ...] = ()
    problem: str = ""
    """What kept further runs from starting."""


class FollowBisect(Request[BisectState]):
    thread: str
    bisect: str
