"""Trying today's code, or a playground variant, on the recorded tasks of many threads."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.playground import CallPlace
from forkpoint.service.requests.values import ChangeList

AT_ONCE = 8
MOST_AT_ONCE = 64
EVERYTHING, CALLS = "all", "calls"
"""What is compared: a task's whole output, or only its tool calls and its route."""


class VariantPlace(Record):
    call: CallPlace
    variant: str


class CheckChoice(Record):
    """Which tasks are run."""

    search: str = ""
    threads: tuple[str, ...] | None = None
    """Ids. With `search`, those of them that match."""
    limit: int | None = None
    """The most threads, newest first."""
    nodes: tuple[str, ...] = ()
    """Empty for the tasks that called a model. A variant has its own node."""
    allow: str = ""
    """Tools that may run besides the graph's allowed ones, with commas between."""
    with_failed: bool = True
    """Also the tasks that failed when they were recorded."""
    variant: VariantPlace | None = None


class CheckSetup(Record):
    """How they are run and compared."""

    compare: str = EVERYTHING
    ignore: str = ""
    """Paths, with commas or line breaks between."""
    at_once: int = AT_ONCE


class CheckOffer(Record):
    nodes: tuple[str, ...]
    """Subgraphs' too, as in `tools:model`."""
    allowed_tools: tuple[str, ...]
    latest: str = ""
    """The id of the newest check that the engine holds."""


class OfferCheck(Request[CheckOffer]):
    pass


class PlannedNode(Record):
    node: str
    tasks: int
    model_calls: int


class CheckForecast(Record):
    id: str
    """For `StartCheck`."""
    threads: int
    """Those that have a task to run."""
    tasks: int
    summary: str
    """Such as `200 threads, 380 tasks, 380 model calls, about 389,000 tokens`. It says what is unknown."""
    cost: str
    """Such as `Likely cost: about $0.06`."""
    nodes: tuple[PlannedNode, ...] = ()
    needs: tuple[str, ...] = ()
    """The tools that are not allowed, so that their tasks will be skipped."""
    notes: tuple[str, ...] = ()
    """Sentences on what is left out, and on what a variant changes."""


class ForecastCheck(Request[CheckForecast]):
    """Runs nothing. Its progress counts threads. A bad `setup` is refused here too."""

    choice: CheckChoice
    setup: CheckSetup = CheckSetup()


class StartCheck(Request[str]):
    """Gives the check's id at once."""

    choice: CheckChoice
    setup: CheckSetup = CheckSetup()
    forecast: str = ""
    """If the engine still holds this forecast of the same choice, exactly its tasks are run."""


class StopCheck(Request[None]):
    """The results so far are kept."""

    check: str


class VerdictRow(Record):
    number: int
    """For `ShowVerdict`."""
    place: Place
    """The step, which may be a subagent's. Without a snapshot if the whole thread could not be checked."""
    node: str
    brief: str
    """Such as `refund_order("7") → lookup_order("7")`, or the error."""


class VerdictGroup(Record):
    part: str
    """Its name in `Folds`: open it to get `rows`, and widen its window for more."""
    outcome: str
    """`different`, `failed`, `skipped` or `same`."""
    kind: str
    """`calls`, `arguments`, `route`, `text`, `state`, `fixed`, `unchecked`, or else the outcome."""
    node: str
    label: str
    """Such as `refund_order → lookup_order`."""
    count: int
    threads: int
    rows: tuple[VerdictRow, ...] = ()
    hidden: int = 0


class CheckState(Record):
    status: str
    """`planning`, `running`, `done`, `stopped` or `failed`."""
    done: int
    total: int
    """Threads while it is planning, and then tasks."""
    summary: str
    """Such as `60 different, 320 same`."""
    choice: CheckChoice
    setup: CheckSetup
    groups: tuple[VerdictGroup, ...] = ()
    """Differences first, and the largest first among them."""
    hidden: int = 0
    """How many more groups there are. Their part is `check groups`."""
    notes: tuple[str, ...] = ()
    """Such as that an ignored path has matched nothing."""
    problem: str = ""
    """Why it failed."""
    needs: tuple[str, ...] = ()
    """The tools that tasks were skipped for."""
    is_stale: bool = False
    """It ran before the code was last loaded."""


class FollowCheck(Request[CheckState]):
    """Only the groups that are open have rows. Raises `GoneError` if a restart has lost the check."""

    check: str
    folds: Folds = Folds()
    setup: CheckSetup | None = None
    """From now on the check's outputs are compared in this way. Nothing runs again."""


class VerdictDiff(Record):
    place: Place
    node: str
    outcome: str
    label: str
    detail: str
    changes: ChangeList
    """From the recorded output to today's."""
    ignorable: tuple[tuple[str, str], ...] = ()
    """Each change's path, and the path that ignores it wherever it lies in its lists."""


class ShowVerdict(Request[VerdictDiff]):
    check: str
    number: int
    folds: Folds = Folds()
    setup: CheckSetup | None = None
    """As in `FollowCheck`."""
