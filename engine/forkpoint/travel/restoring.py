"""Works out what the app's run had, and what of it a run here would lack."""

import dataclasses
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from forkpoint.graphs.program import Graph
from forkpoint.history.point import History
from forkpoint.history.tree import Entry
from forkpoint.sources.source import Source
from forkpoint.travel.settings import Lacking, Settings, field_names, is_users, scalars
from forkpoint.values.secrets import left_out


def _in_metadata(metadata: Mapping[str, Any]) -> Settings:
    values = scalars(metadata)
    return Settings(None, values, left_out=frozenset(filter(is_users, left_out(metadata))).difference(values))


def of_run(source: Source | None, thread: str, metadata: Mapping[str, Any]) -> Settings:
    """The settings of the app's run that wrote a root checkpoint. Only a server knows its context."""
    if given := source and source.run_settings(thread, metadata):
        return Settings(given.context, given.configurable)
    return _in_metadata(metadata)


def apps_last(history: History, entry: Entry) -> Entry | None:
    """Where the entry's branch leaves what the app wrote. None in a thread that was started here."""
    known: dict[str, Entry | None] = history.facts.setdefault("the app's last", {})
    passed, found = [], None
    for each in history.ledger.ancestry(entry):
        if not each.ours or each.id in known:
            found = known[each.id] if each.ours else each
            break
        passed.append(each.id)
    known.update(dict.fromkeys(passed, found))
    return found


def recorded(history: History, entry: Entry) -> Settings:
    """The settings with which a root snapshot's branch ran on from there."""
    ledger, base = history.ledger, apps_last(history, entry)
    own = _in_metadata(ledger.metadata(entry))
    if base is None:
        return own
    # The step from a checkpoint may belong to a later run than the one that wrote it, as after a pause.
    onward = [child for child in ledger.children(base) if not child.ours and ledger.kind(child) == "loop"]
    metadata = (onward and ledger.metadata(onward[0])) or ledger.metadata(base)
    apps = of_run(ledger.source if base.reader is ledger.source else None, ledger.thread, metadata)
    inherited = scalars(ledger.metadata(base))
    changed = {name: value for name, value in own.configurable.items() if inherited.get(name) != value}
    return replace(own, configurable=changed).over(apps)


def required_names(schema: Any) -> set[str]:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return {name for name, field in schema.model_fields.items() if field.is_required()}
    if dataclasses.is_dataclass(schema):
        return {
            field.name
            for field in dataclasses.fields(schema)
            if field.init and field.default is field.default_factory is dataclasses.MISSING
        }
    return {*getattr(schema, "__required_keys__", ())}


def want_of_context(error: BaseException, context: Any, schema: Any) -> str:
    """Explains an error that came of reading a field of a context that `{}` has left empty. Else empty."""
    if isinstance(error, AttributeError) and error.obj is None and context is None:
        name = error.name if error.name in field_names(schema) else None
    elif isinstance(error, KeyError) and context == {}:
        name = next((each for each in required_names(schema) if error.args == (each,)), None)
    else:
        return ""
    if name is None:
        return ""
    needed = ", ".join(f"`{each}`" for each in sorted(required_names(schema)))
    return (
        f"The graph reads `{name}`, but was given no context: `{{}}` stands for none. "
        f"Give {needed} with --context, with context=, or in the page's context form."
    )


def fitted(settings: Settings, graph: Graph) -> Settings:
    """A server drops what the graph's context has no field for, and so does a replay after a code change."""
    names = field_names(graph.context_schema)
    if not names or not isinstance(settings.context, Mapping):
        return settings
    rest = {name: value for name, value in settings.context.items() if name not in names}
    # The app may have given them as `configurable` values, which a server copies into the context.
    return replace(settings.without(rest), configurable=rest | {**settings.configurable})


def with_context_from_configurable(settings: Settings, graph: Graph) -> Settings:
    """LangGraph stores no context, but servers and apps often repeat its values in `configurable`."""
    context, names = settings.context, field_names(graph.context_schema)
    if context is not None and not isinstance(context, Mapping):
        return settings
    found = {k: v for k, v in settings.configurable.items() if k in names and k not in (context or {})}
    # An empty context where fields are required says that the app passes none.
    if not found or (context == {} and required_names(graph.context_schema) - found.keys()):
        return settings
    return replace(settings.without(found), context={**(context or {}), **found})


def lacking(settings: Settings, graph: Graph, *, is_apps: bool) -> Lacking:
    """Where nobody has given the app's context, even a field with a default is unknown."""
    names, unknown = field_names(graph.context_schema), {*settings.left_out}
    if settings.context is None:
        unknown |= ({*names} if is_apps else required_names(graph.context_schema)) - settings.names
    return Lacking(
        context=tuple(name for name in (*names, "context") if name in unknown),
        configurable=tuple(sorted(unknown - {*names, "context"})),
    )
