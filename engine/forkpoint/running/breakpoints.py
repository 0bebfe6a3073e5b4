"""Stops a run between steps, by asking LangGraph to drain.

Its per-call `interrupt_before` would replace the pauses compiled into the graph, approval gates included.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.runtime import RunControl

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Program, qualified
from forkpoint.history import state
from forkpoint.history.conditions import Condition
from forkpoint.history.point import History
from forkpoint.stores import layout
from forkpoint.stores.view import Watcher


@dataclass(frozen=True)
class RunOptions:
    pause_before: Iterable[str] = ()
    pause_after: Iterable[str] = ()
    pause_when: str | None = None
    """An expression. The run pauses after the step at which it becomes true."""
    single_step: bool = False
    recorded: Iterable[str] = ()
    """Nodes that answer from the recording. The run pauses where it has nothing that matches."""
    approve: bool = False
    """Pass a pause before a node that the last action made pending."""
    stream: bool = False
    """Have models stream, so that `Run.tokens` shows their reply as it comes."""
    replay_all: bool = False
    """Run the step's finished tasks again too. Otherwise those in `Snapshot.kept` keep their results."""


class Breakpoints(Watcher):
    def __init__(
        self, history: History, program: Program, options: RunOptions, scrub: Callable[[str], str]
    ) -> None:
        self.before, self.after = program.resolve(options.pause_before), program.resolve(options.pause_after)
        self.recorded = program.resolve(options.recorded)
        self.condition = Condition(text) if (text := (options.pause_when or "").strip()) else None
        self._history, self._program, self._scrub = history, program, scrub
        self._single_step = options.single_step
        self._finished: dict[str, set[str]] = {}
        self._pending: dict[str, list[str]] = {}
        self.is_inside = False
        """The run begins within a subgraph, so a single step is one of that subgraph's."""
        self.held = False
        """The condition's truth at the last step."""
        self.control = RunControl()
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
        if not (self.before or self.after or self.recorded or self.condition or self._single_step):
            return
        path, graph = layout.node_path(ns), self._program.at(ns, checkpoint)
        triggers = {name: node.triggers for name, node in graph.nodes.items()} if graph else {}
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
        reasons += [f"before {', '.join(dict.fromkeys(names))}"] * bool(
            self._single_step and (not ns or (self.is_inside and due))
        )
        if self.condition and self._became_true(ns, checkpoint["id"]):
            reasons.append(f"{self.condition.text} became true")
        if reasons or not self.recorded.isdisjoint(names):
            self.reason = self.reason or (reasons[0] if reasons else "")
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
