"""Runs the user's graph from a snapshot, in the background, on a lineage view of the thread."""

import asyncio
import contextlib
import hashlib
import threading
from collections.abc import Callable
from typing import Any

from langgraph._internal._config import ensure_config
from langgraph._internal._constants import CONFIG_KEY_CACHE
from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.runtime import RunControl
from langgraph.types import Command

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.graphs.loading import users_traceback
from forkpoint.graphs.program import Program
from forkpoint.history import chat, state, status
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import holds_handed_on, inner_heads, tasks_of
from forkpoint.pregel import sync_durability
from forkpoint.running import recorded, turns
from forkpoint.running.breakpoints import Breakpoints, RunOptions
from forkpoint.running.call_log import CallRecorder
from forkpoint.stores import layout, runs
from forkpoint.stores.codec import fingerprint
from forkpoint.stores.long_term import LayeredStore
from forkpoint.stores.records import RunRecord
from forkpoint.stores.tree import Entry
from forkpoint.stores.view import LineageView
from forkpoint.travel import actions, given, saving
from forkpoint.travel.fork import Fork, unpassed
from forkpoint.travel.settings import Settings
from forkpoint.values import lacking

_TOKENS_KEPT = 4000
_starting = threading.Lock()
"""Two runs must not both take the same tip for free."""


def _continues_in_place(point: Point) -> bool:
    """Whether a run can go on from here without changing what this snapshot has recorded."""
    ledger, root = point.ledger, point.nesting[0]
    if not all(each.entry.ours and not ledger.children(each.entry) for each in point.nesting):
        return False
    if any(run.status == "running" and run.start_id == root.entry.id for run in ledger.runs()):
        return False
    if status.status(root).name == "running":
        raise ForkpointError("A run is under way here. Wait for it, or stop it.")
    if any(holds_handed_on(each) or each.is_outdated for each in point.nesting):
        return False
    is_unused = root.entry.is_fork and not root.started_a_run
    return is_unused or all(write.channel not in (layout.ERROR, layout.INTERRUPT) for write in root.writes)


class Execution:
    """One run. Making it checks the request and stores its starting point; `start` sets it going."""

    def __init__(
        self,
        history: History,
        program: Program,
        point: Point | None,
        input: Any,
        options: RunOptions,
        settings: Settings,
        *,
        fork: Fork | None = None,
        apart: bool = False,
    ) -> None:
        self._program, self._options, self._settings = program, options, settings
        self._own = history.for_a_run()
        self._points = Breakpoints(self._own, program, options, settings.scrub)
        self._context = settings.context_for(program.graph)
        self._input = self._checked(history, point, input)
        self._task: asyncio.Task[Any] | None = None
        self._stopping = False
        self.done = threading.Event()
        self.tokens = ""
        self.failure: ForkpointError | None = None
        """Set if the run's end could not be recorded."""
        self.stop_id: str | None = None
        self.on_done: Callable[[], object] = lambda: None
        ledger = history.ledger
        root = point.nesting[0] if point else None
        waits_at = (
            {*unpassed(root)} & (program.gates | self._points.before) if root and input is None else set()
        )
        self._gate = min(waits_at) if waits_at and not options.approve and not fork else ""
        asked = [
            point and point.entry.id,
            input,
            fork and fork.rows[-1].origin and fork.rows[-1].origin.summary,
        ]
        request = "" if apart else hashlib.sha256(fingerprint(asked)).hexdigest()
        with _starting:
            history.refresh()
            point = point and history.at(point.entry)
            # Before the transaction: this may wait for the event loop, and that for the workspace.
            fork = fork or (self._fork(point, apart) if point else None)
            kept = saving.kept_rows(history, fork) if fork else []
            self.start_id = fork.root_id if fork else root.entry.id if root else ""
            with ledger.workspace.changing(ledger.thread):
                if request and runs.is_running(ledger.workspace, ledger.thread, request):
                    raise ForkpointError("That run is already under way. Wait for it, or stop it.")
                if fork:
                    saving.store(ledger, fork, kept)
                self._id = runs.begin(ledger.workspace, ledger.thread, request, self.start_id)
        self._view: LineageView | None = None
        self._turns: dict[str, Any] = {}

    def _checked(self, history: History, point: Point | None, input: Any) -> Any:
        if isinstance(input, Command):
            raise ForkpointError(
                "Give no Command as input. Use answer(), edit() or goto(), which keep the past intact."
            )
        if point and (lacks := lacking.values_of(point)):
            raise ForkpointError(" ".join(lacks))
        if input is None:
            if point is None:
                raise ForkpointError("A new thread needs an input.")
            actions.refuse_missing_nodes(point)
            return None
        if point and point.entry.ns:
            raise ForkpointError(
                "New input goes to the root graph. Send it from a snapshot outside the subgraph."
            )
        # Only as examples of each key's form, which is not worth rebuilding a DeltaChannel for.
        stored = point.checkpoint["channel_values"] if point else {}
        values = {
            name: value for name, value in stored.items() if not isinstance(value, layout.DeltaSnapshot)
        }
        return given.new_input(self._program.graph, input, values, history.codec)

    def _fork(self, point: Point, apart: bool) -> Fork | None:
        """The clean child to run from, unless the run can start at the snapshot itself."""
        has_work = self._input is not None or bool(tasks_of(point.nesting[0]))
        replay_all = self._options.replay_all
        if self._gate or not has_work or (not apart and _continues_in_place(point) and not replay_all):
            return None
        return actions.replay(point, self._settings, carries=self._input is None, replay_all=replay_all)

    @property
    def head_id(self) -> str:
        """The newest root checkpoint so far."""
        return (self._view and self._view.heads.get((self._own.ledger.thread, ""))) or self.start_id

    @property
    def steps(self) -> int:
        return self._points.steps

    def start(self) -> "Execution":
        try:
            self._own.refresh()
            tip = self._own.entry(self.start_id, "") if self.start_id else None
            self._view = LineageView(self._own.ledger, tip, self._points)
            self._turns = turns.configurable(self._own.ledger, tip and self._own.at(tip))
            if tip:
                self._note_start(self._own.at(tip))
        except ForkpointError as error:
            self._finish("failed", str(error), "")
            raise
        background.start(self._drive(self._view, tip))
        return self

    def _note_start(self, point: Point) -> None:
        points = self._points
        if self._options.single_step and self._input is None:
            points.is_inside = points.is_inside or any(":" in node for node in status.waiting(point))
        if points.condition and not point.entry.ns:
            points.held = points.condition.holds(state.keyed(point, point.codec.shared))
        if points.after and self._input is None:
            points.starts_at(point.entry.ns, [task.node for task in tasks_of(point)])
            for head in (head for task in tasks_of(point) for head in inner_heads(point, task)):
                self._note_start(head)

    def stop(self) -> None:
        self._stopping = True
        if task := self._task:
            task.get_loop().call_soon_threadsafe(task.cancel)

    async def _drive(self, view: LineageView, tip: Entry | None) -> None:
        self._task = asyncio.current_task()
        outcome = "stopped", "", ""
        try:
            if self._gate:
                outcome = "paused", f"before {self._gate}", ""
            elif not self._stopping:
                with self._settings.tracing():
                    outcome = await self._run(view, tip)
        except asyncio.CancelledError:
            pass
        except GraphRecursionError:
            outcome = "limit", f"reached the recursion limit after {self.steps} steps", ""
        except BaseException as error:
            reason = (
                f"A node called sys.exit({error.code!r})" if isinstance(error, SystemExit) else repr(error)
            )
            outcome = (
                "failed",
                str(error) if isinstance(error, ForkpointError) else reason,
                users_traceback(error),
            )
        self._task = None
        self._finish(*outcome)

    async def _run(self, view: LineageView, tip: Entry | None) -> tuple[str, str, str]:
        ledger, points, root = self._own.ledger, self._points, self._program.graph
        sync_durability.mend()
        store = LayeredStore(root.store, ledger, tip)
        graph = root.copy({"checkpointer": view, "cache": None, "store": store})
        config = self._settings.config(ledger.thread)
        # A subgraph has a node cache of its own, which only this switches off.
        config["configurable"][CONFIG_KEY_CACHE] = None
        config["configurable"] |= self._turns
        config["callbacks"] = [CallRecorder(ledger, view, self._settings.secrets)]
        limit, input = ensure_config(root.config)["recursion_limit"], self._input
        while True:
            if points.recorded and input is None:
                if missing := await asyncio.to_thread(self._fill):
                    return "paused", f"nothing recorded matches {', '.join(dict.fromkeys(missing))}", ""
                if self.steps >= limit:
                    raise GraphRecursionError
                config |= {"recursion_limit": limit - self.steps} if self.steps else {}
            points.control, live = RunControl(), self._options.stream
            stream: Any = graph.astream(
                input,
                config,
                context=self._context,
                stream_mode=["messages"] if live else [],
                subgraphs=live,
                durability="sync",
                control=points.control,
            )
            try:
                async with contextlib.aclosing(stream):
                    async for _, _, (message, _) in stream:
                        self._hear(message)
            except GraphDrained:
                if points.reason:
                    return "paused", points.reason, ""
                input = None
            else:
                return "paused", points.reason, ""

    def _fill(self) -> list[str]:
        self._own.refresh()
        return recorded.fill(
            self._own.at(self._own.entry(self.head_id, "")), self._points.recorded, self._settings
        )

    def _hear(self, message: Any) -> None:
        read = chat.read(message)
        is_piece = getattr(message, "type", "").endswith("Chunk")
        self.tokens = (self.tokens + read.text)[-_TOKENS_KEPT:] if read and is_piece else ""

    def _finish(self, name: str, reason: str, traceback: str) -> None:
        """A run that ended without fault comes here as paused. With nothing pending, it is done."""
        ledger, scrub = self._own.ledger, self._settings.scrub
        self.stop_id = self.head_id or None
        try:
            with ledger.workspace.changing(ledger.thread):
                self._own.refresh()
                entry = ledger.entries().get(self.head_id)
                if entry and name == "paused" and not tasks_of(self._own.at(entry)):
                    name = "done"
                record = RunRecord(
                    self._id, self.start_id, self.stop_id, name, scrub(reason), scrub(traceback)
                )
                runs.end(ledger.workspace, ledger.thread, record)
                ledger.workspace.reveal(ledger.thread, {self.head_id: ""})
            if entry is None:
                self.failure = ForkpointError(f"The run did not start: {scrub(reason) or name}.")
        except ForkpointError as error:
            runs.abandon(ledger.workspace, self._id)
            self.failure = error
        finally:
            self.on_done()
            self.done.set()
