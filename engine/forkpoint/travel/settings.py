"""What a graph needs at run time and no checkpoint holds: its context and `configurable` values."""

import dataclasses
import json
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel

from forkpoint.errors import ForkpointError, MissingSettingsError
from forkpoint.graphs.loaded import Arguments
from forkpoint.graphs.program import Graph
from forkpoint.graphs.schema import NOTHING, context_fields, hints_of
from forkpoint.pregel import internals, layout
from forkpoint.values.codec import Codec
from forkpoint.values.conform import conform
from forkpoint.values.secrets import LEFT_OUT, left_out, scrub, secrets_in, without_secrets

_BOOKKEEPING = {
    "source",
    "step",
    "parents",
    "writes",
    "run_id",
    "thread_id",
    "forkpoint",
    LEFT_OUT,
    layout.DELTA_COUNTERS,
}
_BOOKKEEPING_PREFIXES = ("ls_", "lc_", "langgraph_", "checkpoint_", "thread_ts", "__", "x-")


@dataclass(frozen=True)
class Lacking:
    """What the app's run had, or may have had, and a run here would not."""

    context: tuple[str, ...] = ()
    configurable: tuple[str, ...] = ()
    store: bool = False
    """The graph's code uses a long-term store, and none is open."""

    def __bool__(self) -> bool:
        return bool(self.context or self.configurable or self.store)

    def __str__(self) -> str:
        return self.text()

    def text(self, most: int | None = None) -> str:
        """`most` is how many values of each kind are named."""

        def listed(names: tuple[str, ...]) -> str:
            named = [f"`{name}`" for name in names[:most]]
            return ", ".join(named) + (f" ({len(names) - len(named)} more)" if names[len(named) :] else "")

        parts = [
            f"the {kind} value{'s' if len(names) > 1 else ''} {listed(names)}"
            for kind, names in (("context", self.context), ("configurable", self.configurable))
            if names
        ]
        return " and ".join([*parts, "the app's long-term store"] if self.store else parts)

    def error(self, thread: str = "") -> MissingSettingsError:
        run = f"A run of thread `{thread}`" if thread else "This run"
        text = f"{run} would lack {self}, so it was not started."
        if self.context:
            text += (
                " Give the context with --context, or with context= on Debugger or thread.configure;"
                " {} stands for the graph's defaults."
            )
        if self.configurable:
            text += " Give configurable values with --configurable or configurable=; null stands for none."
        if self.store:
            text += ' Give the store with --store or store=; "empty" stands for an empty one.'
        return MissingSettingsError(text, str(self))


@dataclass(frozen=True)
class Settings:
    context: Any = None
    """None while nobody has said what it is."""
    configurable: Mapping[str, Any] = field(default_factory=dict)
    trace: bool = False
    left_out: frozenset[str] = frozenset()
    """The names of values that a run once had and that were not stored, such as secrets."""
    lacking: Lacking = Lacking()

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Settings":
        """The reverse of `storable`. A value that lost a part to it counts as left out whole."""
        context, configurable, names = (stored.get(part) for part in ("context", "configurable", "left_out"))
        lost = frozenset(map(str, names)) if isinstance(names, list) else frozenset()
        context = context if isinstance(context, dict) else None
        configurable = configurable if isinstance(configurable, dict) else {}
        return cls(context, configurable, left_out=lost).without(lost)

    @property
    def _mirrored(self) -> Mapping[str, Any]:
        return self.context if isinstance(self.context, Mapping) else {}

    @property
    def values(self) -> dict[str, Any]:
        return {**_parts(self.context), **self.configurable}

    @property
    def names(self) -> set[str]:
        is_object = self.context is not None and not isinstance(self.context, Mapping)
        return {*self.values, "context"} if is_object else {*self.values}

    def has(self, name: str, value: Any) -> bool:
        return isinstance(value, str | dict | list) and _is_json(value) and self.values.get(name) == value

    def without(self, names: Collection[str]) -> "Settings":
        def rest(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name not in names}

        context = rest(self.context) if isinstance(self.context, Mapping) else self.context
        return replace(self, context=context, configurable=rest(self.configurable))

    def over(self, base: "Settings") -> "Settings":
        """A name that is set here replaces the base's value in both its context and its `configurable`."""
        context, configurable = self.context, {**base.without(self._mirrored).configurable}
        if context is None or isinstance(context, Mapping):
            if isinstance(base.context, Mapping):
                earlier = {name: self.configurable.get(name, value) for name, value in base.context.items()}
                context = earlier | {**self._mirrored}
            elif base.context is not None:
                context = _parts(base.context) | {**context} if context else base.context
        else:
            configurable |= {name: value for name, value in _parts(context).items() if name in configurable}
        merged = Settings(context, configurable | {**self.configurable}, self.trace or base.trace)
        return replace(merged, left_out=(self.left_out | base.left_out) - merged.names)

    def storable(self) -> dict[str, Any]:
        """Without secrets, and without objects such as clients, which live only as long as the process."""
        stored: dict[str, Any] = {}
        lost = {*self.left_out}
        if not lost.issuperset(self.lacking.context):
            # Stored as a context, the known part would pass for the whole.
            return Settings(None, self.values, left_out=self.left_out).storable()
        for part, values in (("context", self.context), ("configurable", self.configurable)):
            if isinstance(public := without_secrets(values), dict):
                whole, hints = _parts(values), hints_of(type(values))
                # A dataclass works out its `init=False` fields anew.
                names = whole.keys() if dataclasses.is_dataclass(values) else public.keys()
                stored[part] = {
                    name: value
                    for name, value in public.items()
                    if name in whole and _comes_back(name, value, hints.get(name, Any), whole[name])
                }
                lost |= {*left_out(whole), *(names - stored[part].keys())}
            elif values is not None:
                lost.add(part)
        return stored | {"left_out": sorted(lost)} if lost else stored

    @property
    def secrets(self) -> list[str]:
        return [*secrets_in(self.context), *secrets_in(self.configurable)]

    def scrub(self, text: str) -> str:
        return scrub(text, self.secrets)

    def config(self, thread: str) -> RunnableConfig:
        # An Agent Server mirrors the context there, and graphs written for it read it from there.
        configurable = {**self._mirrored, **self.configurable, "thread_id": thread}
        # A checkpoint does not say which of the two held a value.
        return {"configurable": configurable, "metadata": scalars(without_secrets(configurable))}

    def for_a_factory(self, thread: str) -> Arguments:
        """As on an Agent Server, the context also has the `configurable` values."""
        if self.context is None or isinstance(self.context, Mapping):
            return Arguments(self.config(thread), {**self.configurable, **self._mirrored} or None)
        return Arguments(self.config(thread), self.context)

    def context_for(self, graph: Graph) -> Any:
        """The context as a run of the graph takes it. Refuses if the run would lack something."""
        if self.lacking:
            raise self.lacking.error()
        schema, given = graph.context_schema, self.context
        if schema is None or not isinstance(given or {}, Mapping):
            return given
        hints = hints_of(schema)
        try:
            fitted = {
                _keyword(schema, name): _typed(name, value, hints.get(name, Any))
                for name, value in (given or {}).items()
            }
            return internals.coerce_context(schema, fitted)
        except (TypeError, ValueError) as error:
            if not given:
                return None
            needed = ", ".join(f.name for f in context_fields(graph))
            cause = self.scrub(" ".join(str(error).split()))
            raise ForkpointError(
                f"The context does not fit the graph: {cause}. Its fields: {needed}."
            ) from None

    def context_for_routers(self, graph: Graph) -> Any:
        """Most routers read no context, so an edit asks for what is lacking only when one does."""
        if self.lacking.context:
            return _Unknown(Lacking(self.lacking.context))
        return replace(self, lacking=Lacking()).context_for(graph)

    def tracing(self) -> AbstractContextManager[Any]:
        """A project's `.env` often switches LangSmith on, which would upload the state being debugged."""
        return nullcontext() if self.trace else internals.tracing_context(enabled=False)


class _Unknown:
    """Stands in for a context that is known only in part."""

    def __init__(self, lacking: Lacking) -> None:
        self._lacking = lacking

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise self._lacking.error()

    def __getitem__(self, name: str) -> Any:
        raise self._lacking.error()


def _typed(name: str, value: Any, hint: Any) -> Any:
    """On a command line every value is text, and may stand for a number or a list."""
    try:
        return conform(value, hint, NOTHING, ("context", name), Codec())
    except ForkpointError:
        with suppress(ValueError, TypeError, ForkpointError):
            return conform(json.loads(value), hint, NOTHING, ("context", name), Codec())
        raise


def _keyword(schema: Any, name: str) -> str:
    """What the schema's constructor calls a field."""
    is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
    if (
        not is_model
        or name not in schema.model_fields
        or not schema.model_config.get("validate_by_alias", True)
    ):
        return name
    alias = schema.model_fields[name].validation_alias
    return next((each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)), name)


def _comes_back(name: str, public: Any, hint: Any, whole: Any) -> bool:
    """Whether a run would get `whole` again from the JSON of `public`."""
    try:
        read = json.loads(json.dumps(public))
        return bool(read == whole or _typed(name, read, hint) == whole)
    except (TypeError, ValueError, ForkpointError):
        return False


def _parts(context: Any) -> dict[str, Any]:
    if isinstance(context, Mapping):
        return {**context}
    return {name: getattr(context, name) for name in field_names(type(context)) if hasattr(context, name)}


def field_names(schema: Any) -> list[str]:
    """The fields of a context that a caller can give."""
    if dataclasses.is_dataclass(schema):
        return [each.name for each in dataclasses.fields(schema) if each.init]
    return [*hints_of(schema)]


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True


def is_users(name: str) -> bool:
    """Whether a name in a checkpoint's metadata is the app's own, and not LangGraph's or a server's."""
    return name not in _BOOKKEEPING and not name.startswith(_BOOKKEEPING_PREFIXES)


def scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of a config that LangGraph copies into the metadata of each checkpoint."""
    return {name: v for name, v in values.items() if isinstance(v, str | int | float) and is_users(str(name))}


def recorded_configurable(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The `configurable` values of the run that wrote a checkpoint, without secrets."""
    return scalars(without_secrets(metadata))
