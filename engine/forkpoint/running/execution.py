"""Runs the user's graph from a snapshot, in the background, on a lineage view of the thread."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from langgraph.errors import GraphRecursionError

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.graphs.loading import users_traceback
from forkpoint.graphs.program import Graph
from forkpoint.history import state, status
from forkpoint.history.point import Point
from forkpoint.history.tasks import inner_heads, tasks_of
from forkpoint.messages import chat
from forkpoint.pregel import driving, hooks, sync_durability
from forkpoint.running import starting, turns
from forkpoint.running.breakpoints import Breakpoints
from forkpoint.running.call_log import CallRecorder
from forkpoint.running.calls import Calls
from forkpoint.running.gate import Gate
from forkpoint.running.nested import NestedGraphs
from forkpoint.running.own_tool_nodes import OwnToolNodes
from forkpoint.running.recorded_nodes import RecordedNodes
from forkpoint.running.scope import Hooks, Outside
from forkpoint.running.starting import Order
from forkpoint.running.store_layer import LayeredStore
from forkpoint.running.tasks import Tasks
from forkpoint.running.view import LineageView
from forkpoint.sources.rows import RunRecord
from forkpoint.workspace import run_log

_TOKENS_KEPT = 4000


class Execution:
    """One run. Making it checks the order and stores its starting point; `start` sets it going."""

    def __init__(self, order: Order) -> None:
        self._order, self._options, self._settings = order, order.options, order.settings
        self._own, self._home = order.history.for_a_run(), background.home()
        self._points = Breakpoints(self._own, order.program, order.options, order.settings.scrub)
        self._context = order.settings.context_for(order.program.graph)
        self._start = starting.begin(order, self._points.before)
        self._config = order.settings.config(self._own.ledger.thread)
        self._view: LineageView | None = None
        self._gate: Gate | None = None
        self._task: asyncio.Task[Any] | None = None
        self._stopping = False
        self.done = threading.Event()
        self.tokens = ""
        self.failure: ForkpointError | None = None
        """Set if the run's end could not be recorded."""
        self.stop_id: str | None = None
        self.holds: list[str] = []
        """Why it paused in the middle of a step, such as `needs refund("77")`."""
        self.on_done: Callable[[], object] = lambda: None

    @property
    def start_id(self) -> str:
        return self._start.checkpoint_id

    @property
    def head_id(self) -> str:
        """The newest root checkpoint so far."""
        newest = self._view and self._view.heads.get((self._own.ledger.thread, ""))
        return newest or self.start_id

    @property
    def steps(self) -> int:
        return self._points.steps

    def start(self) -> "Execution":
        try:
            work = self._drive(*self._prepared())
        except ForkpointError as error:
            self._finish("failed", str(error), "")
            raise
        background.start(work)
        return self

    def _prepared(self) -> tuple[Hooks, Graph]:
        hooks.install()
        sync_durability.mend()
        self._own.refresh()
        ledger, program, secrets = self._own.ledger, self._order.program, self._settings.secrets
        tip = self._own.entry(self.start_id, "") if self.start_id else None
        # A history that stays as it is now, whatever the run adds.
        frozen = self._own.for_a_run()
        frozen.refresh()
        start = tip and frozen.at(tip)
        if start:
            self._note_start(start)
        view = self._view = LineageView(ledger, tip, self._points, program.graph.channels)
        store = LayeredStore(program.graph.store, ledger, tip)
        gate = self._gate = Gate(ledger, start, self._start.permission, secrets)
        recorded = RecordedNodes(self._own.for_a_run(), gate)
        tasks = Tasks(
            program, view, ledger.thread, self._points, recorded, OwnToolNodes(program, gate), self._home
        )
        self._config["configurable"] |= turns.configurable(ledger, start)
        self._config["callbacks"] = [CallRecorder(ledger, view, secrets)]
        graphs = NestedGraphs(
            ledger, start, store, self._order.stands_for, is_input=self._start.input is not None
        )
        run = Hooks(tasks, Calls(gate), graphs, self.holds)
        return run, program.graph.copy({"checkpointer": view, "cache": None, "store": store})

    def _note_start(self, point: Point) -> None:
        points = self._points
        if self._options.single_step and self._start.input is None:
            points.is_inside = points.is_inside or any(":" in node for node in status.waiting(point))
        if points.condition and not point.entry.ns:
            points.held = points.condition.holds(state.keyed(point, point.codec.shared))
        if points.after and self._start.input is None:
            points.starts_at(point.entry.ns, [task.node for task in tasks_of(point)])
            for head in (head for task in tasks_of(point) for head in inner_heads(point, task)):
                self._note_start(head)

    def stop(self) -> None:
        self._stopping = True
        if self._gate:
            self._gate.is_shut = True
        if task := self._task:
            task.get_loop().call_soon_threadsafe(task.cancel)

    async def _drive(self, run: Hooks, graph: Graph) -> None:
        self._task = asyncio.current_task()
        outcome = "stopped", "", ""
        try:
            if self._start.waits_before:
                outcome = "paused", f"before {self._start.waits_before}", ""
            elif not self._stopping:
                with self._settings.tracing():
                    outcome = await self._run(run, graph)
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

    async def _run(self, run: Hooks, graph: Graph) -> tuple[str, str, str]:
        """The graph is driven on the event loop. `Tasks` picks for each node whether it runs there."""
        hooks.current.set(Outside(run))
        try:
            await driving.drive(
                graph,
                self._start.input,
                self._config,
                context=self._context,
                control=self._points.control,
                hear=self._hear if self._options.stream else None,
            )
        finally:
            hooks.current.set(None)
        if self._stopping:
            return "stopped", "", ""
        return "paused", ", ".join(self.holds) or self._points.reason, ""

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
                    self._start.run_id,
                    self.start_id,
                    self.stop_id,
                    name,
                    scrub(reason),
                    scrub(traceback),
                )
                run_log.end(ledger.workspace, ledger.thread, record)
                ledger.workspace.reveal(ledger.thread, {self.head_id: ""})
            if entry is None:
                self.failure = ForkpointError(f"The run did not start: {scrub(reason) or name}.")
        except ForkpointError as error:
            run_log.abandon(ledger.workspace, self._start.run_id)
            self.failure = error
        finally:
            self.on_done()
            self.done.set()
            self._home.wake()
