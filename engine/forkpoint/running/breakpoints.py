"""Stops a run between steps, at its breakpoints or after a single step."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Program, qualified
from forkpoint.history import state
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History
from forkpoint.pregel import layout
from forkpoint.pregel.draining import Drain
from forkpoint.running.options import RunOptions
from forkpoint.running.view import Watcher


class Breakpoints(Watcher):
    def __init__(
        self, history: History, program: Program, options: RunOptions, scrub: Callable[[str], str]
    ) -> None:
        self.before, self.after = program.resolve(options.pause_before), program.resolve(options.pause_after)
        self.recorded = program.resolve(options.recorded)
        named = self.before | self.after | self.recorded
        if named and (name := min(named & program.unsaved_nodes.keys(), default=None)):
            raise ForkpointError(
                f"`{name}` is in a subgraph with checkpointer=False, which cannot pause or be replayed. "
                f"Use `{program.unsaved_nodes[name]}` instead."
            )
        self.condition = Condition(text) if (text := (options.pause_when or "").strip()) else None
        self._history, self._program, self._scrub = history, program, scrub
        self._single_step = options.single_step
        self._finished: dict[str, set[str]] = {}
        self._pending: dict[str, list[str]] = {}
        self.is_inside = False
        """The run begins within a subgraph, so a single step is one of that subgraph's."""
        self.held = False
        """The condition's truth at the last step."""
        self.control = Drain()
        self.reason = ""
        self.steps = 0

    def describe(self, error: BaseException) -> str:
        return self._scrub(repr(error))

    def wrote(
        self, ns: str, checkpoint_id: str, task_id: str, path: str, writes: Sequence[tuple[str, Any]]
    ) -> None:
        if self.after and (node := layout.pulled_node(path)):
            self._finished.setdefault(ns, set()).add(node)

    def starts_at(self, ns: str, nodes: list[str]) -> None:
        self._pending[ns] = nodes

    def stored(self, ns: str, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        is_step = metadata.get("source") == "loop"
        self.steps += is_step and not ns
        if not (self.before or self.after or self.condition or self._single_step):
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
        names = [qualified(path, node) for node in due]
        reasons = [f"breakpoint before {name}" for name in names if name in self.before]
        reasons += [
            f"breakpoint after {name}" for node in ran if (name := qualified(path, node)) in self.after
        ]
        if self._single_step and (not ns or (self.is_inside and due)):
            reasons.append(f"before {', '.join(dict.fromkeys(names))}")
        if self.condition and self._became_true(ns, checkpoint["id"]):
            reasons.append(f"{self.condition.text} became true")
        if reasons:
            self.reason = self.reason or reasons[0]
            self.control.request_drain()

    def _became_true(self, ns: str, checkpoint_id: str) -> bool:
        if ns or self.condition is None:
            return False
        self._history.refresh()
        point = self._history.at(self._history.entry(checkpoint_id, ns))
        try:
            holds = self.condition.holds(state.keyed(point, point.codec.shared))
        except ForkpointError:
            return True
        was, self.held = self.held, holds
        return holds and not was
