"""Fits a checkpoint's pending work to today's graph, whose nodes may be deferred or joined differently.

Each kind of trigger channel stores its own form of value. Given another's, LangGraph crashes or finds
nothing to run.
"""

from collections.abc import Mapping
from typing import Any

from forkpoint.graphs.schema import is_deferred
from forkpoint.pregel import layout


def refit(checkpoint: dict[str, Any], channels: Mapping[str, Any]) -> bool:
    """Change the checkpoint so that what was due is still due. Says whether anything had to change."""
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    changed = False
    for name in [name for name in values if layout.target(name)]:
        arrived, released = layout.unwrap_deferred(values[name])
        is_due = layout.is_ready(name, values[name])
        now = name if name in channels else _successor(name, arrived, channels)
        if now is None or (now == name and is_deferred(channels[now]) == (released is not None)):
            continue
        arrived = {*(arrived or ())} & layout.joined(now) if layout.is_join(now) else None
        del values[name]
        values[now] = [arrived, is_due] if is_deferred(channels[now]) else arrived
        # PostgreSQL keeps one value for each version, so another form needs another version.
        versions[now] = layout.same_age(versions[name]) if is_due else versions[name]
        changed = True
    # Resuming marks only the graph's own channels as seen, so a pause would hold on to any other for ever.
    seen = checkpoint["versions_seen"].get(layout.INTERRUPT, {})
    if unseen := {name: v for name, v in versions.items() if name not in channels and seen.get(name) != v}:
        checkpoint["versions_seen"][layout.INTERRUPT] = seen | unseen
    return changed or bool(unseen)


def _successor(join: str, arrived: Any, channels: Mapping[str, Any]) -> str | None:
    """The channel that takes over from a join which the graph no longer has."""
    node = layout.target(join) or ""
    if not layout.is_join(join) or not arrived or layout.trigger(node) not in channels:
        return None
    if {*arrived} == layout.joined(join):
        return layout.trigger(node)
    joins = (name for name in channels if layout.is_join(name) and layout.target(name) == node)
    return next((name for name in joins if layout.joined(name) & {*arrived}), None)
