"""The graph of each thread: the open one, another, or the one that a factory builds for its settings."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from forkpoint.errors import DamagedError
from forkpoint.graphs.likeness import Shape
from forkpoint.graphs.loaded import Arguments, Loaded
from forkpoint.graphs.ownership import OtherGraph, Ownership
from forkpoint.graphs.program import Program
from forkpoint.messages import chat
from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.agent_server import history as server
from forkpoint.sources.source import Reader, Source
from forkpoint.workspace.workspace import Workspace

_BUILT_IN_MEMORY = 16
_LATEST_MESSAGES = 50


class Built:
    """The graphs that the factory has built lately. Each holds open what its factory opened."""

    def __init__(self, loaded: Loaded, in_use: Callable[[], Collection[str]]) -> None:
        self._loaded, self._in_use = loaded, in_use
        self._known: list[tuple[str, Arguments, Loaded]] = []
        self._lock = threading.RLock()
        loaded.resources.callback(self._close)

    def get(self, thread: str, arguments: Arguments) -> Loaded:
        if self._loaded.factory is None:
            return self._loaded
        with self._lock:
            known = next((each for each in self._known if _are_equal(each[1], arguments)), None)
            known = known or (thread, arguments, self._loaded.factory(arguments.copy()))
            rest = [each for each in self._known if each is not known]
            idle = [each for each in rest if each[0] not in self._in_use()]
            if len(rest) >= _BUILT_IN_MEMORY and idle:
                rest = [each for each in rest if each is not idle[0]]
                idle[0][2].resources.close()
            # A failure may pass, as when the factory could not reach a server.
            self._known = rest if known[2].error else [*rest, known]
            return known[2]

    @property
    def programs(self) -> list[Program]:
        """The open graph first."""
        return [each.program for each in (self._loaded, *(known[2] for known in self._known)) if each.program]

    def _close(self) -> None:
        while self._known:
            self._known.pop()[2].resources.close()


def _are_equal(one: Arguments, other: Arguments) -> bool:
    try:
        return one == other
    except (ValueError, TypeError):
        # Values such as arrays cannot say.
        return False


class _Newest:
    """A thread's newest root checkpoint, read no further than need be."""

    def __init__(self, workspace: Workspace, reader: Reader, thread: str, head: str) -> None:
        self._codec, self._reader, self._thread, self._id = workspace.codec, reader, thread, head

    @cached_property
    def metadata(self) -> Mapping[str, Any]:
        return self._reader.metadata(self._thread, "", [self._id]).get(self._id, {})

    def _read(self, keys: Collection[str]) -> Any:
        found = next(self._reader.checkpoints(self._thread, "", [self._id], keys))(self._codec.packed)
        if not checkpoints.is_checkpoint(found):
            raise DamagedError("This row is not a LangGraph checkpoint.")
        return found

    def shape(self) -> Shape:
        return Shape.of(self._read(()))

    def tools(self) -> set[str]:
        return _tools_called(checkpoints.values(self._read(["messages"])), self._codec.thaw)


def _tools_called(values: Any, thaw: Callable[[Any], Any]) -> set[str]:
    items = values.get("messages", values.get(layout.ROOT)) if isinstance(values, dict) else values
    latest = items[-_LATEST_MESSAGES:] if isinstance(items, list) else []
    messages = filter(None, (chat.read(thaw(item)) for item in latest))
    return {call.name for message in messages for call in message.calls}


class Owners:
    """Says which threads are not the open graph's."""

    def __init__(
        self,
        ownership: Ownership,
        loaded: Loaded,
        workspace: Workspace,
        source: Source | None,
        built_for: Callable[[str], Iterable[Program | None]],
    ) -> None:
        self.ownership, self._loaded, self._built_for = ownership, loaded, built_for
        self._workspace, self._source = workspace, source
        self._by_graph_id: dict[str, OtherGraph | None] = {}

    def _is_adopted(self, thread: str) -> bool:
        return bool(self._workspace.settings(thread).get("adopted by") == self._workspace.graph)

    def other_graph(self, thread: str, reader: Reader, head: str) -> OtherGraph | None:
        """`reader` has the thread's checkpoint `head`. What cannot be read counts as the open graph's."""
        if self._loaded.program is None or self._is_adopted(thread):
            return None
        if self._source and reader is self._source and (graph_id := self._source.graph_id(thread)):
            if self.ownership.is_named(graph_id):
                return self.ownership.by_name(graph_id)
            if graph_id not in self._by_graph_id:
                # Reading the thread calls `other_on_server`.
                self._source.links(thread, "")
            return self._by_graph_id.get(graph_id)
        newest = _Newest(self._workspace, reader, thread, head)
        try:
            name = self._workspace.settings(thread).get("graph") or newest.metadata.get("graph_id")
            if isinstance(name, str) and self.ownership.is_named(name):
                return self.ownership.by_name(name)
            return self._by_content(thread, newest, self._loaded.program)
        except DamagedError:
            return None

    def other_on_server(self, told: server.History, program: Program) -> OtherGraph | None:
        """Asked before a server's snapshots are fitted to `program`, which would make them look its own."""
        graph_id = self._source and self._source.graph_id(told.thread)
        if not graph_id or self._is_adopted(told.thread):
            return None
        if self.ownership.is_named(graph_id):
            return self.ownership.by_name(graph_id)
        # Reading a server's thread is slow, and those of one name are all of one graph.
        if graph_id not in self._by_graph_id:
            snapshots = told.snapshots("")
            shape = Shape.on_server(snapshots, has_keys=hasattr(program.graph, "builder"))
            agent = (snapshots[-1]["metadata"] or {}).get(layout.AGENT_NAME)
            called = _tools_called(snapshots[-1]["values"], lambda item: item)
            other = self.ownership.by_content(program.graph, shape, agent, lambda: called)
            self._by_graph_id[graph_id] = other and OtherGraph(other.name or graph_id, other.reason)
        return self._by_graph_id[graph_id]

    def _by_content(self, thread: str, newest: _Newest, program: Program) -> OtherGraph | None:
        shape, agent = newest.shape(), newest.metadata.get(layout.AGENT_NAME)
        other = self.ownership.by_content(program.graph, shape, agent, newest.tools)
        if other is None or self._loaded.factory is None:
            return other
        for built in self._built_for(thread):
            if built and not self.ownership.by_content(built.graph, shape, agent, newest.tools):
                return None
            # If the factory fails, a run says so, which helps more than hiding a thread that has no owner.
            if built is None and other.name is None:
                return None
        return other
