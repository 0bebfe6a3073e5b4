"""What the index keeps of one thread. It is read with the code that shows the thread, so the two agree.

Of a thread that the app wrote, only the app's steps count. Nothing here holds a secret.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.graphs.middleware import hook_of
from forkpoint.graphs.model_use import has_a_model
from forkpoint.history import loops, questions, status, timeline, usage
from forkpoint.history.failures import failures
from forkpoint.history.point import History, Point
from forkpoint.history.prices import cost_of
from forkpoint.history.questions import Asking
from forkpoint.history.timeline import Step, agents_of, gist_of
from forkpoint.history.tree import Entry
from forkpoint.history.visits import box_of
from forkpoint.index.quotes import said_in, without_quotes
from forkpoint.index.routes import edges_from, follows_a_gap
from forkpoint.index.tool_use import ToolCounts
from forkpoint.messages import calls
from forkpoint.opening.overview import status_at
from forkpoint.opening.thread_metadata import users_values
from forkpoint.pregel import layout
from forkpoint.travel import answers

LONGEST_ERROR = 2000


class Error(NamedTuple):
    text: str
    kept: str
    """What may be stored: its start, without what it quotes."""
    node: str
    tool: str
    step: str


class Wait(NamedTuple):
    node: str
    since: float | None
    step: str


class Edge(NamedTuple):
    box: str
    agents: tuple[str, ...]
    start: str
    end: str


@dataclass
class Facts:
    status: str = "damaged"
    is_damaged: bool = False
    """Some of the thread could not be read, so the rest of these may lack something."""
    has_gaps: bool = False
    """Some steps are not stored, so its nodes, edges, loops and length lack them."""
    started: float | None = None
    steps: int = 0
    model_calls: int = 0
    tokens: int | None = None
    dollars: float | None = None
    unpriced: int = 0
    metadata: set[tuple[str, str]] = field(default_factory=set)
    nodes: Counter[str] = field(default_factory=Counter)
    edges: Counter[Edge] = field(default_factory=Counter)
    tools: ToolCounts = field(default_factory=ToolCounts)
    loops: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each tool, the rounds and the first step of its longest loop."""
    waits: dict[str, Wait] = field(default_factory=dict)
    errors: list[Error] = field(default_factory=list)


def seconds_of(checkpoint_id: str) -> float | None:
    made = layout.time_of(checkpoint_id)
    return made.timestamp() if made else None


def facts_of(history: History, head: Entry) -> Facts:
    return _Reading(history, head).read()


def _full_name(point: Point, node: str) -> str:
    return ":".join([*agents_of(point.history, point.entry), node])


def _awaited_tools(asking: Asking, called: Container[str]) -> list[str]:
    """Those that wait for approval, or the one that asked by itself. An inbox's action may be any text."""
    if names := [review.name for review in answers.reviews(asking.question) if review.name in called]:
        return names
    sent = calls.sent_to(asking.point, asking.task)
    return [sent[0].name] if len(sent) == 1 else []


class _Reading:
    def __init__(self, history: History, head: Entry) -> None:
        self._history, self._stateless, self._head = history, history.without_state(), head
        self._facts = Facts()
        self._steps: list[Step] = []
        self._children: dict[str | None, list[Step]] = {}

    def read(self) -> Facts:
        """One part's damage leaves the others."""
        for part in (
            *(self._status, self._metadata, self._timeline, self._routes),
            *(self._tools, self._loops, self._errors, self._waits, self._usage),
        ):
            try:
                part()
            except DamagedError:
                self._facts.is_damaged = True
        return self._facts

    def _counts(self, step: Step | Entry) -> bool:
        return self._head.ours or not step.ours

    def _status(self) -> None:
        self._facts.status = status_at(self._stateless, self._head)

    def _metadata(self) -> None:
        ledger = self._history.ledger
        entries = [*filter(self._counts, ledger.ordered())]
        ledger.read_metadata(entries)
        self._facts.started = seconds_of(entries[0].id)
        self._facts.metadata = users_values(map(ledger.metadata, entries))

    def _timeline(self) -> None:
        ledger = self._history.ledger
        entries = [entry for ns in ledger.namespaces() for entry in ledger.ordered(ns) if self._counts(entry)]
        self._steps = sorted(timeline.steps(self._history, entries), key=lambda step: step.id)
        self._facts.steps = len(self._steps)
        self._facts.is_damaged |= any(step.mark == "damaged" for step in self._steps)
        self._facts.has_gaps = any(follows_a_gap(self._history, step) for step in self._steps)
        for step in self._steps:
            self._children.setdefault(step.parent_id, []).append(step)

    def _ran(self, agents: Sequence[str], node: str) -> None:
        """A subagent's node counts under its own name too."""
        self._facts.nodes.update({node, ":".join([*agents, node])})

    def _routes(self) -> None:
        boxes: dict[tuple[str, tuple[str, ...]], str] = {}
        for step in self._steps:
            if step.kind != "loop":
                continue
            for node in step.nodes:
                if node != layout.START:
                    self._ran(step.agents, node)
                elif step.agents and step.agents[-1] != layout.node_path(step.ns)[-1]:
                    self._ran(step.agents[:-1], step.agents[-1])
            if (place := (step.ns, step.agents)) not in boxes:
                boxes[place] = box_of(self._history, self._history.entry(step.id, step.ns))
            children = [child for child in self._children.get(step.id, ()) if child.kind == "loop"]
            taken = edges_from(self._stateless, step, children)
            self._facts.edges.update(Edge(boxes[place], step.agents, *ends) for ends in taken)

    def _tools(self) -> None:
        for step in self._steps:
            self._facts.tools.add(self._history, step)

    def _chains(self) -> Iterator[list[Step]]:
        """As the timeline has them: a step's oldest child follows it, and each other begins a chain."""
        passed: set[str] = set()
        for step in self._steps:
            chain = []
            while step.id not in passed:
                passed.add(step.id)
                chain.append(step)
                step = self._children.get(step.id, [step])[0]
            yield chain

    def _loops(self) -> None:
        longest = self._facts.loops
        for chain in self._chains():
            gists = [gist_of(self._history, step) for step in chain]
            for loop in loops.loops_in(gists):
                for position in loop.callers[: loop.period]:
                    for call in gists[position].calls:
                        if loop.rounds > longest.get(call.name, (0, ""))[0]:
                            longest[call.name] = loop.rounds, chain[position].id

    def _errors(self) -> None:
        """A subagent's error counts even if its caller caught it, and once if it did not."""
        history, facts = self._history, self._facts
        points = (history.at(history.entry(s.id, s.ns)) for s in self._steps if s.mark == "error")
        found = {(f.point.entry.id, f.node, f.subject, f.error): f for p in points for f in failures(p)}
        for failure in found.values():
            point, (tool, is_call, _) = failure.point, failure.subject.partition("(")
            node, step = _full_name(point, failure.node), point.entry.id
            self._add_error(failure.error, node, tool if is_call else "", step)
            self._ran(agents_of(history, point.entry), failure.node)
            if is_call:
                facts.tools.use(tool, step).fail(step)
        # A run here can fail outside any node.
        if facts.status == "failed" and not found and (text := status.error(history.at(self._head))):
            self._add_error(text, "", "", self._head.id)

    def _add_error(self, text: str, node: str, tool: str, step: str) -> None:
        """Later messages may quote the error, so only earlier ones are looked at."""
        said = said_in(self._history, (each for each in self._steps if each.id <= step))
        kept = without_quotes(text[:LONGEST_ERROR], said)
        self._facts.errors.append(Error(text, kept, node, tool, step))

    def _waits(self) -> None:
        askings = questions.askings(self._history.at(self._head)) if self._facts.status == "paused" else []
        for asking in askings:
            if asking.question.pending or asking.is_answered_later:
                entry, node = asking.point.entry, _full_name(asking.point, asking.task.node)
                self._ran(agents_of(self._history, entry), asking.task.node)
                for name in _awaited_tools(asking, self._facts.tools.uses) or [node]:
                    self._facts.waits.setdefault(name, Wait(node, seconds_of(entry.id), entry.id))

    def _ran_a_model_node(self, step: Step, replied: Collection[str]) -> bool:
        """Other than those that `replied`. Middleware with a model, as for summaries, seldom calls it."""
        nodes = [node for node in step.nodes if node not in (layout.START, *replied) and not hook_of(node)]
        program = self._history.program
        if step.kind != "loop" or not nodes or program is None:
            return False
        graph = self._history.at(self._history.entry(step.id, step.ns)).graph
        return graph is not None and any(has_a_model(program, graph, node) for node in nodes)

    def _usage(self) -> None:
        everything = usage.calls_of_thread(self._history)
        counted = [each for each in everything if each.call.kind == "model" and self._counts(each.step)]
        made = [each.call for each in counted]
        tokens = [n for call in made for n in (call.input_tokens, call.output_tokens) if isinstance(n, int)]
        facts = self._facts
        facts.model_calls, facts.tokens = len(made), sum(tokens) if tokens else None
        facts.dollars, facts.unpriced = cost_of(call.cost for call in made)
        # The app's calls are known only by the replies that it stored.
        replied: dict[str, set[str]] = {}
        for call, step, outermost in counted:
            replied.setdefault(step.id, set()).add(call.node.rpartition(":")[2])
            if outermost.id != step.id:
                replied.setdefault(outermost.id, set()).update(outermost.nodes)
        of_the_app = (step for step in self._steps if not step.ours)
        if unstored := sum(self._ran_a_model_node(step, replied.get(step.id, ())) for step in of_the_app):
            facts.dollars, facts.unpriced = facts.dollars or None, facts.unpriced + unstored
