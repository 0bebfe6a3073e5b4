"""A thread's steps, made from ids and the `writes` table.

A checkpoint's metadata lies behind its state on disk, so even that is read only where the writes
leave a doubt: at tips, at forks, and after pauses.
"""

import itertools
from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Literal, NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.graphs.schema import reducer_name, state_channels
from forkpoint.history import gist, state, summary
from forkpoint.history.gist import PLAIN, Gist
from forkpoint.history.point import History, Point
from forkpoint.history.subagents import subagent_name
from forkpoint.history.tasks import by_task, inner_entries
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import StepKind, Write
from forkpoint.values import diff

_CHANNEL = attrgetter("channel")
_FEW = 4
_CHANGES_READ = 50
_START_PATH = layout.pull_path(layout.START)

Mark = Literal["", "error", "question", "pause", "recorded", "damaged"]


class Step(NamedTuple):
    id: str
    parent_id: str | None
    nodes: tuple[str, ...]
    """The nodes that made it. None did for an input."""
    summary: str
    kind: StepKind
    mark: Mark
    ours: bool
    """Made in the workspace."""
    nested: bool
    """Subgraph steps lie inside it."""
    ns: str
    agents: tuple[str, ...] = ()
    """The subagents or subgraphs that it lies in, outermost first."""

    @property
    def time(self) -> datetime | None:
        return layout.time_of(self.id)


class Made(NamedTuple):
    """What the writes tell of a step."""

    kind: StepKind
    nodes: tuple[str, ...]
    summary: str
    task_ids: tuple[str, ...] = ()
    gist: Gist = PLAIN
    ran_through: bool = False
    """Its tasks ran once, and none of them asked or failed on the way."""


def timeline(history: History) -> list[Step]:
    """The root graph's steps, oldest first."""
    history.refresh()
    return history.derived("timeline", lambda: steps(history, history.ledger.ordered()))


def steps_by_id(history: History) -> Mapping[str, Step]:
    """The timeline as of the last refresh."""
    return history.derived("steps by id", lambda: {step.id: step for step in timeline(history)})


def steps(history: History, entries: Sequence[Entry]) -> list[Step]:
    return _Reading(history, entries).steps()


def step_of(point: Point) -> Step:
    return _Reading(point.history, [point.entry]).step(point.entry)


def made_of(history: History, step_id: str) -> Made:
    if step_id not in history.facts:
        step = step_of(history.at(history.entry(step_id)))
        if step.mark == "damaged":
            return Made(step.kind, step.nodes, step.summary)
    found: Made = history.facts[step_id][0]
    return found


def gist_of(history: History, step: Step) -> Gist:
    return made_of(history, step.id).gist


def agents_of(history: History, entry: Entry) -> tuple[str, ...]:
    """The names of the subagents or subgraphs that a checkpoint lies in, outermost first."""
    if not entry.ns:
        return ()
    first = history.first_of_call(entry)

    def names() -> tuple[str, ...]:
        outer, path = history.ledger.enclosing(first), layout.node_path(first.ns)
        try:
            name = subagent_name(history, first)
        except DamagedError:
            name = ""
        return (*(agents_of(history, outer) if outer else path[:-1]), name or path[-1])

    return history.derived(("agents", first.id), names)


def _ran_smoothly(writes: Sequence[Write]) -> bool:
    """No task asked, was answered or failed."""
    return layout.CONTROL.isdisjoint(map(_CHANNEL, writes))


def _is_stuck(writes_of_task: Sequence[Write]) -> bool:
    return layout.CONTROL.issuperset(map(_CHANNEL, writes_of_task))


class _Reading:
    def __init__(self, history: History, entries: Sequence[Entry]) -> None:
        self.history, self.ledger, self.facts = history, history.ledger, history.facts
        self.entries = [entry for entry in entries if not (entry.hidden and history.is_hidden(entry))]
        self.new = [entry for entry in self.entries if entry.id not in self.facts]
        near = {entry.id: entry for entry in self.new} if len(self.new) > _FEW else {}
        firsts = [entry for entry in near.values() if entry.parent_id not in near]
        near |= {parent.id: parent for parent in map(self.ledger.parent, firsts) if parent}
        self._writes: dict[str, list[Write]] = {key: [] for key in near}
        self._writes |= self.ledger.writes_of(near.values())
        self._plain_kinds: dict[str, StepKind | None] = {}
        self._signs = history.derived("signs", self._channel_signs)
        self._owners = history.derived("owners", self._subgraph_owners)
        self._holders = history.derived("holders", self._subgraph_holders)
        self._stops = {run.stop_id for run in self.ledger.runs() if run.status in ("paused", "limit")}
        self._recorded = history.derived(
            "recorded",
            lambda: {e.task_id for e in self.ledger.layers[0].events(self.ledger.thread, ["recorded"])},
        )

    def _channel_signs(self) -> dict[str, str]:
        graphs = reversed(self.history.program.graphs) if self.history.program else ()
        channels = {name: c for _, graph in graphs for name, c in state_channels(graph).items()}
        return {name: "+=" if reducer_name(channel) else "=" for name, channel in channels.items()}

    def _subgraph_owners(self) -> set[str]:
        """The ids of tasks that ran a subgraph, and the names of nodes whose subgraph has a memory."""
        return {part.rpartition(":")[2] for ns in self.ledger.namespaces() for part in ns.split("|") if part}

    def _subgraph_holders(self) -> set[tuple[str, ...]]:
        """The paths of the graphs that have run a subgraph."""
        paths = map(layout.node_path, {*map(layout.without_task_ids, self.ledger.namespaces())})
        return {path[:depth] for path in paths for depth in range(len(path))}

    def writes(self, entry: Entry) -> list[Write]:
        if entry.id not in self._writes:
            self._writes[entry.id] = self.ledger.writes(entry)
        return self._writes[entry.id]

    def steps(self) -> list[Step]:
        self.ledger.read_metadata(
            entry for entry in self.new if not entry.origin and not self._plain_kind(entry)
        )
        return [self.step(entry) for entry in self.entries]

    def step(self, entry: Entry) -> Step:
        mark: Mark | None
        made, mark = self.facts.get(entry.id) or (None, None)
        if made is None:
            try:
                made = self._made(entry)
            except DamagedError as error:
                made, mark = Made("loop", (), str(error)), "damaged"
        if mark is None:
            mark = self._mark(entry)
            # A tip may yet fail or ask.
            self.facts[entry.id] = made, mark if self.ledger.children(entry) else None
        if not mark and entry.id in self._stops:
            mark = "pause"
        if not mark and self._recorded and not self._recorded.isdisjoint(made.task_ids):
            mark = "recorded"
        nested = bool(self._owners) and (
            not self._owners.isdisjoint(made.task_ids + made.nodes * (made.kind == "loop"))
            or self._left_inner(entry)
        )
        parent = self.history.shown_parent(entry)
        parent_id = parent.id if parent else None
        return Step(
            id=entry.id,
            parent_id=parent_id,
            nodes=made.nodes,
            summary=made.summary,
            kind=made.kind,
            mark=mark,
            ours=entry.ours,
            nested=nested,
            ns=entry.ns,
            agents=agents_of(self.history, entry),
        )

    def _left_inner(self, entry: Entry) -> bool:
        """Whether subgraph steps ran from here in a step that no run completed, or were changed here."""
        is_changed_inside = entry.origin and entry.origin.action == "inside"
        if not is_changed_inside and not all(child.is_fork for child in self.ledger.children(entry)):
            return False
        if layout.node_path(entry.ns) not in self._holders:
            return False
        try:
            return bool(inner_entries(self.history.at(entry)))
        except DamagedError:
            return False

    def _mark(self, entry: Entry) -> Mark:
        writes = self.writes(entry)
        if _ran_smoothly(writes):
            return ""
        stuck = [own for own in by_task(writes).values() if _is_stuck(own)]
        if any(write.channel == layout.ERROR for own in stuck for write in own):
            return "error"
        return "question" if any(write.channel == layout.INTERRUPT for write in writes) else ""

    def _plain_kind(self, entry: Entry) -> StepKind | None:
        """`input` or `loop`, where the writes alone prove it."""
        if entry.id not in self._plain_kinds:
            self._plain_kinds[entry.id] = self._kind_by_writes(entry)
        return self._plain_kinds[entry.id]

    def _kind_by_writes(self, entry: Entry) -> StepKind | None:
        own, parent = self.writes(entry), self.ledger.parent(entry)
        if own and own[0].task_path == _START_PATH:
            return "input" if parent is None or self._plain_step(parent) else None
        is_only_child = parent and len(self.ledger.children(parent)) == 1
        takes_input = self.history.program is None or layout.START in self.history.program.graph.nodes
        return (
            "loop"
            if (own or self.ledger.children(entry))
            and parent
            and is_only_child
            and takes_input
            and self._plain_step(parent, True)
            else None
        )

    def _plain_step(self, entry: Entry, ran: bool = False) -> bool:
        writes = self.writes(entry)
        for write in writes:
            if write.channel in layout.CONTROL or not write.task_path.startswith("~__pregel_"):
                return False
        return bool(writes) == ran

    def _kind(self, entry: Entry) -> StepKind:
        return entry.origin.action if entry.origin else self._plain_kind(entry) or self.ledger.kind(entry)

    def _made(self, entry: Entry) -> Made:
        origin, codec = entry.origin, self.history.codec
        if origin and (entry.is_fork or origin.summary):
            return Made(origin.action, origin.nodes, origin.summary)
        kind, parent = self._kind(entry), self.ledger.parent(entry)
        if kind == "input":
            given = [write for write in self.writes(entry) if write.task_path == _START_PATH]
            if any(layout.is_state(write.channel) for write in given):
                return self._by_writes(Made(kind, (), ""), given)
            stored = checkpoints.values(self.history.at(entry).checkpoint)
            return Made(kind, (), summary.of_input(stored.get(layout.START), codec))
        if parent is None:
            last = tuple(layout.ran_last(self.history.at(entry).checkpoint)) if kind == "loop" else ()
            gone = Made(kind, last, "earlier steps are gone")
            return gone if entry.parent_id else self._by_diff(gone, entry, None)
        if kind == "fork":
            return Made(kind, self.step(parent).nodes, "replayed by the app")
        done, is_smooth = by_task(self.writes(parent)), _ran_smoothly(self.writes(parent))
        if not is_smooth:
            done = {key: own for key, own in done.items() if not _is_stuck(own)}
        nodes = self._nodes(entry, parent, done) if kind == "loop" else self._named_in_metadata(entry)
        # If a step ran twice from one checkpoint, the stored writes are those of only one of the runs.
        siblings = self.ledger.children(parent)
        ran_once = len(siblings) == 1 or sum(self._kind(child) == "loop" for child in siblings) == 1
        known = Made(kind, nodes, "", tuple(done), ran_through=ran_once and is_smooth)
        if kind != "loop" or not done or not ran_once:
            return self._by_diff(known, entry, parent)
        return self._by_writes(known, [write for writes in done.values() for write in writes])

    def _by_writes(self, known: Made, writes: Sequence[Write]) -> Made:
        codec, tasks = self.history.codec, len(known.task_ids)
        is_input = known.kind == "input" or known.nodes == (layout.START,)
        written = gist.decoded(writes, codec)
        text = summary.of_writes(written, codec, dict.fromkeys(self._signs, "=") if is_input else self._signs)
        if tasks > len(known.nodes) > 0:
            text = f"×{tasks}  {text}"
        told = gist.of_writes(written, codec)
        return Made(known.kind, known.nodes, text, known.task_ids, told, known.ran_through)

    def _by_diff(self, known: Made, entry: Entry, parent: Entry | None) -> Made:
        codec, before = self.history.codec, state.keyed(self.history.at(parent)) if parent else {}
        found = diff.changes(before, state.keyed(self.history.at(entry)), codec)
        changes = [*itertools.islice(found, _CHANGES_READ)]
        return known._replace(summary=summary.of_changes(changes), gist=gist.of_changes(changes, codec))

    def _named_in_metadata(self, entry: Entry) -> tuple[str, ...]:
        """LangGraph up to 0.2 kept each node's output there."""
        outputs = self.ledger.metadata(entry).get("writes")
        return tuple(outputs) if isinstance(outputs, dict) else ()

    def _nodes(self, entry: Entry, parent: Entry, done: dict[str, list[Write]]) -> tuple[str, ...]:
        nodes: list[str | None] = []
        targets: list[str] | None = None
        for path in (writes[0].task_path for writes in done.values()):
            if (node := layout.pulled_node(path)) or (index := layout.send_index(path)) is None:
                nodes += [node] if node or not layout.call_of(path) else []
            else:
                targets = targets or self._send_targets(parent)
                nodes.append(targets[index] if index < len(targets) else None)
        if nodes and None not in nodes:
            return tuple(dict.fromkeys(filter(None, nodes)))
        if named := self._named_in_metadata(entry):
            return named
        load = self.history.codec.packed
        before, after = (self.ledger.checkpoint(each, load, keys=()) for each in (parent, entry))
        self.ledger.read_metadata([parent, entry])
        is_next_step = self.ledger.step(entry) == self.ledger.step(parent) + 1
        return tuple(layout.ran_between(before, after) if is_next_step else layout.ran_last(after))

    def _send_targets(self, entry: Entry) -> list[str]:
        load, parent = self.history.codec.packed, self.ledger.parent(entry)
        if parent and self._plain_kind(entry) == "loop":
            sends = [load(write.blob) for write in self.writes(parent) if write.channel == layout.TASKS]
        else:
            sends = layout.sends(self.ledger.checkpoint(entry, load, keys=()))
        return [getattr(send, "node", "") for send in sends]
