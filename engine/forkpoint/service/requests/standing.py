"""How a snapshot or a preview stands: what runs next, and what the user should know first."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.diagram import Trail
from forkpoint.service.requests.questions import QuestionList
from forkpoint.service.requests.threads import Lack
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import CallText, ChangeList


class Position(Record):
    """Where in the graph a snapshot is."""

    step: TimelineStep
    next: tuple[str, ...] = ()
    """The nodes that a run would begin with. Tasks that it keeps are not among them."""
    path: tuple[str, ...] = ()
    """The subgraph nodes that it lies inside, outermost first."""
    trail: Trail = Trail()
    """Its place in the diagram."""


class DueCall(Record):
    """A tool call that a run would begin with. The flags are those of `Upcoming`."""

    call: CallText
    node: str
    snapshot: str
    """The snapshot of that node's own graph."""
    already_ran: bool = False
    recorded: bool = False
    held: bool = False


class DueCalls(Record):
    calls: tuple[DueCall, ...] = ()
    hidden: int = 0
    """Only calls that answer from the recording are ever left out."""


class FailedTask(Record):
    names: tuple[str, ...]
    """The subagents that it ran in, outermost first, and then its tool call or its node."""
    node: str
    """As `outer:inner`."""
    snapshot: str
    """The snapshot that it ran from, in its own graph."""
    error: str = ""


class Standing(Record):
    """A snapshot's status, and what the user should know before running from it."""

    position: Position
    status: str
    detail: str = ""
    is_open: bool = False
    """A run would continue its step, not replay it."""
    has_runs: bool = False
    """Some run is under way in its thread."""
    is_last_reply: bool = False
    """Only middleware followed, and then the branch was done."""
    failures: tuple[FailedTask, ...] = ()
    """The first few."""
    error: str = ""
    traceback: str = ""
    raised_at: str = ""
    """The traceback's last line of the user's own code, with its place."""
    questions: QuestionList = QuestionList()
    awaits_answer: bool = False
    kept: tuple[str, ...] = ()
    """The finished tasks that a run does not repeat."""
    due: DueCalls = DueCalls()
    lack: Lack | None = None
    missing_nodes: tuple[str, ...] = ()
    graph_doubt: str = ""
    inexact: tuple[str, ...] = ()
    note: str = ""


class ReadStanding(Request[Standing]):
    place: Place
    folds: Folds = Folds()


class Outlook(Record):
    """What saving a preview would change, and what would run then."""

    position: Position
    changes: ChangeList
    explanation: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    due: DueCalls = DueCalls()
    code: str = ""


class ReadOutlook(Request[Outlook]):
    place: Place
    base: Place
    folds: Folds = Folds()
    with_code: bool = False
