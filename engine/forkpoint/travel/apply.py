"""Apply to source: the one way that anything is written to the user's store."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.pregel._checkpoint import empty_checkpoint

from forkpoint.errors import ForkpointError
from forkpoint.history import diff, state, status
from forkpoint.history.point import Point
from forkpoint.history.timeline import Step, steps
from forkpoint.stores import layout, lineage
from forkpoint.stores.codec import Codec
from forkpoint.stores.records import Blob
from forkpoint.stores.source import Source
from forkpoint.stores.tree import Entry


class _Serializer:
    def __init__(self, codec: Codec) -> None:
        self.dumps_typed, self._codec = codec.dump, codec

    def loads_typed(self, data: Blob) -> Any:
        return self._codec.runnable(data)


def _moved_on(thread: str) -> ForkpointError:
    return ForkpointError(
        f"Thread `{thread}` has moved on in the source since this branch began, so nothing was written. "
        "Make the change again from its newest snapshot."
    )


@dataclass(frozen=True)
class Application:
    """What applying a branch would write. Nothing is written until `confirm`."""

    destination: str
    steps: list[Step]
    changes: list[diff.Change]
    """From the source thread's newest state to the one its app would continue from."""
    next: tuple[str, ...]
    checkpoints: int
    _tip: Point = field(repr=False)
    _source: Source = field(repr=False)
    _entries: list[Entry] = field(repr=False)
    _stamp: Hashable = field(repr=False)

    def confirm(self) -> None:
        """Write all of it in one transaction, or nothing if the thread has changed meanwhile."""
        ledger, load = self._tip.ledger, self._tip.codec.runnable
        thread, forgotten = ledger.thread, self._memories()
        with self._source.writer(_Serializer(ledger.codec)) as saver:
            if self._source.stamp(thread) != self._stamp:
                raise _moved_on(thread)

            def put(ns: str, parent_id: str | None, checkpoint: Any, metadata: Any) -> RunnableConfig:
                place = {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": parent_id}
                return saver.put(
                    {"configurable": place}, checkpoint, metadata, checkpoint["channel_versions"]
                )

            for entry in self._entries:
                in_same_ns = not entry.origin or entry.origin.parent_ns is None
                stored = put(
                    entry.ns,
                    entry.parent_id if in_same_ns else None,
                    ledger.checkpoint(entry, load),
                    ledger.metadata(entry),
                )
                for (task, path), writes in itertools.groupby(
                    ledger.writes(entry), lambda w: (w.task_id, w.task_path)
                ):
                    ordered = sorted(writes, key=lambda write: write.idx < 0)
                    saver.put_writes(
                        stored, [(write.channel, load(write.blob)) for write in ordered], task, path
                    )
            for ns, head in forgotten.items():
                checkpoint = cast(
                    dict[str, Any], ledger.checkpoint(head, load) if head else empty_checkpoint()
                )
                metadata = ledger.metadata(head) if head else {"source": "update", "step": -2, "parents": {}}
                put(
                    ns,
                    head and head.id,
                    checkpoint | {"id": layout.new_id(0, [*ledger.entries(ns)])},
                    metadata,
                )
        self._tip.history.refresh()

    def _memories(self) -> dict[str, Entry | None]:
        """The app gives a `checkpointer=True` subgraph its newest checkpoint, which must be this branch's."""
        ledger = self._tip.ledger
        reached = lineage.memory(ledger, [self._tip.entry], own_step=True)
        found: dict[str, Entry | None] = {}
        for ns in filter(layout.is_memory, self._source.namespaces(ledger.thread)):
            newest = max(key for key, _ in self._source.links(ledger.thread, ns))
            if reached.get(ns, "") < newest:
                found[ns] = ledger.entries(ns).get(reached.get(ns, ""))
        return found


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
    stamp = source.stamp(thread)
    branch = [*ledger.ancestry(tip.entry)]
    ours = [entry for entry in branch if entry.ours][::-1]
    base = next((entry for entry in branch if not entry.ours), None)
    newest = max((key for key, _ in source.links(thread, "")), default=None)
    if (newest and newest > ours[0].id) or (
        base and (base.reader is not source or _was_resumed(point, base))
    ):
        raise _moved_on(thread)
    inner = [entry for entry, _ in lineage.steps(ledger, tip.entry, own_step=True) if entry.ns and entry.ours]
    entries = sorted([*ours, *inner], key=lambda entry: entry.id)
    before = state.keyed(history.at(history.entry(newest, ""))) if newest else {}
    changes = [*diff.changes(before, state.keyed(tip), ledger.codec)]
    shown = steps(history, ours)
    return Application(
        source.label, shown, changes, status.next_nodes(tip), len(entries), tip, source, entries, stamp
    )


def _was_resumed(point: Point, base: Entry) -> bool:
    """The app can answer a question or finish a task without adding a checkpoint to the root graph."""
    ledger = point.ledger
    then = ledger.workspace.writes(ledger.thread, "", [base.id])
    now = [write for write in ledger.writes(base) if not state.caller_writes([write])]
    both = [{(w.task_id, w.idx): ledger.codec.packed(w.blob) for w in writes} for writes in (then, now)]
    return ledger.workspace.has_state(ledger.thread, "", base.id) and any(
        diff.changes(both[0], both[1], ledger.codec)
    )
