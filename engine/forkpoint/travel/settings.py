"""What a graph needs at run time and no checkpoint holds: its context and `configurable` values."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.pregel.main import _coerce_context

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Graph
from forkpoint.graphs.schema import NOTHING, context_fields, hints_of
from forkpoint.stores import layout
from forkpoint.stores.codec import Codec
from forkpoint.stores.secrets import scrub, secrets_in, without_secrets
from forkpoint.travel.conform import conform

_BOOKKEEPING = {
    "source",
    "step",
    "parents",
    "writes",
    "run_id",
    "thread_id",
    "forkpoint",
    layout.DELTA_COUNTERS,
}
_BOOKKEEPING_PREFIXES = ("ls_", "lc_", "langgraph_", "checkpoint_", "thread_ts", "__", "x-")


@dataclass(frozen=True)
class Settings:
    context: Any = None
    configurable: Mapping[str, Any] = field(default_factory=dict)
    trace: bool = False

    def over(self, base: "Settings") -> "Settings":
        both_dicts = isinstance(self.context, Mapping) and isinstance(base.context, Mapping)
        context = {**base.context, **self.context} if both_dicts else self.context
        merged = {**base.configurable, **self.configurable}
        return Settings(base.context if context is None else context, merged, self.trace or base.trace)

    def storable(self) -> dict[str, Any]:
        """Without secrets, and without objects such as clients, which live only as long as the process."""
        parts = {"context": without_secrets(self.context), "configurable": without_secrets(self.configurable)}
        return {
            part: {name: value for name, value in values.items() if _is_json(value)}
            for part, values in parts.items()
            if isinstance(values, dict)
        }

    def scrub(self, text: str) -> str:
        return scrub(text, [*secrets_in(self.context), *secrets_in(self.configurable)])

    def config(self, thread: str) -> RunnableConfig:
        # An Agent Server mirrors the context there, and graphs written for it read it from there.
        mirrored = self.context if isinstance(self.context, Mapping) else {}
        return {"configurable": {**mirrored, **self.configurable, "thread_id": thread}}

    def context_for(self, graph: Graph) -> Any:
        schema, given = graph.context_schema, self.context
        if schema is None or not isinstance(given or {}, Mapping):
            return given
        hints = hints_of(schema)
        try:
            fitted = {
                k: conform(v, hints.get(k, Any), NOTHING, ("context", k), Codec())
                for k, v in (given or {}).items()
            }
            return _coerce_context(schema, fitted)
        except (TypeError, ValueError) as error:
            if not given:
                return None
            needed = ", ".join(f.name for f in context_fields(graph))
            cause = self.scrub(" ".join(str(error).split()))
            raise ForkpointError(
                f"The context does not fit the graph: {cause}. Its fields: {needed}."
            ) from None

    def tracing(self) -> AbstractContextManager[Any]:
        """A project's `.env` often switches LangSmith on, which would upload the state being debugged."""
        return nullcontext() if self.trace else langsmith.tracing_context(enabled=False)


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True


def recorded_configurable(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The `configurable` values of the run that wrote a checkpoint. LangGraph copies scalars there."""
    return {
        name: value
        for name, value in without_secrets(metadata).items()
        if isinstance(value, str | int | float)
        and name not in _BOOKKEEPING
        and not name.startswith(_BOOKKEEPING_PREFIXES)
    }
