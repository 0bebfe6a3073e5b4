"""Keeps the graphs inside a run off the savers, stores and caches that they hold for themselves."""

import threading
from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.store.base import BaseStore

from forkpoint.graphs.program import Graph
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import Point
from forkpoint.pregel import compat
from forkpoint.running import scope
from forkpoint.running.borrowed import BorrowedSaver
from forkpoint.running.step_budget import spent_at, steps_spent
from forkpoint.running.store_layer import LayeredStore
from forkpoint.running.view import LineageView


class NestedGraphs:
    def __init__(
        self,
        ledger: Ledger,
        start: Point | None,
        store: LayeredStore,
        original: Point | None,
        *,
        is_input: bool,
    ) -> None:
        """`original` is the snapshot that `start` is a copy of, if it is one."""
        self._ledger, self._store = ledger, store
        self._past, self._goes_on = (original.nesting[0], False) if original else (start, True)
        self._spent = spent_at(start) if start and not is_input else {}
        """The steps of the recursion limit that count as used, by the checkpoint that a graph begins at."""
        if start and original:
            self._spent = {start.entry.id: steps_spent(original)}
        self._savers: dict[tuple[int, str], BorrowedSaver] = {}
        self._lock = threading.Lock()
        self.unsaved: set[str] = set()
        """Where graphs with `checkpointer=False` have run. Their tasks' configs still name our saver."""

    def saver(self, original: Callable[..., Any], graph: Graph, config: Any) -> Any:
        saver = original(graph, config)
        if not isinstance(saver, BaseCheckpointSaver) or isinstance(saver, LineageView | BorrowedSaver):
            return saver
        # What identifies a saver in the next process is the graph that holds it.
        name = ",".join(sorted(graph.nodes))
        with self._lock:
            if (id(saver), name) not in self._savers:
                self._savers[id(saver), name] = BorrowedSaver(
                    saver, name, self._ledger, self._past, own_step=self._goes_on
                )
            return self._savers[id(saver), name]

    def defaults(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        scope.note_work()
        *first, store, _, durability = original(*args, **kwargs)
        return *first, store and self._store.over(store), None, durability

    def use_store(self, original: Callable[..., Any], store: BaseStore, *args: Any, **kwargs: Any) -> Any:
        """A node may reach a graph's store by the app's own variable, past the one that it is handed."""
        if layer := self._store.covering(store):
            return getattr(layer, original.__name__)(*args, **kwargs)
        return original(store, *args, **kwargs)

    def begin(self, original: Callable[..., Any], loop: Any, **kwargs: Any) -> Any:
        if loop.checkpointer is None:
            self.unsaved.add(loop.config["configurable"].get("checkpoint_ns", ""))
        loop.stop -= self._spent.get(loop.checkpoint["id"], 0)
        compat.keep_finished_tasks(loop)
        return original(loop, **kwargs)
