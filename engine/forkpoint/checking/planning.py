"""Picks the threads and the tasks of a check. Nothing runs."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from forkpoint.checking.forecast import Likely, ThreadCalls
from forkpoint.checking.plan import CheckPlan
from forkpoint.checking.recorded import Damage, Planned, Recorded, read_ahead, recorded_tasks
from forkpoint.checking.trial import ready
from forkpoint.checking.variant import Carried
from forkpoint.checking.verdict import Result
from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.graphs.model_use import has_a_model
from forkpoint.graphs.program import Program, node_names, qualified
from forkpoint.history.lines import counted
from forkpoint.opening.opened import Opened
from forkpoint.running.permission import tool_names
from forkpoint.sources.rows import Progress
from forkpoint.values.secrets import scrub


@dataclass(frozen=True)
class Selection:
    threads: Sequence[str]
    """Exact ids."""
    nodes: str | Iterable[str] | None = None
    """None for the tasks that called a model."""
    allow: str | Iterable[str] = ()
    with_failed: bool = False
    """Also the tasks that failed when they were recorded."""
    variant: Carried | None = None
    notes: Sequence[str] = ()
    """On how the threads were picked."""


class _Planning:
    def __init__(self, opened: Opened, selection: Selection) -> None:
        self._opened, self._selection, self._variant = opened, selection, selection.variant
        nodes = selection.nodes
        if self._variant and nodes is not None:
            raise ForkpointError(
                f"A variant is tried on its own node, `{self._variant.node}`. Name no nodes."
            )
        nodes = self._variant.node if self._variant else nodes
        self._nodes = None if nodes is None else [nodes] if isinstance(nodes, str) else [*nodes]
        self._unmet = {*(self._nodes or ())}
        self._allowed = opened.allowed_tools() | tool_names(selection.allow)
        self._likely: dict[Planned, Likely] = {}
        self._unchecked: list[Result] = []
        self._refusal: ForkpointError | None = None
        if opened.loaded.factory is None:
            opened.program.resolve(self._unmet)

    def _names(self, program: Program, made: ThreadCalls) -> set[str]:
        """Those of the nodes that this thread's graph has. A factory builds different ones."""
        if self._nodes is None:
            return made.nodes | {
                qualified(path, node)
                for path, graph in program.graphs
                for node in node_names(graph)
                if has_a_model(program, graph, node)
            }
        found: set[str] = set()
        for node in self._nodes:
            with contextlib.suppress(ForkpointError):
                found |= program.resolve(node)
                self._unmet.discard(node)
        return found

    def _tasks(self, thread: str) -> Iterator[tuple[Planned, Likely]]:
        program, history = self._opened.program_of(thread), read_ahead(self._opened.history(thread))
        made = ThreadCalls(history)
        names = self._names(program, made)
        for found in recorded_tasks(history, names.__contains__, with_failed=self._selection.with_failed):
            if isinstance(found, Damage):
                self._refuse(Planned(thread, found.step.id, "", ""), DamagedError(found.cause))
            elif self._variant is None or found.step.agents == self._variant.agents:
                try:
                    yield found.planned, self._forecast(found, made)
                except DamagedError as error:
                    self._refuse(found.planned, error)

    def _forecast(self, found: Recorded, made: ThreadCalls) -> Likely:
        ready(self._opened, found.start)
        likely = made.likely(found, self._allowed)
        return self._variant.likely(likely) if self._variant else likely

    def _refuse(self, planned: Planned, error: ForkpointError) -> None:
        self._refusal = self._refusal or error
        self._unchecked.append(Result(planned, "unchecked", str(error)))

    def add(self, thread: str) -> None:
        try:
            self._likely.update(self._tasks(thread))
        except ForkpointError as error:
            self._refuse(Planned(thread, "", "", ""), error)
        except Exception as error:  # The user's reducers and classes run here, and may raise anything.
            refusal = ForkpointError(f"Thread `{thread}` cannot be read: {scrub(repr(error))}.")
            refusal.__cause__ = error
            self._refuse(Planned(thread, "", "", ""), refusal)

    def plan(self) -> CheckPlan:
        if self._refusal and not self._likely:
            raise self._refusal
        self._opened.program.resolve(self._unmet)
        tasks = (*self._likely,)
        return CheckPlan(
            self._opened, tasks, self._allowed, self._unchecked, self._likely, self._variant, [*self._notes()]
        )

    def _notes(self) -> Iterator[str]:
        threads, faulty = {*self._selection.threads}, {each.planned.thread for each in self._unchecked}
        yield from self._selection.notes
        if not threads:
            yield "No thread matches."
        if idle := threads - faulty - {task.thread for task in self._likely}:
            which = "that called a model" if self._nodes is None else "of these nodes"
            yield f"Left out: {counted(len(idle), 'thread')} with no task {which}."
        if faulty:
            yield f"{counted(len(faulty), 'thread')} cannot be checked in full. {self._refusal}"
        if untold := sum(each.is_untold for each in self._likely.values()):
            yield f"The likely cost lacks {counted(untold, 'task')} whose model's reply was not stored."
        yield from self._variant.notes if self._variant else ()


def make_plan(
    opened: Opened, selection: Selection, progress: Progress = lambda done, total: None
) -> CheckPlan:
    """A thread that cannot be checked gets a verdict that says why. If none can be, that is raised."""
    planning, threads = _Planning(opened, selection), [*dict.fromkeys(selection.threads)]
    for done, thread in enumerate(threads):
        progress(done, len(threads))
        planning.add(thread)
    return planning.plan()
