"""Stops a run between steps, at its breakpoints or after a single step."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Program, qualified
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import inner_heads, tasks_of
from forkpoint.pregel import layout
from forkpoint.pregel.draining import Drain
from forkpoint.running.options import RunOptions
from forkpoint.running.pause_condition import PauseCondition
from forkpoint.running.view import Watcher
from forkpoint.workspace.kept_breakpoints import Kept, KeptBreakpoints
from forkpoint.workspace.sealing import UNREADABLE


def resolved(program: Program, names: str | Iterable[str]) -> frozenset[str]:
    """The full names of nodes at which a run can pause."""
    nodes = program.resolve(names)
    if nodes and (name := min(nodes & program.unsaved_nodes.keys(), default=None)):
        raise ForkpointError(
            f"`{name}` is in a subgraph with checkpointer=False, which cannot pause or be replayed. "
            f"Use `{program.unsaved_nodes[name]}` instead."
        )
    return nodes


class Breakpoints(Watcher):
    def __init__(
        self,
        history: History,
        program: Program,
        options: RunOptions,
        scrub: Callable[[str], str],
        kept: KeptBreakpoints | None,
    ) -> None:
        self._history, self._program, self._scrub = history, program, scrub
        self._before = resolved(program, options.pause_before)
        self._after = resolved(program, options.pause_after)
        self._recorded = resolved(program, options.recorded)
        self._when = (options.pause_when or "").strip()
        self._single_step = options.single_step
        self._store = kept if options.kept_breakpoints else None
        self._kept = Kept()
        self._conditions: dict[str, PauseCondition] = {}
        self._lock = threading.Lock()
        """Parallel subgraphs store their steps at once."""
        self._finished: dict[str, set[str]] = {}
        self._pending: dict[str, list[str]] = {}
        self.is_inside = False
        """The run begins within a subgraph, so a single step is one of that subgraph's."""
        self.control = Drain()
        self.reason = ""
        self.steps = 0
        self._catch_up()

    @property
    def before(self) -> frozenset[str]:
        return self._before.union(self._kept.before)

    @property
    def after(self) -> frozenset[str]:
        return self._after.union(self._kept.after)

    @property
    def recorded(self) -> frozenset[str]:
        return self._recorded.union(self._kept.recorded)

    @property
    def may_pause(self) -> bool:
        return bool(self._store or self._before or self._after or self._conditions or self._single_step)

    def _catch_up(self) -> None:
        """Take up what any tab or process has set since the last step."""
        if self._store:
            self._kept = self._store.read()
        if self._kept.when == UNREADABLE:
            raise ForkpointError(
                "A breakpoint's condition is encrypted. Set LANGGRAPH_AES_KEY to the app's key, or remove it."
            )
        known = self._conditions
        self._conditions = {
            text: known.get(text) or PauseCondition(text, self._history, self._program)
            for text in filter(None, (self._when, self._kept.when))
        }

    def describe(self, error: BaseException) -> str:
        return self._scrub(repr(error))

    def wrote(
        self, ns: str, checkpoint_id: str, task_id: str, path: str, writes: Sequence[tuple[str, Any]]
    ) -> None:
        if self.may_pause and (node := layout.pulled_node(path)):
            self._finished.setdefault(ns, set()).add(node)

    def starts_at(self, point: Point, *, has_input: bool) -> None:
        for condition in self._conditions.values():
            condition.starts_at(point)
        if self.may_pause and not has_input:
            self._note_pending(point)

    def _note_pending(self, point: Point) -> None:
        tasks = tasks_of(point)
        self._pending[point.entry.ns] = [task.node for task in tasks]
        for head in (head for task in tasks for head in inner_heads(point, task)):
            self._note_pending(head)

    def stored(self, ns: str, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        is_step = metadata.get("source") == "loop"
        self.steps += is_step and not ns
        if not self.may_pause:
            return
        path, graph = self._program.without_task_names(layout.node_path(ns)), self._program.at(ns, checkpoint)
        triggers: Mapping[str, Iterable[str]] = (
            {name: node.triggers for name, node in graph.nodes.items()}
            if graph
            else layout.known_triggers(checkpoint)
        )
        due = [*(send.node for send in layout.sends(checkpoint)), *layout.pulls(checkpoint, triggers)]
        ran = {*self._pending.get(ns, ()), *self._finished.pop(ns, ())} - {layout.START}
        self._pending[ns] = due
        if not is_step:
            return
        with self._lock:
            fired = self._catch_up_and_check(ns, checkpoint["id"])
        names = [qualified(path, node) for node in due]
        reasons = [f"breakpoint before {name}" for name in names if name in self.before]
        reasons += [
            f"breakpoint after {name}" for node in ran if (name := qualified(path, node)) in self.after
        ]
        if self._single_step and (not ns or (self.is_inside and due)):
            reasons.append(f"before {', '.join(dict.fromkeys(names))}")
        if reasons := reasons + fired:
            self.reason = self.reason or reasons[0]
            self.control.request_drain()

    def _catch_up_and_check(self, ns: str, checkpoint_id: str) -> list[str]:
        """The conditions' reasons to pause. One that was set meanwhile may not fit this run's graph."""
        try:
            self._catch_up()
        except ForkpointError as error:
            return [str(error)]
        return [why for each in self._conditions.values() if (why := each.reason(ns, checkpoint_id))]
