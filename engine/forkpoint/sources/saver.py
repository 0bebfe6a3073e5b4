"""Reads any `BaseCheckpointSaver`, sync or async, through its public interface."""

import asyncio
import copy
from collections.abc import Hashable, Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from forkpoint import background
from forkpoint.errors import DamagedError, ForkpointError
from forkpoint.pregel import checkpoints
from forkpoint.sources.rows import Blob, Changes, Stored, Write
from forkpoint.sources.saver_heads import Listed, SaverHeads
from forkpoint.sources.whole_threads import WholeThreadSource
from forkpoint.values.codec import Codec
from forkpoint.values.secrets import scrub


class _VerbatimSerializer:
    """Stands in for the saver's own serializer, which would import and call what rows name."""

    def __init__(self, codec: Codec) -> None:
        self.dumps_typed = codec.dump
        self._codec = codec

    def loads_typed(self, data: Blob) -> Any:
        return self._codec.verbatim(data)


def _own_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class SaverSource(WholeThreadSource):
    def __init__(self, saver: BaseCheckpointSaver[Any], identity: str, codec: Codec) -> None:
        super().__init__()
        self.identity, self.label = identity, type(saver).__name__
        self._codec = codec
        # `InMemorySaver` lists new threads last, but tells for nothing how many it has.
        storage = saver.storage if isinstance(saver, InMemorySaver) else {}
        self._heads = SaverHeads(self._listed_heads, storage.__len__)
        self._saver = copy.copy(saver)
        inner = saver.serde.serde if isinstance(saver.serde, EncryptedSerializer) else saver.serde
        if type(inner) is JsonPlusSerializer:
            self._saver.serde = _VerbatimSerializer(codec)

    def _list(
        self, thread: str | None, limit: int | None = None, ns: str | None = None
    ) -> list[CheckpointTuple]:
        scope = {"thread_id": thread} | ({} if ns is None else {"checkpoint_ns": ns})
        config: RunnableConfig | None = None if thread is None else {"configurable": scope}

        async def listed() -> list[CheckpointTuple]:
            return [saved async for saved in self._saver.alist(config, limit=limit)]

        try:
            # An async saver's `list` waits for the loop that made the saver, which may be ours or have ended.
            if isinstance(loop := getattr(self._saver, "loop", None), asyncio.AbstractEventLoop):
                if loop.is_running() and loop is not _own_loop():
                    return asyncio.run_coroutine_threadsafe(listed(), loop).result()
                return background.wait(listed())
            try:
                return [*map(self._revived, self._saver.list(config, limit=limit))]
            except NotImplementedError:
                return background.wait(listed())
        except DamagedError:
            raise
        except Exception as error:
            raise ForkpointError(f"{self.label} failed to list checkpoints: {scrub(repr(error))}") from error

    def _revived(self, saved: CheckpointTuple) -> CheckpointTuple:
        """`RedisSaver.list` leaves the values as the JSON that is stored, where its `get` revives them."""
        if revive := getattr(self._saver, "_recursive_deserialize", None):
            saved.checkpoint[checkpoints.VALUES] = revive(checkpoints.values(saved.checkpoint))
        return saved

    def look(self, thread: str) -> Hashable:
        newest = self._list(thread, 1, "") + self._list(thread, 1)
        return tuple((saved.checkpoint["id"], self._codec_free(saved)) for saved in newest)

    @staticmethod
    def _codec_free(saved: CheckpointTuple) -> bytes:
        """The pending writes as comparable bytes; a cipher would make them differ each time."""
        return Codec().dump(saved.pending_writes)[1]

    def _listed_heads(self, thread: str | None, limit: int | None) -> Iterator[Listed]:
        for saved in self._list(thread, limit, None if thread is None else ""):
            place = saved.config["configurable"]
            writes = hash(frozenset((task, channel) for task, channel, _ in saved.pending_writes or ()))
            yield Listed(
                place["checkpoint_id"], str(place["thread_id"]), place.get("checkpoint_ns", ""), writes
            )

    def heads(self) -> Iterator[tuple[str, str]]:
        return iter(self._heads.heads())

    def pulse(self, newest: int) -> object:
        return self._heads.changes(None).mark

    def changes(self, mark: str | None) -> Changes:
        return self._heads.changes(mark)

    def fetch(self, thread: str) -> list[Stored]:
        return [self._stored(saved) for saved in self._list(thread)]

    def _stored(self, saved: CheckpointTuple) -> Stored:
        checkpoint_id, checkpoint = saved.checkpoint["id"], dict(saved.checkpoint)
        if checkpoints.format_of(saved.checkpoint) >= 4:
            # Some savers still add the parent's Sends, which an update may since have dropped.
            checkpoints.drop_old_sends(checkpoint)
        # The public interface gives no task paths. The position keeps the saver's order instead.
        writes = tuple(
            Write(checkpoint_id, task_id, "", position, channel, self._codec.dump(value))
            for position, (task_id, channel, value) in enumerate(saved.pending_writes or ())
        )
        return Stored(
            saved.config["configurable"].get("checkpoint_ns", ""),
            checkpoint_id,
            saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None,
            self._codec.fresh(self._codec.dump(saved.metadata)),
            self._codec.dump(checkpoint),
            writes=writes,
        )

    def close(self) -> None:
        """The saver belongs to the user."""
