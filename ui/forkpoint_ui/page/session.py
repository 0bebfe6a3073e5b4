"""What one browser tab is looking at and has typed. History itself lives in the engine."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Folds, Place, Progress, Request
from forkpoint.service.requests.breakpoints import ListBreakpoints
from forkpoint.service.requests.overview import ReadOverview, ThreadsOverview
from forkpoint.service.requests.runs import Follow, RunSetup, RunsOf, RunState
from forkpoint.service.requests.status import EngineStatus, GetStatus
from forkpoint.service.requests.threads import (
    DescribeGraph,
    DescribeThread,
    GraphFacts,
    Pulse,
    TakePulse,
    ThreadFacts,
)
from forkpoint_ui.page.tab_state import Breakpoints, Browsing, Drawing, Inspecting, Running, Selection
from forkpoint_ui.project import Project

T = TypeVar("T")

THREADS_ON_A_PAGE = 25
_QUICK_RUN_SECONDS = 0.25


@dataclass(frozen=True)
class Form:
    """An open form. It stays on the snapshot it was opened for, and so do the keys of its widgets."""

    name: str
    snapshot_id: str
    argument: str = ""
    draft: int = field(default=0, compare=False)
    """Each draft has its own keys, since a poll that is on its way would bring a finished one's text back."""

    def key(self, *parts: object) -> str:
        return "|".join(map(str, (self.name, self.snapshot_id, self.argument, f"draft {self.draft}", *parts)))


@dataclass
class Session:
    project: Project
    graph: str
    lesson: str = ""
    form: Form | None = None
    finished: Counter[Form] = field(default_factory=Counter)
    """How many drafts of each form were carried out or discarded."""
    notice: tuple[str, str] | None = None
    selection: Selection = field(default_factory=Selection)
    inspecting: Inspecting = field(default_factory=Inspecting)
    browsing: Browsing = field(default_factory=Browsing)
    running: Running = field(default_factory=Running)
    drawing: Drawing = field(default_factory=Drawing)

    def ask(self, request: Request[T], progress: Progress | None = None) -> T:
        return self.project.engine(self.graph).ask(request, progress)

    def recall(self, request: Request[T]) -> T:
        """As `ask`, but once for each drawing of the whole page, so that a key press need not ask again."""
        key = self.graph, self.drawing.count, request
        return self.memo(type(request).__name__, key, lambda: self.ask(request))

    def recall_of_threads(self, request: Request[T]) -> T:
        """As `ask`, but again only when the threads or their index have changed."""
        key = self.graph, self.status.generation, request, self.pulse.listing, self.pulse.is_running
        return self.memo(type(request).__name__, key, lambda: self.ask(request))

    def memo(self, slot: str, key: object, work: Callable[[], T]) -> T:
        return self.drawing.memo(slot, key, work)

    @property
    def thread_id(self) -> str | None:
        return self.selection.thread

    @property
    def selected(self) -> str:
        return self.selection.snapshot

    @property
    def place(self) -> Place:
        """The selected snapshot."""
        if self.thread_id is None:
            raise ForkpointError("No thread is open. Start one, or pick one from the list.")
        return Place(self.thread_id, self.selected)

    @property
    def folds(self) -> Folds:
        return self.inspecting.folds

    @property
    def status(self) -> EngineStatus:
        return self.recall(GetStatus())

    @property
    def pulse(self) -> Pulse:
        return self.recall(self.pulse_request)

    @property
    def pulse_request(self) -> TakePulse:
        """An index that is filling redraws the page only if something in it comes from the index."""
        with_index = bool(self.browsing.search or self.browsing.offers_filters or self.shows_overview)
        return TakePulse(self.thread_id, THREADS_ON_A_PAGE + 1, with_index)

    @property
    def revision(self) -> object:
        """Changes whenever the open thread or its graph does. A key for `memo`."""
        return self.graph, self.status.generation, self.thread_id, self.pulse.thread

    @property
    def graph_facts(self) -> GraphFacts:
        return self.recall(DescribeGraph())

    @property
    def thread_facts(self) -> ThreadFacts:
        if self.thread_id is None:
            return ThreadFacts(has_steps=False)
        return self.recall(DescribeThread(self.thread_id))

    @property
    def shows_overview(self) -> bool:
        return self.form is not None and self.form.name == "overview"

    @property
    def overview(self) -> ThreadsOverview:
        return self.recall_of_threads(ReadOverview(self.browsing.search.strip(), self.browsing.overview_rows))

    @property
    def can_start(self) -> bool:
        return self.status.has_graph and not self.status.read_only

    @property
    def can_run(self) -> bool:
        """Whether the open thread can be run and changed at all."""
        return self.can_start and not self.thread_facts.foreign

    @property
    def breakpoints(self) -> Breakpoints:
        kept = self.recall(ListBreakpoints())
        return Breakpoints({*kept.before}, {*kept.after}, {*kept.recorded}, kept.when)

    @property
    def streams(self) -> bool:
        """Streaming changes an app's requests, so only the demos do it unasked."""
        return self.project.are_demos if self.running.streams is None else self.running.streams

    def setup(self, *, single_step: bool = False, approve: bool = False, stream: bool = True) -> RunSetup:
        stream = stream and self.streams
        return RunSetup(single_step=single_step, approve=approve, stream=stream, kept_breakpoints=True)

    def drafting(self, form: Form) -> Form:
        """The form with the keys of its present draft."""
        return replace(form, draft=self.finished[form])

    def open_graph(self, name: str) -> None:
        self.graph, self.lesson, self.browsing = name, "", Browsing()
        self.open_thread(None)

    def open_thread(self, thread_id: str | None, snapshot_id: str = "") -> None:
        """With no snapshot: its newest, or the run that is under way in it."""
        if thread_id is None or thread_id != self.thread_id:
            self.inspecting.leave_thread()
        self.selection.thread, self.form = thread_id, None
        self.select(snapshot_id)
        runs = self.ask(RunsOf(thread_id)) if thread_id is not None and not snapshot_id else []
        self.running.following = next(iter(runs), None)

    def select(self, snapshot_id: str) -> None:
        self.selection.snapshot = snapshot_id
        self.selection.moves += 1

    def follow(self, run: RunState) -> None:
        """Show a run as it goes. A quick one is shown only once, at its end."""
        run = self.ask(Follow(run.handle, _QUICK_RUN_SECONDS))
        self.open_thread(run.thread, run.head)
        self.running.following, self.notice, self.browsing.page = run, None, 0

    def tell(self, text: str, kind: str = "info") -> None:
        self.notice = kind, text
