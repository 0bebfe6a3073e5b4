"""Where a thread's context and `configurable` values come from, and what the workspace keeps of them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from forkpoint.graphs.program import Graph
from forkpoint.travel import restoring
from forkpoint.travel.settings import Settings
from forkpoint.workspace.workspace import Workspace

_OWN = ("context", "configurable", "left_out")


def _own_parts(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {part: stored[part] for part in _OWN if part in stored}


class ThreadSettings:
    """The layers, uppermost first:

    1. what the user set for the thread;
    2. what the user set for the debugger;
    3. what the snapshot's own run had, as far as the store says;
    4. what the thread was started or exported with.
    """

    def __init__(self, workspace: Callable[[], Workspace], defaults: Settings) -> None:
        self._workspace, self.defaults = workspace, defaults
        self._whole: dict[str, tuple[dict[str, Any], Settings]] = {}
        """Each thread's own settings as stored, and with the secrets that the workspace must not hold."""

    def _own(self, thread: str, stored: Mapping[str, Any]) -> Settings:
        own = _own_parts(stored)
        then, whole = self._whole.get(thread, (None, None))
        # The thread may have been deleted or set aside, or another process may have changed them.
        return whole if whole and then == own else Settings.from_stored(own)

    def _given_and_past(
        self, thread: str, recorded: Settings | None, own: Settings | None
    ) -> tuple[Settings, Settings]:
        stored = self._workspace().settings(thread)
        given = (own or self._own(thread, stored)).over(self.defaults)
        past = (recorded or Settings()).over(Settings.from_stored(stored.get("past", {})))
        unknown = past.left_out.difference(stored.get("declined", ()))
        # An override that was not stored must not give way to the value that it replaced.
        return given, replace(past.without(given.left_out), left_out=unknown)

    def layered(self, thread: str, recorded: Settings | None, own: Settings | None = None) -> Settings:
        """As they are before any graph is known. `own` is tried in place of the thread's."""
        given, past = self._given_and_past(thread, recorded, own)
        return given.over(past)

    def for_graph(
        self,
        thread: str,
        recorded: Settings | None,
        graph: Graph,
        *,
        is_apps: bool,
        own: Settings | None = None,
    ) -> Settings:
        """Fitted to the graph's context, and with what is lacking."""
        given, past = self._given_and_past(thread, recorded, own)
        settings = given.over(restoring.fitted(past, graph))
        lacking = restoring.lacking(settings, graph, is_apps=is_apps)
        if past.context is None and (is_apps or given.context is None):
            settings = restoring.with_context_from_configurable(settings, graph)
        return replace(settings, lacking=lacking)

    def remember(self, thread: str, parts: Mapping[str, Any]) -> None:
        workspace = self._workspace()
        with workspace.changing(thread):
            merged = workspace.settings(thread) | {**parts}
            workspace.set_settings(thread, {name: part for name, part in merged.items() if part is not None})

    def _keep(self, thread: str, own: Settings, stored: dict[str, Any], parts: Mapping[str, Any]) -> None:
        self.remember(thread, dict.fromkeys(_OWN) | stored | {**parts})
        kept = self._workspace().settings(thread)
        self._whole[thread] = _own_parts(kept), own

    def begin(self, thread: str, own: Settings, graph: str | None) -> None:
        self._keep(thread, own, own.storable(), {"past": self.defaults.storable(), "graph": graph})

    def set(self, thread: str, own: Settings, recorded: Settings | None, began: str | None) -> None:
        """This also answers for what the past has lost: the user has said what runs are to get."""
        stored = own.storable()
        # The page sends back the secrets that it was given, and the store still has those.
        restorable = {name for name, value in own.values.items() if recorded and recorded.has(name, value)}
        stored["left_out"] = sorted({*stored.get("left_out", ())} - restorable) or None
        past = Settings.from_stored(self._workspace().settings(thread).get("past", {}))
        declined = sorted(past.left_out | (recorded.left_out if recorded else frozenset()))
        self._keep(thread, own, stored, {"declined": declined or None, "began": began})

    def restore(self, thread: str, typed: Settings) -> bool:
        """Take again what an earlier process held only in memory. Says whether that changes anything."""
        stored = self._workspace().settings(thread)
        kept, own = _own_parts(stored), self._own(thread, stored)
        lost = typed.without(typed.names - Settings.from_stored(kept).left_out)
        if all(own.has(name, value) for name, value in lost.values.items()):
            return False
        self._whole[thread] = kept, replace(lost, context=lost.context or None).over(own)
        return True

    def in_memory(self, thread: str) -> tuple[str, ...]:
        """The names of the thread's own values that the workspace does not hold."""
        stored = self._workspace().settings(thread)
        return tuple(sorted(self._own(thread, stored).names & Settings.from_stored(stored).left_out))

    def forget_secrets(self, thread: str) -> None:
        self._whole.pop(thread, None)

    def take_import(self, thread: str, checksum: str) -> None:
        """An export's settings are the thread's past, and so go under those of the debugger."""
        stored = self._workspace().settings(thread)
        past = _own_parts(stored)
        self.remember(thread, dict.fromkeys(_OWN) | {"past": past, "file": checksum})
