"""The model and tool calls of each step, each counted once.

A run here records its calls. For the app's steps, a call is known by its reply, and belongs to the task
that first wrote it: enclosing nodes, middleware and forks write the same reply again.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.history import groups, prices, state
from forkpoint.history.groups import Group
from forkpoint.history.point import History, Point
from forkpoint.history.replies import Reply, replies_in
from forkpoint.history.tasks import by_task, tasks_of, with_calls
from forkpoint.history.timeline import Step, made_of, steps, timeline
from forkpoint.history.tokens import Tokens, whole
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.rows import Event, Write

CallKind = Literal["model", "tool"]

_KINDS = ["model", "tool"]


@dataclass(frozen=True)
class Call:
    kind: CallKind
    name: str
    node: str
    """After the subagents that it lies in, as in `researcher:model`."""
    input: Any = None
    """The whole prompt, or the tool's arguments. None if only a message tells of the call."""
    parameters: Any = None
    output: Any = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    inner_id: str = ""
    """The checkpoint, in its own graph, that the calling task ran from."""
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    base_url: str = ""
    """Where the request went. Empty if that is unknown."""
    provider: str = ""
    prompt: Any = None
    """What else the request held, such as its tools."""
    order: int | None = None
    """Among the model calls of its task."""
    time: datetime | None = None
    """When its step began."""

    @property
    def tokens(self) -> Tokens:
        return Tokens(*(whole(getattr(self, name)) for name in Tokens._fields))

    @property
    def cost(self) -> float | None:
        """In dollars at the list price. None if that is unknown."""
        return prices.price(
            self.name, self.tokens, base_url=self.base_url, provider=self.provider, at=self.time
        )


_FIELDS = frozenset(field.name for field in fields(Call))


class Counted(NamedTuple):
    call: Call
    """Its values are packed or shared."""
    step: Step
    """The innermost step that it is part of."""
    outermost: Step


def started_from(history: History, entry: Entry) -> list[Entry]:
    """The checkpoints whose tasks count for this step: its parent, and itself if they made no step.

    Before those come the hidden checkpoints from which the same step was tried in vain.
    """
    ledger = history.ledger

    def made_none(start: Entry) -> bool:
        return all(child.is_fork for child in ledger.children(start))

    found = [entry] if made_none(entry) else []
    child, parent = entry, ledger.parent(entry)
    while parent and parent not in found:
        if not child.is_fork or (parent.hidden and made_none(parent)):
            found.insert(0, parent)
        if not parent.hidden:
            break
        child, parent = parent, ledger.parent(parent)
    return found


def recorded_at(history: History, root_id: str) -> list[Call]:
    """The calls that runs here made from a root checkpoint, those of its subgraphs included."""
    ledger = history.ledger
    return [*_made(history, ledger.layers[0].events(ledger.thread, _KINDS, root_id))]


def _made(history: History, events: Iterable[Event]) -> Iterator[Call]:
    for event in events:
        stored = history.codec.packed(event.blob)
        call = Call(**{name: value for name, value in stored.items() if name in _FIELDS})
        # A client that Forkpoint cannot see into, such as Ollama's, still names its provider in the reply.
        reply = (
            None
            if call.base_url or call.kind == "tool"
            else next(replies_in(call.output, history.codec), None)
        )
        yield replace(
            call, provider=reply.provider if reply else "", time=layout.time_of(event.checkpoint_id)
        )


def calls_at(point: Point, step: Step) -> list[Call]:
    """The calls of one step and of the subagents inside it, with values of the caller's own."""
    history, copy = point.history, point.codec.copy
    inside = [*groups.leading_to(history, step), *groups.left_at(history, step)]
    counting = _Counting(history, [inner for group in inside for inner in group.all_steps()])
    if parent := point.parent:
        counting.has_seen_state(parent.entry)
    return [
        replace(
            call,
            input=copy(call.input),
            parameters=copy(call.parameters),
            output=copy(call.output),
            prompt=copy(call.prompt),
        )
        for call, _, _ in counting.of([step])
    ]


def calls_of_group(history: History, group: Group) -> list[Call]:
    """Of one call of a subagent, and of those inside it."""
    own = [*group.all_steps()]
    return [counted.call for counted in _Counting(history, own).of(own)]


def calls_of_thread(history: History) -> list[Counted]:
    """On all branches, oldest first."""
    outer, ledger = timeline(history), history.ledger
    entries = [entry for ns in ledger.namespaces() if ns for entry in ledger.ordered(ns)]
    # All of it is needed, and piecemeal it takes several queries for each namespace.
    ledger.read_metadata(entries)
    inner = steps(history, entries)
    counting = _Counting(history, inner)
    counting.read_all_of_the_root()
    return [*counting.of([*outer, *inner])]


class _Counting:
    """Walks steps in the order in which they ran: a subgraph's before the end of the step around it."""

    def __init__(self, history: History, inner: Sequence[Step]) -> None:
        """`inner` are the steps to enter when the step around them is met."""
        self._history, self._ledger, self._codec = history, history.ledger, history.codec
        entries = [self._entry(step) for step in inner]
        self._ledger.read_metadata(entries)
        self._inside: dict[str, list[Step]] = {}
        for step, entry in zip(inner, entries, strict=True):
            if outer := self._ledger.enclosing(entry):
                self._inside.setdefault(outer.id, []).append(step)
        self._writes: dict[str, list[Write]] = {}
        self._read_writes(entries)
        self._recorded: dict[str, list[Call]] = {}
        """The calls that are still to be counted, by root checkpoint."""
        self._visited: set[str] = set()
        self._started: set[str] = set()
        self._seen: set[Hashable] = set()
        self._unread: list[Entry] = []

    def read_all_of_the_root(self) -> None:
        """In two queries, instead of two for each step."""
        ledger = self._ledger
        self._read_writes([*ledger.entries().values()])
        self._recorded = {key: [] for key in ledger.entries()}
        for event in ledger.layers[0].events(ledger.thread, _KINDS):
            self._recorded.setdefault(event.checkpoint_id, []).extend(_made(self._history, [event]))

    def has_seen_state(self, entry: Entry) -> None:
        """The replies in its state are older than what is counted. It is read only if that matters."""
        self._unread.append(entry)

    def of(self, outer: Iterable[Step]) -> Iterator[Counted]:
        for step in outer:
            yield from self._visit(step, step)

    def _entry(self, step: Step) -> Entry:
        return self._ledger.entries(step.ns)[step.id]

    def _read_writes(self, entries: Sequence[Entry]) -> None:
        self._writes |= {entry.id: [] for entry in entries} | self._ledger.writes_of(entries)

    def _visit(self, step: Step, outermost: Step) -> Iterator[Counted]:
        if step.id in self._visited:
            return
        self._visited.add(step.id)
        entry = self._entry(step)
        for start in started_from(self._history, entry):
            if start.id in self._started:
                continue
            self._started.add(start.id)
            for inner in self._inside.get(start.id, ()):
                yield from self._visit(inner, outermost)
            yield from (Counted(call, step, outermost) for call in self._calls_from(start, step))
        if self._untold_by_writes(step, entry):
            yield from (Counted(call, step, outermost) for call in self._told_by_state(step, entry))

    def _calls_from(self, start: Entry, step: Step) -> list[Call]:
        recorded = self._take_recorded(start, step)
        try:
            # Read even where calls were recorded, so that their replies are known when written again.
            told = [*self._told_by_writes(start, step)]
        except DamagedError:
            told = []
        # A checkpoint that was applied to the source is no longer ours, and still has its records.
        return recorded if recorded or start.ours or start.is_fork else told

    def _take_recorded(self, start: Entry, step: Step) -> list[Call]:
        root = start
        while outer := self._ledger.enclosing(root):
            root = outer
        if root.id not in self._recorded:
            self._recorded[root.id] = recorded_at(self._history, root.id)
        left = self._recorded[root.id]
        if not start.ns:
            self._recorded[root.id] = []
            return left
        self._recorded[root.id] = [call for call in left if call.inner_id != start.id]
        depth = len(layout.node_path(start.ns))
        return [
            replace(call, node=":".join([*step.agents, *call.node.split(":")[depth:]]))
            for call in left
            if call.inner_id == start.id
        ]

    def _told_by_writes(self, start: Entry, step: Step) -> Iterator[Call]:
        if start.id not in self._writes:
            self._read_writes([start])
        writes = self._writes[start.id]
        if not start.hidden and made_of(self._history, start.id).kind == "input":
            self._note_input(start, writes)
        if not any(map(_may_hold_reply, writes)):
            return
        # What a `@task` returns, its caller may write again.
        for own in sorted(by_task(writes).values(), key=lambda own: own[-1].channel != layout.RETURN):
            found = [reply for write in own for reply in self._written(write)]
            is_leaf = start.id not in self._inside and all(w.channel != layout.PREVIOUS for w in own)
            new = [reply for reply in found if self._is_new(reply, is_fresh=is_leaf and reply is found[-1])]
            # Without task paths, the writes of `update_state` look like those of a node.
            has_run = step.kind == "loop" or start.id == step.id or own[0].task_path
            if new and has_run and (node := self._node(start, step, own[-1])) != layout.START:
                yield from (_call(reply, step, node, start) for reply in new)

    def _note_input(self, start: Entry, writes: Sequence[Write]) -> None:
        """An `@entrypoint` has no step that writes its input, and may give that back with its result."""
        if any(write.channel in (layout.RETURN, layout.END) for write in writes):
            given = checkpoints.values(self._history.at(start).checkpoint).get(layout.START)
            self._seen.update(reply.id or reply.likeness for reply in replies_in(given, self._codec))

    def _written(self, write: Write) -> Iterator[Reply]:
        if _may_hold_reply(write):
            yield from replies_in(self._codec.packed(write.blob), self._codec)

    def _untold_by_writes(self, step: Step, entry: Entry) -> bool:
        """As with `durability="exit"`, or where the app ran a step twice and kept one run's writes."""
        if step.kind != "loop" or entry.ours or step.nodes == (layout.START,):
            return False
        parent = self._ledger.parent(entry)
        if parent is None or not made_of(self._history, step.id).task_ids:
            return True
        return sum(not child.is_fork for child in self._ledger.children(parent)) > 1

    def _told_by_state(self, step: Step, entry: Entry) -> list[Call]:
        if parent := self._ledger.parent(entry):
            self.has_seen_state(parent)
        node = step.nodes[0] if len(step.nodes) == 1 and parent else "(unknown)"
        found = self._in_state(entry)
        return [_call(reply, step, node, entry) for reply in found if self._is_new(reply, is_fresh=False)]

    def _in_state(self, entry: Entry) -> list[Reply]:
        try:
            return [*replies_in(state.keyed(self._history.at(entry)), self._codec)]
        except DamagedError:
            return []

    def _is_new(self, reply: Reply, *, is_fresh: bool) -> bool:
        """A reply with no id may equal an earlier one. `is_fresh` says that it is a new one all the same."""
        while self._unread:
            self._seen.update(each.id or each.likeness for each in self._in_state(self._unread.pop()))
        if reply.id in self._seen:
            return False
        is_new = is_fresh or reply.likeness not in self._seen
        self._seen.add(reply.id or reply.likeness)
        return is_new and not reply.is_cached

    def _node(self, start: Entry, step: Step, write: Write) -> str:
        if node := layout.pulled_node(write.task_path):
            return node
        if len(step.nodes) == 1 and start.id != step.id and write.channel != layout.RETURN:
            return step.nodes[0]
        for task in with_calls(tasks_of(self._history.at(start))):
            if task.id == write.task_id:
                return ":".join(layout.node_path(task.ns)[len(layout.node_path(start.ns)) :])
        return ", ".join(step.nodes)


def _may_hold_reply(write: Write) -> bool:
    kind, data = write.blob
    is_output = layout.is_state(write.channel) or write.channel == layout.RETURN
    return is_output and (b"_metadata" in data or kind != "msgpack")


def _call(reply: Reply, step: Step, node: str, start: Entry) -> Call:
    return Call(
        "model",
        reply.model,
        ":".join([*step.agents, node]),
        output=reply.message,
        inner_id=start.id,
        provider=reply.provider,
        time=layout.time_of(start.id),
        **reply.tokens._asdict(),
    )
