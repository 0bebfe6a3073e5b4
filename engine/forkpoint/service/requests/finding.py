"""Finding steps: by text or condition, by a value that they wrote, by node, and beside another branch."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.timeline import TimelineStep
from forkpoint.service.requests.values import ChangeList

QUIET_PAIRS = "quiet pairs"
"""The fold that holds the steps of a comparison which are middleware or changed nothing."""


class FoundStep(Record):
    step: TimelineStep
    text: str = ""
    """What was found there, where that is not the step's summary."""
    inner: TimelineStep | None = None
    """The subgraph step that did it, if a subgraph did."""


class Findings(Record):
    ids: tuple[str, ...]
    """Of all the steps that were found."""
    first: tuple[FoundStep, ...]
    doubts: tuple[str, ...] = ()
    """A sentence on each part of a condition that never had a value."""


class SearchSteps(Request[Findings]):
    thread: str
    kind: str
    """`text` or `condition`."""
    text: str
    limit: int


class ClassifySearch(Request[str]):
    """The `kind` of search that was meant by what somebody typed."""

    thread: str
    text: str


class FindMention(Request[str | None]):
    """The first step that brings a text into the state."""

    thread: str
    text: str


class FindBecameTrue(Request[str | None]):
    """Where on a snapshot's branch, up to it, a condition last turned true."""

    place: Place
    expression: str


class WatchExpression(Request[dict[str, tuple[str, float | None]]]):
    """An expression's value at each step, by step id: as text, and as a number if it is one."""

    thread: str
    expression: str


class CheckCondition(Request[str]):
    """Refuses a condition that could not pause a run, and gives the text as the engine keeps it."""

    expression: str
    thread: str | None = None
    """Its subgraphs may have keys that the code does not reveal."""


class ValueHistory(Record):
    revisions: tuple[FoundStep, ...]
    """Newest first. Each step names only the nodes that wrote the value."""
    has_more: bool = False


class BlameValue(Request[ValueHistory]):
    place: Place
    path: str
    limit: int


class OtherEnd(Record):
    """The newest snapshot of a branch or thread."""

    place: Place
    name: str
    summary: str


class OtherEnds(Record):
    branches: tuple[OtherEnd, ...] = ()
    hidden_branches: int = 0
    threads: tuple[OtherEnd, ...] = ()
    has_more_threads: bool = False


class ListOtherEnds(Request[OtherEnds]):
    """What a snapshot's branch can be compared with."""

    place: Place
    limit: int


class Route(Record):
    """The part of the graph that a branch went through."""

    name: str
    nodes: tuple[str, ...] = ()
    edges: tuple[tuple[str, str], ...] = ()


class StepPair(Record):
    left: TimelineStep | None
    right: TimelineStep | None
    alike: bool = False
    is_first_difference: bool = False


class SideBySide(Record):
    left: Route
    right: Route
    pairs: tuple[StepPair, ...]
    """Those around the first difference."""
    changes: ChangeList
    """From the left end's state to the right one's."""
    earlier: int = 0
    later: int = 0
    is_one_thread: bool = True
    quiet: int = 0
    """How many pairs are middleware or changed nothing."""
    shows_quiet: bool = False


class CompareBranches(Request[SideBySide]):
    """A snapshot's branch, to its tip, beside that up to `other`. Of two branches, the older is the left."""

    place: Place
    other: Place
    folds: Folds = Folds()
