"""The saver that a run is given: one branch, which LangGraph takes for the whole thread."""

import asyncio
from collections.abc import AsyncIterator, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from forkpoint.errors import DamagedError
from forkpoint.history import lineage
from forkpoint.history.ledger import Ledger
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.running.local_saver import LocalSaver, config_of, is_listed
from forkpoint.sources.rows import Stored, Write


class Watcher:
    """Hears what a run stores. The default hears nothing."""

    def stored(self, ns: str, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        pass

    def wrote(
        self, ns: str, checkpoint_id: str, task_id: str, path: str, writes: Sequence[tuple[str, Any]]
    ) -> None:
        pass

    def describe(self, error: BaseException) -> str:
        return repr(error)


class LineageView(LocalSaver[str]):
    """Reads through workspace and source, shows only `tip`'s lineage, and writes to the workspace.

    Threads other than `ledger`'s start empty.
    """

    def __init__(
        self,
        ledger: Ledger,
        tip: Entry | None,
        watcher: Watcher | None = None,
        channels: Container[str] | None = None,
    ) -> None:
        """`channels` are the root graph's."""
        super().__init__()
        self._thread, self._channels = ledger.thread, channels
        self._watcher = watcher or Watcher()
        self._workspace = ledger.workspace
        self._ledgers = {ledger.thread: ledger}
        self.heads: dict[tuple[str, str], str] = {}
        """The newest checkpoint of each thread and namespace that is part of the lineage."""
        self._passed: list[tuple[tuple[str, str], str]] = []
        """Earlier heads that a later checkpoint of this view did not descend from."""
        if tip is not None:
            self._adopt(ledger, tip)
            remembered = lineage.memory(ledger, [tip], own_step=True)
            self.heads.update({(ledger.thread, ns): head for ns, head in remembered.items()})

    def _adopt(self, ledger: Ledger, entry: Entry) -> None:
        self.heads[ledger.thread, entry.ns] = entry.id
        for inner in ledger.enclosed(entry).values():
            self._adopt(ledger, inner[-1])

    def _ledger(self, config: RunnableConfig) -> Ledger:
        thread = str(config["configurable"]["thread_id"])
        if thread not in self._ledgers:
            self._ledgers[thread] = Ledger(thread, None, self._workspace)
        return self._ledgers[thread]

    def _entry(self, config: RunnableConfig) -> tuple[Ledger, Entry | None]:
        ledger, place = self._ledger(config), config["configurable"]
        ns = place.get("checkpoint_ns", "")
        wanted = place.get("checkpoint_id") or self.heads.get((ledger.thread, ns))
        if wanted is None:
            return ledger, None
        ledger.refresh()
        return ledger, ledger.entries(ns).get(wanted)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        ledger, entry = self._entry(config)
        if entry is None:
            return None
        saved = self._tuple(ledger, entry)
        place = config["configurable"]
        if layout.is_memory(entry.ns) and saved.metadata.get("parents") != place.get("checkpoint_map"):
            # The subgraph's memory is from an earlier call. LangGraph would take a resumed root to
            # mean that this finished call resumes too, and would drop the new input.
            place.pop(layout.RESUMING, None)
        return saved

    def _checkpoint(self, ledger: Ledger, entry: Entry) -> Any:
        codec = ledger.codec
        try:
            return ledger.checkpoint(entry, codec.runnable)
        except DamagedError:
            if self._channels is None or (ledger.thread, entry.ns) != (self._thread, ""):
                raise
        # The graph may have dropped a key along with its class. LangGraph ignores such a key.
        checkpoint = ledger.checkpoint(entry, codec.packed)
        used = {
            name: value for name, value in checkpoints.values(checkpoint).items() if name in self._channels
        }
        return codec.runnable(codec.dump(checkpoints.with_values(checkpoint, used), tuples=True))

    def _tuple(self, ledger: Ledger, entry: Entry) -> CheckpointTuple:
        load = ledger.codec.runnable
        parent = entry.parent_id and config_of(ledger.thread, entry.ns, entry.parent_id)
        return CheckpointTuple(
            config_of(ledger.thread, entry.ns, entry.id),
            cast(Checkpoint, self._checkpoint(ledger, entry)),
            cast(CheckpointMetadata, dict(ledger.metadata(entry))),
            parent or None,
            [(write.task_id, write.channel, load(write.blob)) for write in ledger.writes(entry)],
        )

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        place = config["configurable"] if config else {}
        found: list[tuple[Ledger, Entry]] = []
        for (thread, ns), head in (*self.heads.items(), *self._passed):
            if str(place.get("thread_id", thread)) == thread and place.get("checkpoint_ns", ns) == ns:
                ledger, entry = self._entry(config_of(thread, ns, head))
                found += [(ledger, ancestor) for ancestor in (ledger.ancestry(entry) if entry else ())]
        wanted = [
            (ledger, entry)
            for ledger, entry in sorted(found, key=lambda pair: pair[1].id, reverse=True)
            if (place.get("checkpoint_id") or entry.id) == entry.id
            and is_listed(entry.id, partial(ledger.metadata, entry), filter=filter, before=before)
        ]
        return (self._tuple(ledger, entry) for ledger, entry in wanted[:limit])

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        ledger, place = self._ledger(config), config["configurable"]
        ns = place.get("checkpoint_ns", "")
        full = dict(get_checkpoint_metadata(config, metadata))
        row = Stored(ns, checkpoint["id"], place.get("checkpoint_id"), full, ledger.codec.dump(checkpoint))
        ledger.workspace.put(ledger.thread, [row])
        if (head := self.heads.get((ledger.thread, ns))) and row.parent_id is None:
            self._passed.append(((ledger.thread, ns), head))
        self.heads[ledger.thread, ns] = row.id
        self._watcher.stored(ns, checkpoint, metadata)
        return config_of(ledger.thread, ns, row.id)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if any(isinstance(value, asyncio.CancelledError) for _, value in writes):
            # Stopped, or cut short by a sibling's failure: the task has neither failed nor finished.
            return
        ledger, place = self._ledger(config), config["configurable"]
        ns, checkpoint_id = place.get("checkpoint_ns", ""), place["checkpoint_id"]
        rows = []
        for position, (channel, value) in enumerate(writes):
            storable = self._watcher.describe(value) if isinstance(value, BaseException) else value
            idx = WRITES_IDX_MAP.get(channel, position)
            rows.append(Write(checkpoint_id, task_id, task_path, idx, channel, ledger.codec.dump(storable)))
        ledger.workspace.put_writes(ledger.thread, ns, rows)
        self._watcher.wrote(ns, checkpoint_id, task_id, task_path, writes)

    def delete_thread(self, thread_id: str) -> None:
        """Forget what the workspace holds of a thread. The source keeps its part."""
        self._workspace.delete_thread(thread_id)
        self.heads = {place: head for place, head in self.heads.items() if place[0] != thread_id}

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, Any]:
        ledger, entry = self._entry(config)
        return lineage.delta_history(ledger, entry, channels, ledger.codec.runnable) if entry else {}

    def get_next_version(self, current: str | None, channel: None) -> str:
        return layout.next_version(current)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(self, config: RunnableConfig | None, **narrowing: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in self.list(config, **narrowing):
            yield saved

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, Any]:
        return self.get_delta_channel_history(config=config, channels=channels)
