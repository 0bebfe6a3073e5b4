"""What one browser tab is looking at and has typed. History itself lives in the engine."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from forkpoint import Debugger, ForkpointError, Repeats, Run, RunOptions, Snapshot, Thread
from forkpoint.service.records import Folds, Place, Request
from forkpoint_ui.project import Project

T = TypeVar("T")

_QUICK_RUN_SECONDS = 0.25


@dataclass(frozen=True)
class Form:
    """An open form. It stays on the snapshot it was opened for, and so do the keys of its widgets."""

    name: str
    snapshot_id: str
    argument: str = ""

    def key(self, *parts: object) -> str:
        return "|".join(map(str, (self.name, self.snapshot_id, self.argument, *parts)))


@dataclass
class Breakpoints:
    before: set[str] = field(default_factory=set)
    after: set[str] = field(default_factory=set)
    recorded: set[str] = field(default_factory=set)
    when: str = ""


@dataclass
class Session:
    project: Project
    graph: str
    thread: Thread | None = None
    selected: str = ""
    moves: int = 0
    """Counts selections made here rather than in the browser, so that the browser follows them."""
    tab: str = "changes"
    view: tuple[str, ...] = ()
    """A passing tab, such as a search or a blame, with its arguments."""
    form: Form | None = None
    baseline: str = ""
    flipped: set[str] = field(default_factory=set)
    """The parts of panes that are open where they start out closed, or the reverse."""
    windows: dict[str, int] = field(default_factory=dict)
    expanded: set[str] = field(default_factory=set)
    pins: list[str] = field(default_factory=list)
    query: tuple[str, ...] = ()
    page: int = 0
    notice: tuple[str, str] | None = None
    lesson: str = ""
    following: Run | None = None
    repeats: Repeats | None = None
    drafts: dict[str, Any] = field(default_factory=dict)
    handled: float = 0
    is_drawn: bool = False
    """The whole page is up to date, so that a selection need only redraw the inspector."""
    seen: object = None
    _breakpoints: dict[str, Breakpoints] = field(default_factory=dict)
    _memos: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @property
    def debugger(self) -> Debugger:
        return self.project.debugger(self.graph)

    def ask(self, request: Request[T]) -> T:
        return self.project.engine(self.graph).ask(request)

    @property
    def place(self) -> Place:
        """The selected snapshot."""
        if self.thread is None:
            raise ForkpointError("No thread is open. Start one, or pick one from the list.")
        return Place(self.thread.id, self.selected)

    @property
    def folds(self) -> Folds:
        return Folds(tuple(self.flipped), tuple(self.windows.items()))

    @property
    def snapshot(self) -> Snapshot:
        if self.thread is None:
            raise ForkpointError("No thread is open. Start one, or pick one from the list.")
        return self.thread.snapshot(self.selected or None)

    @property
    def breakpoints(self) -> Breakpoints:
        return self._breakpoints.setdefault(self.graph, Breakpoints())

    def options(self, *, single_step: bool = False, approve: bool = False, stream: bool = True) -> RunOptions:
        points, known = self.breakpoints, {*self.debugger.nodes}
        before, after, recorded = (nodes & known for nodes in (points.before, points.after, points.recorded))
        return RunOptions(before, after, points.when, single_step, recorded, approve, stream)

    def memo(self, slot: str, key: Any, work: Callable[[], T]) -> T:
        """The result of `work`, kept for as long as this slot is asked with the same key."""
        if slot not in self._memos or self._memos[slot][0] != key:
            self._memos[slot] = key, work()
        result: T = self._memos[slot][1]
        return result

    def is_open(self, part: str, by_default: bool = False) -> bool:
        return by_default != (part in self.flipped)

    def window(self, part: str, size: int) -> int:
        """How many items of a long list to show. Each request for more triples it."""
        return int(size * 3 ** self.windows.get(part, 0))

    def open_graph(self, name: str) -> None:
        self.graph, self.page, self.lesson = name, 0, ""
        self.open_thread(None)
        self.pins = []

    def open_thread(self, thread: Thread | None, snapshot_id: str = "") -> None:
        if thread is None or self.thread is None or thread.id != self.thread.id:
            self.view, self.query, self.baseline, self.selected = (), (), "", ""
            self.expanded, self.windows = set(), {}
        self.thread, self.form = thread, None
        self.following = next(iter(thread.runs()), None) if thread and not snapshot_id else None
        self.select(snapshot_id)

    def select(self, snapshot_id: str) -> None:
        self.selected = snapshot_id
        self.moves += 1

    def follow(self, run: Run) -> None:
        """Show a run as it goes. A quick one is shown only once, at its end."""
        run.finishes_within(_QUICK_RUN_SECONDS)
        self.open_thread(run.thread, run.head_id)
        self.following, self.notice, self.page = run, None, 0

    def tell(self, text: str, kind: str = "info") -> None:
        self.notice = kind, text
