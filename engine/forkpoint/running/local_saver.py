"""What the savers of a run have in common: they write to the workspace, and list from one branch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

Version = TypeVar("Version", int, float, str)


def config_of(thread: str, ns: str, checkpoint_id: str | None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}}


def is_listed(
    checkpoint_id: str,
    metadata: Callable[[], Mapping[str, Any]],
    *,
    filter: dict[str, Any] | None,
    before: RunnableConfig | None,
) -> bool:
    """Whether a saver's `list` gives this checkpoint. Its metadata is read only for a filter."""
    if before is not None and checkpoint_id >= before["configurable"]["checkpoint_id"]:
        return False
    return all(metadata().get(name) == value for name, value in (filter or {}).items())


class LocalSaver(BaseCheckpointSaver[Version]):
    """A local write takes less time than a hop to another thread, so async writes call the sync ones."""

    async def aput(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self.put(*args, **kwargs)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)
