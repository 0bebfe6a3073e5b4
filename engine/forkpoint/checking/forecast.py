"""What the recording tells of the model calls and the tools that each task will come to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from langchain_core.language_models import BaseLanguageModel

from forkpoint.checking.recorded import Recorded
from forkpoint.checking.trial import unallowed
from forkpoint.graphs.program import Graph, Program
from forkpoint.history import usage
from forkpoint.history.point import History
from forkpoint.history.tasks import runs_in, tasks_of
from forkpoint.history.tokens import Tokens
from forkpoint.history.tree import Entry
from forkpoint.history.usage import Call
from forkpoint.messages import calls
from forkpoint.pregel import layout
from forkpoint.running.permission import covers

_CLIENTS = ("openai", "anthropic", "litellm")


@dataclass(frozen=True)
class Use:
    """One model call, without its content."""

    model: str
    tokens: Tokens
    provider: str = ""
    base_url: str = ""


@dataclass(frozen=True)
class Likely:
    """Of one task."""

    uses: Sequence[Use] = field(default_factory=tuple)
    is_untold: bool = False
    """Its code has a model, and the thread holds no reply of it."""
    needs: Sequence[str] = ()
    """The tools that are not allowed, for which it will be skipped."""


def has_a_model(program: Program, graph: Graph, node: str) -> bool:
    """Whether the node's own code mentions a model or a provider's client."""
    if node not in graph.nodes or hasattr(graph.nodes[node].bound, "tools_by_name"):
        return False
    return any(
        isinstance(item, BaseLanguageModel) or type(item).__module__.partition(".")[0] in _CLIENTS
        for item in program.mentions(graph, node)
    )


class ThreadCalls:
    """A thread's model calls, by the tasks that made them."""

    def __init__(self, history: History) -> None:
        self._own: dict[str, list[Call]] = defaultdict(list)
        self._inner: dict[str, list[tuple[str, Call]]] = defaultdict(list)
        """Those of subgraphs with their namespaces, by each checkpoint that encloses them."""
        self._ledger, self.nodes = history.ledger, set[str]()
        """The nodes that made any, not counting their subgraphs'."""
        for call, step, _ in usage.calls_of_thread(history):
            start = self._ledger.entries(step.ns).get(call.inner_id) or self._before(step.ns, step.id)
            if call.kind == "model" and start:
                self._own[start.id].append(call)
                path = layout.node_path(start.ns)
                self.nodes.add(":".join([*path, *call.node.split(":")[len(path) :][:1]]))
                for outer in self._around(start):
                    self._inner[outer.id].append((start.ns, call))

    def _before(self, ns: str, step_id: str) -> Entry | None:
        return self._ledger.parent(self._ledger.entries(ns)[step_id])

    def _around(self, entry: Entry) -> Iterator[Entry]:
        while outer := self._ledger.enclosing(entry):
            yield (entry := outer)

    def own(self, recorded: Recorded) -> list[Call]:
        """The tasks of a fan-out share their node's calls evenly."""
        step, start, task = recorded
        depth, made = len(start.path), self._own.get(start.entry.id, [])
        if task.finished and not any(write.task_id == task.id for write in start.writes):
            made = self._own.get(step.id, [])
        found = [call for call in made if task.node in call.node.split(":")[depth:][:1]]
        alike = [each.path for each in tasks_of(start) if each.node == task.node]
        return found[alike.index(task.path) :: len(alike)]

    def likely(self, recorded: Recorded, allowed: frozenset[str]) -> Likely:
        _, start, task = recorded
        due = calls.due_to(start, task) if calls.is_tool_node(start, task.node) else []
        needs = [
            call.name for call in due or unallowed(start, task, allowed) if not covers(allowed, call.name)
        ]
        if needs:
            return Likely(needs=needs)
        inner = [call for ns, call in self._inner.get(start.entry.id, ()) if runs_in(task, ns)]
        uses = [Use(c.name, c.tokens, c.provider, c.base_url) for c in (*self.own(recorded), *inner)]
        program, graph = start.history.program, start.graph
        return Likely(
            uses, is_untold=bool(not uses and program and graph and has_a_model(program, graph, task.node))
        )
