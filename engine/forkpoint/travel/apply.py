"""Apply to source: the one way that anything is written to the user's store.

The rows are written in one transaction, then read back as the app would read them. They are committed
only if that gives what the preview showed.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint

from forkpoint.errors import ForkpointError
from forkpoint.history import lineage, questions, state, status
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import inner_heads, tasks_of
from forkpoint.history.timeline import Step, steps
from forkpoint.history.tree import Entry
from forkpoint.pregel import app_reading, checkpoints, layout
from forkpoint.pregel.compat import DeltaChannel
from forkpoint.sources.app_encoding import AppEncoding, app_encoding
from forkpoint.sources.rows import Blob, Load, Write
from forkpoint.sources.source import Source
from forkpoint.travel import conflicts
from forkpoint.travel.draft import Draft
from forkpoint.values import diff


class _Head(NamedTuple):
    """What the app must find as the newest checkpoint of a namespace."""

    ns: str
    point: Point | None
    """None for a subgraph's memory that this branch has not begun."""
    is_copy: bool = False
    """The source has newer checkpoints there, so it is written again under a new id."""


@dataclass(frozen=True)
class Application:
    """What applying a branch would write. Nothing is written until `confirm`."""

    destination: str
    steps: list[Step]
    left_behind: list[Step]
    """The source's steps after the branch's start. They stay in its history, and no longer count."""
    changes: list[diff.Change]
    """From the source thread's newest state to the one its app would continue from, over all keys."""
    inner_changes: dict[str, list[diff.Change]]
    """The same for each subgraph that is under way or has a memory of its own."""
    next: tuple[str, ...]
    checkpoints: int
    is_encrypted: bool
    warnings: list[str]
    """What only the user can rule out. With any, `confirm` needs `force=True`."""
    _tip: Point = field(repr=False)
    _source: Source = field(repr=False)
    _entries: list[Entry] = field(repr=False)
    _heads: list[_Head] = field(repr=False)
    _encoding: AppEncoding = field(repr=False)
    _stamp: Hashable = field(repr=False)

    def confirm(self, *, force: bool = False) -> None:
        """Write all of it in one transaction, or nothing if the thread has changed meanwhile."""
        if self.warnings and not force:
            raise ForkpointError(
                f"{' '.join(self.warnings)} Nothing was written. To apply all the same, confirm(force=True)."
            )
        ledger, load = self._tip.ledger, self._encoding.translator()
        # Before the transaction, in which the source's tables are locked.
        expected = [_state_for_app(head.point) for head in self._heads]
        copies = {head.ns: _copy(head, ledger, load) for head in self._heads if head.is_copy}
        with self._source.writer(self._encoding) as saver:
            if self._source.stamp(ledger.thread) != self._stamp:
                raise _moved_on(ledger.thread)
            for entry in self._entries:
                _write(saver, self._tip.history.at(entry), load)
            for ns, (parent_id, checkpoint, metadata) in copies.items():
                place = _place(ledger.thread, ns, parent_id)
                saver.put(place, checkpoint, metadata, checkpoints.versions(checkpoint))
            for head, values in zip(self._heads, expected, strict=True):
                self._check(saver, head, values)
        self._tip.history.refresh()

    def _check(self, saver: BaseCheckpointSaver[Any], head: _Head, expected: dict[str, Any]) -> None:
        ledger, point = self._tip.ledger, head.point
        saved = saver.get_tuple(_place(ledger.thread, head.ns, None))
        if saved is None or (point and not head.is_copy and saved.checkpoint["id"] != point.entry.id):
            raise ForkpointError(
                "Your app would take another checkpoint as the thread's newest, so nothing was written. "
                "Its clock may be ahead of this machine's. Save an edit at the branch's tip, then apply."
            )
        found = _named(app_reading.channel_values(point.graph if point else None, saver, saved))
        differing = diff.changes(expected, found, ledger.codec)
        if wrong := next((change for change in differing if not _only_in_form(change)), None):
            raise ForkpointError(
                f"Your app would read `{wrong.path}` differently from the preview, so nothing was written. "
                "Edit that value at the branch's tip, then apply."
            )


def _only_in_form(change: diff.Change) -> bool:
    """A pickled value has other bytes inside a whole checkpoint than on its own, and keeps its tuples."""
    codec = change.codec
    if change.kind != "changed":
        return False
    old, new = (codec.for_app(codec.copy(side, runnable=True)) for side in (change.old, change.new))
    return old == new


def _moved_on(thread: str) -> ForkpointError:
    return ForkpointError(
        f"Thread `{thread}` has moved on in the source since this branch began, so nothing was written. "
        "Make the change again from its newest snapshot."
    )


def _place(thread: str, ns: str, checkpoint_id: str | None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}}


def _write(saver: BaseCheckpointSaver[Any], point: Point, load: Load) -> None:
    ledger, entry, graph = point.ledger, point.entry, point.graph
    checkpoint: Any = ledger.checkpoint(entry, load)
    if graph:
        # A run drops the keys that the graph lacks. PostgreSQL would bring them back by their versions.
        for name in (
            checkpoints.versions(checkpoint).keys()
            - graph.channels.keys()
            - checkpoints.values(checkpoint).keys()
        ):
            del checkpoints.versions(checkpoint)[name]
    in_same_ns = not entry.origin or entry.origin.parent_ns is None
    place = _place(ledger.thread, entry.ns, entry.parent_id if in_same_ns else None)
    stored = saver.put(place, checkpoint, cast(Any, ledger.metadata(entry)), checkpoints.versions(checkpoint))
    tasks: dict[tuple[str, str], list[Write]] = {}
    # The saver numbers a task's results by position, so its question, answers and error go last.
    for write in sorted(ledger.writes(entry), key=lambda write: (write.idx < 0, write.idx)):
        tasks.setdefault((write.task_id, write.task_path), []).append(write)
    for (task_id, path), writes in tasks.items():
        saver.put_writes(stored, [(write.channel, load(write.blob)) for write in writes], task_id, path)


def _copy(head: _Head, ledger: Ledger, load: Load) -> tuple[str | None, Any, Any]:
    """The parent's id, checkpoint and metadata that take a subgraph's memory back to this branch's."""
    new = {"id": layout.new_id(0, [*ledger.entries(head.ns)])}
    if head.point is None:
        return None, {**empty_checkpoint(), **new}, {"source": "update", "step": -2, "parents": {}}
    whole = load(ledger.codec.dump(Draft(head.point).checkpoint | new, tuples=True))
    return head.point.entry.id, whole, ledger.metadata(head.point.entry)


def _named(values: Mapping[str, Any]) -> dict[str, Any]:
    return {layout.state_key(name): value for name, value in values.items()}


def _state_for_app(point: Point | None) -> dict[str, Any]:
    """Every channel, also those that the graph hides or lacks. As in any checkpoint, tuples are lists."""
    if point is None:
        return {}
    load, known = point.codec.fresh, point.graph.channels if point.graph else {}
    checkpoint = point.load(load)
    rebuilt = {write.channel for write in state.caller_writes(point.writes)}
    rebuilt.update(state.stored_as_changes(known, checkpoint))
    specs: Any = {name: s for name, s in known.items() if isinstance(s, DeltaChannel) or name in rebuilt}
    values = _named(checkpoints.values(checkpoint)) | state.read(
        state.restore(point, specs, checkpoint, load)
    )
    found: dict[str, Any] = point.codec.packed(point.codec.dump(values))
    return found


def _changes(before: Point | None, after: Point | None, history: History) -> list[diff.Change]:
    def shown(point: Point | None) -> dict[str, Any]:
        values = _state_for_app(point)
        return {key: value for key, value in values.items() if layout.is_state(key) or key == layout.START}

    return [*diff.changes(shown(before), shown(after), history.codec)]


def _under_way(point: Point) -> Iterator[Point]:
    """The newest snapshot of each subgraph that the app would continue."""
    for task in tasks_of(point):
        for head in () if task.finished else inner_heads(point, task):
            yield head
            yield from _under_way(head)


def _heads(tip: Point, app: History) -> list[_Head]:
    found = {point.entry.ns: _Head(point.entry.ns, point) for point in (tip, *_under_way(tip))}
    # The app gives a `checkpointer=True` subgraph its newest checkpoint, which must be this branch's.
    reached = lineage.memory(tip.ledger, [tip.entry], own_step=True)
    for ns in {*filter(layout.is_memory, app.ledger.namespaces()), *reached} - found.keys():
        point = tip.history.at(tip.history.entry(reached[ns], ns)) if ns in reached else None
        found[ns] = _Head(ns, point, is_copy=reached.get(ns, "") < max(app.ledger.entries(ns), default=""))
    return [*found.values()]


def _newest(app: History, ns: str) -> Point | None:
    entries = app.ledger.entries(ns)
    return app.at(entries[max(entries)]) if entries else None


def _inner_changes(heads: Sequence[_Head], app: History) -> dict[str, list[diff.Change]]:
    found: dict[str, list[diff.Change]] = {}
    for head in heads:
        before = _newest(app, head.ns)
        if before is None and head.point:
            # A fork moves a subgraph to a new namespace, and the app's own run of it is in the old one.
            base = next((e for e in head.point.ledger.ancestry(head.point.entry) if not e.ours), None)
            before = base and _newest(app, base.ns)
        if before and head.ns and (changes := _changes(before, head.point, app)):
            found.setdefault(":".join(layout.node_path(head.ns)), []).extend(changes)
    return found


def _refuse_unreadable(point: Point) -> None:
    """Without its reducer, a key that is stored as changes can be neither shown nor carried to a fork."""
    counted = point.ledger.metadata(point.entry).get(layout.DELTA_COUNTERS) or ()
    known, checkpoint = point.graph.channels if point.graph else {}, point.checkpoint
    for name in counted:
        if name not in known and name in checkpoints.versions(checkpoint):
            raise ForkpointError(
                f"The thread stores `{name}` as changes, and the open graph has no reducer for it, so the "
                "result of applying cannot be shown. Open the code that your app runs."
            )


def _blobs(ledger: Ledger, entries: Sequence[Entry]) -> Iterator[Blob]:
    for entry in entries:
        stored: list[Blob] = []
        next(entry.reader.checkpoints(ledger.thread, entry.ns, [entry.id], None))(stored.append)
        yield from (*stored, *(write.blob for write in ledger.writes(entry)))


def plan(point: Point) -> Application:
    tip, ledger, history = point.nesting[0], point.ledger, point.history
    source, thread = ledger.source, ledger.thread
    if source is None:
        raise ForkpointError("There is no source to apply to. Open the app's database with --db.")
    if not source.is_writable:
        raise ForkpointError(f"{source.label} is read-only. Apply to source works on SQLite and PostgreSQL.")
    if not tip.entry.ours:
        raise ForkpointError("This snapshot is already in the source. Edit, answer or run it first.")
    if ledger.children(tip.entry) or status.status(tip).name == "running":
        raise ForkpointError("Only the tip of a branch that is not running can be applied. Select one.")
    stamp, app = source.stamp(thread), conflicts.source_alone(history)
    branch = [*ledger.ancestry(tip.entry)]
    ours = [entry for entry in branch if entry.ours][::-1]
    base = next((entry for entry in branch if not entry.ours), None)
    first, newest = history.at(ours[0]), _newest(app, "")
    if base and newest is None:
        raise ForkpointError(
            f"{source.label} has no thread `{thread}`: it was imported, or has been deleted there. "
            "Make the change in one of the source's own threads."
        )
    if base is None:
        has_moved = newest is not None
    else:
        began_at = questions.request_of(first).get("source", repr(stamp))
        has_moved = base.reader is not source or began_at != repr(stamp)
    if has_moved:
        raise _moved_on(thread)
    inner = [entry for entry, _ in lineage.steps(ledger, tip.entry, own_step=True) if entry.ns and entry.ours]
    entries = [*ours, *reversed(inner)]
    parents = [parent for parent in map(ledger.parent, entries) if parent and parent.reader is source]
    forked = [app.at(app.entry(parent.id, parent.ns)) for parent in parents]
    for each in (*forked, *filter(None, [newest])):
        _refuse_unreadable(each)
    heads = _heads(tip, app)
    kept = {entry.id for entry in branch}
    left = [entry for entry in app.ledger.ancestry(newest.entry) if entry.id not in kept] if newest else []
    saver = history.program.graph.checkpointer if history.program else None
    encoding = app_encoding(source, thread, _blobs(ledger, entries), ledger.codec, saver)
    return Application(
        destination=source.label,
        steps=steps(history, ours),
        left_behind=steps(app, left[::-1]),
        changes=_changes(newest, tip, history),
        inner_changes=_inner_changes(heads, app),
        next=status.next_nodes(tip),
        checkpoints=len(entries) + sum(head.is_copy for head in heads),
        is_encrypted=encoding.is_encrypted,
        warnings=[*conflicts.warnings(newest, first, forked)] if newest else [],
        _tip=tip,
        _source=source,
        _entries=entries,
        _heads=heads,
        _encoding=encoding,
        _stamp=stamp,
    )
