"""Stands in for a saver that a nested graph holds for itself, with a thread id of its own.

The graph reads what that saver held when the branch left the app's history. What it writes is kept with
the step that wrote it, so each branch has its own.
"""

import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from forkpoint.history import lineage
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import Point
from forkpoint.history.tasks import is_open
from forkpoint.running import scope as scopes
from forkpoint.running.local_saver import LocalSaver, config_of, is_listed
from forkpoint.sources.rows import Blob, Event
from forkpoint.travel.restoring import apps_last

EVENT = "nested"

_Place = tuple[str, str]
"""A thread and a namespace."""


def _place(config: RunnableConfig) -> _Place:
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", "")


class BorrowedSaver(LocalSaver[Any]):
    def __init__(
        self,
        base: BaseCheckpointSaver[Any],
        name: str,
        ledger: Ledger,
        start: Point | None,
        *,
        own_step: bool,
    ) -> None:
        """It reads the branch up to `start`, and writes to `ledger`."""
        super().__init__(serde=base.serde)
        self._base, self._name, self._ledger = base, name, ledger
        self._rows: dict[_Place, dict[str, Blob]] = {}
        self._writes: dict[str, dict[tuple[str, int], Blob]] = {}
        self._deleted: set[str] = set()
        self._lock = threading.Lock()
        left = start and apps_last(start.history, start.entry)
        # At a step that the app left unfinished, the nested graph goes on from where the app's stopped.
        self._before = left.id if start and left and not is_open(start.history.at(left)) else None
        steps = lineage.steps(start.ledger, start.entry, own_step=own_step) if start else ()
        on_branch = {entry.id for entry, counts in steps if counts}
        for event in start.ledger.layers[0].events(ledger.thread, [EVENT]) if start else ():
            if event.checkpoint_id in on_branch:
                self._take(event.blob)

    def _take(self, blob: Blob) -> None:
        change = self._ledger.codec.packed(blob)
        if change["saver"] != self._name:
            return
        with self._lock:
            if "deleted" in change:
                self._deleted.add(change["deleted"])
                self._rows = {place: r for place, r in self._rows.items() if place[0] != change["deleted"]}
            elif "checkpoint" in change:
                self._rows.setdefault((change["thread"], change["ns"]), {})[change["id"]] = blob
            else:
                self._writes.setdefault(change["id"], {})[change["task"], change["index"]] = blob

    def _keep(self, **change: Any) -> None:
        blob, scope = self._ledger.codec.dump({"saver": self._name, **change}), scopes.current()
        self._take(blob)
        if scope:
            task = scope.owner.task
            self._ledger.workspace.record(
                self._ledger.thread, Event(task.checkpoint[1], task.id, EVENT, blob)
            )

    def _row(self, place: _Place, blob: Blob) -> CheckpointTuple:
        row = self._ledger.codec.runnable(blob)
        parent = config_of(*place, row["parent"]) if row["parent"] else None
        return CheckpointTuple(config_of(*place, row["id"]), row["checkpoint"], row["metadata"], parent, [])

    def _with_writes(self, saved: CheckpointTuple) -> CheckpointTuple:
        with self._lock:
            blobs = [*self._writes.get(saved.checkpoint["id"], {}).values()]
        own = [(w["task"], w["channel"], w["value"]) for w in map(self._ledger.codec.runnable, blobs)]
        redone = {task for task, _, _ in own}
        kept = [write for write in saved.pending_writes or () if write[0] not in redone]
        return saved._replace(pending_writes=kept + own)

    def _find(self, config: RunnableConfig) -> tuple[CheckpointTuple | None, dict[str, Any] | None]:
        """The checkpoint if it was written here, or else how to ask the real saver's `list` for it."""
        place, wanted = _place(config), config["configurable"].get("checkpoint_id")
        with self._lock:
            rows = self._rows.get(place, {})
            blob = rows.get(wanted) if wanted else next(reversed(rows.values()), None)
        if blob or place[0] in self._deleted:
            return self._row(place, blob) if blob else None, None
        before = config_of(*place, self._before) if self._before and not wanted else None
        return None, {"config": config_of(*place, wanted), "before": before, "limit": 1}

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved, query = self._find(config)
        if query:
            saved = next(iter([*self._base.list(**query)]), None)
        return saved and self._with_writes(saved)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved, query = self._find(config)
        if query:
            saved = next(iter([each async for each in self._base.alist(**query)]), None)
        return saved and self._with_writes(saved)

    def list(self, config: RunnableConfig | None, **narrowing: Any) -> Iterator[CheckpointTuple]:
        found, saved = [], self.get_tuple(config) if config else None
        while saved:
            found.append(saved)
            saved = self.get_tuple(saved.parent_config) if saved.parent_config else None
        return _narrowed(found, **narrowing)

    async def alist(self, config: RunnableConfig | None, **narrowing: Any) -> AsyncIterator[CheckpointTuple]:
        found, saved = [], await self.aget_tuple(config) if config else None
        while saved:
            found.append(saved)
            saved = await self.aget_tuple(saved.parent_config) if saved.parent_config else None
        for each in _narrowed(found, **narrowing):
            yield each

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, ns = place = _place(config)
        self._keep(
            thread=thread,
            ns=ns,
            id=checkpoint["id"],
            parent=config["configurable"].get("checkpoint_id"),
            checkpoint=checkpoint,
            metadata=dict(get_checkpoint_metadata(config, metadata)),
        )
        return config_of(*place, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        for position, (channel, value) in enumerate(writes):
            self._keep(
                id=config["configurable"]["checkpoint_id"],
                task=task_id,
                index=WRITES_IDX_MAP.get(channel, position),
                channel=channel,
                value=type(value).__name__ if isinstance(value, BaseException) else value,
            )

    def delete_thread(self, thread_id: str) -> None:
        self._keep(deleted=str(thread_id))

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._base.get_next_version(current, channel)


def _narrowed(
    branch: Sequence[CheckpointTuple],
    filter: dict[str, Any] | None = None,
    before: RunnableConfig | None = None,
    limit: int | None = None,
) -> Iterator[CheckpointTuple]:
    wanted = [
        saved
        for saved in branch
        if is_listed(saved.checkpoint["id"], saved.metadata.copy, filter=filter, before=before)
    ]
    return iter(wanted[:limit])
