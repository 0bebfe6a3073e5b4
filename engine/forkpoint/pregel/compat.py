"""LangGraph's names that are private, or that an older version lacks, under one name for all versions."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from langgraph import channels, types
from langgraph._internal import _constants
from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel
from langgraph.types import Interrupt

from forkpoint.pregel import internals

# LangGraph brings one of these two, and its stores keep their values with it.
try:
    import meteorjson as store_json
except ImportError:
    import orjson as store_json  # type: ignore[no-redef]

__all__ = ["MISSING", "DeltaChannel", "Overwrite", "store_json"]

REPLAY_ASKS_AGAIN = hasattr(_constants, "CONFIG_KEY_REPLAY_STATE")
"""On LangGraph 1.0 a replay of a past checkpoint takes its old answers."""


class _DeltaReader(BaseChannel[Any, Any, Any]):
    """Shows a channel that a newer LangGraph stored as changes. No graph of this version has one."""

    ValueType = UpdateType = Any

    def __init__(self, reducer: Callable[[Any, Sequence[Any]], Any], value: Any = ()) -> None:
        super().__init__(list)
        self._reducer, self._value = reducer, value or []

    def from_checkpoint(self, checkpoint: Any) -> Self:
        value = () if checkpoint is MISSING else getattr(checkpoint, "value", checkpoint)
        return type(self)(self._reducer, value)

    def get(self) -> Any:
        return self._value

    def update(self, values: Sequence[Any]) -> bool:
        for value in values:
            self._value = value.value if isinstance(value, Overwrite) else self._reducer(self._value, [value])
        return bool(values)


@dataclasses.dataclass
class _Overwrite:
    value: Any


if TYPE_CHECKING:
    from langgraph.channels import DeltaChannel
    from langgraph.pregel import Pregel
    from langgraph.types import Overwrite
else:
    DeltaChannel = getattr(channels, "DeltaChannel", _DeltaReader)
    Overwrite = getattr(types, "Overwrite", _Overwrite)


def replayed(spec: BaseChannel[Any, Any, Any], history: Any) -> BaseChannel[Any, Any, Any]:
    """A channel rebuilt from its last stored value and the writes since."""
    if type(spec) is not DeltaChannel and internals.replay:
        rebuilt: BaseChannel[Any, Any, Any] = internals.replay(spec, history)
        return rebuilt
    channel = spec.from_checkpoint(history.get("seed", MISSING))
    if hasattr(channel, "replay_writes"):
        channel.replay_writes(history["writes"])
    else:
        for _, _, value in history["writes"]:
            channel.update([value])
    return channel


def migrate(graph: "Pregel[Any, Any, Any, Any]", checkpoint: Mapping[str, Any]) -> None:
    """Bring a checkpoint of an old layout up to date, in place."""
    graph._migrate_checkpoint(checkpoint)  # type: ignore[arg-type]


def keep_finished_tasks(loop: Any) -> None:
    """Older versions take every resumed subgraph for a replay, and run its finished tasks again."""
    if not hasattr(loop, "_reapplies_pending_writes") and not loop.config["configurable"].get(
        "checkpoint_id"
    ):
        loop.skip_done_tasks, loop.is_replaying = True, False


def response_schema(interrupt: Interrupt) -> Any:
    return getattr(interrupt, "response_schema", None)


def interrupt(value: Any, id: str, schema: Any) -> Interrupt:
    """An older `Interrupt` has no place for the schema of its answer."""
    if hasattr(Interrupt, "response_schema"):
        return Interrupt(value, id, response_schema=schema)
    return Interrupt(value, id)


def execution_runtime(store: Any, context: Any) -> Any:
    """What an Agent Server hands a graph's factory for a run."""
    from langgraph_sdk.runtime import _ExecutionRuntime

    return _ExecutionRuntime(access_context="threads.create_run", store=store, context=context)
