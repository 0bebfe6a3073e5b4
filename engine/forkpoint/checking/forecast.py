"""What the recording tells of the model calls and the tools that each task will come to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from forkpoint.checking.recorded import Recorded
from forkpoint.checking.trial import unallowed
from forkpoint.graphs.model_use import has_a_model
from forkpoint.history import usage
from forkpoint.history.point import History
from forkpoint.history.tasks import runs_in, tasks_of, with_calls
from forkpoint.history.tokens import Tokens
from forkpoint.history.tree import Entry
from forkpoint.history.usage import Call
from forkpoint.messages import calls, chat
from forkpoint.pregel import layout
from forkpoint.prompts.steps import Ran, tasks_inside
from forkpoint.running.permission import covers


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

    uses: Sequence[Use] = ()
    is_untold: bool = False
    """Its code has a model, and the thread holds no reply of it."""
    needs: Sequence[str] = ()
    """The tools that are not allowed, for which it will be skipped. It may call models on the way there."""


def _tools_of(ran: Ran) -> list[str]:
    is_tool_node = calls.is_tool_node(ran.start, ran.task.node)
    return [call.name for call in calls.due_to(*ran)] if is_tool_node else []


def _tools_on_the_way(ran: Ran, made: Sequence[Call]) -> Iterator[str]:
    """Those of its subgraphs' tool nodes, and those whose results it gave, as after a handoff."""
    yield from (name for inner in tasks_inside(ran) for name in _tools_of(inner))
    codec = ran.start.codec
    written = calls.messages_in(
        codec.shared(write.blob) for each in with_calls([ran.task]) for write in each.writes
    )
    answered = {message.call_id for message, _ in written if message.call_id}
    replies = (chat.read(codec.thaw(call.output)) for call in made)
    yield from (call.name for reply in replies if reply for call in reply.calls if call.id in answered)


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
        ran, program, graph = Ran(start, task), start.history.program, start.graph

        def unmet(tools: Iterable[str]) -> list[str]:
            return [name for name in dict.fromkeys(tools) if not covers(allowed, name)]

        tools = _tools_of(ran)
        if needs := unmet(tools or (call.name for call in unallowed(start, task, allowed))):
            return Likely(needs=needs)
        own = self.own(recorded)
        inner = [call for ns, call in self._inner.get(start.entry.id, ()) if runs_in(task, ns)]
        uses = [Use(call.name, call.tokens, call.provider, call.base_url) for call in (*own, *inner)]
        is_untold = not uses and program and graph and has_a_model(program, graph, task.node, tools)
        return Likely(uses, bool(is_untold), unmet(_tools_on_the_way(ran, [*own, *inner])))
