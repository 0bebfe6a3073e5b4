"""A layer over the graph's long-term store, so that runs made here never write to the user's."""

import asyncio
import contextvars
import copy
import functools
import threading
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from langgraph.config import get_config
from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from forkpoint import background
from forkpoint.history import lineage
from forkpoint.history.ledger import Ledger
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.running import scope as scopes
from forkpoint.running.store_reads import StoreReads
from forkpoint.sources.long_term import searching
from forkpoint.sources.rows import Event

_Place = tuple[tuple[str, ...], str]
_Ask = Callable[[Op], Any]
"""Puts one question to the user's store."""
_Written = dict[_Place, dict[str, Any]]
"""The last write to each place, in the order of their first writes."""

_waiting = ThreadPoolExecutor(16, "forkpoint-store")
"""Apart from the loop's own threads, which the user's store may need in order to answer."""
_names: "weakref.WeakKeyDictionary[BaseStore, str]" = weakref.WeakKeyDictionary()
"""The stores that nested graphs hold for themselves. The workspace knows each by the node that uses it."""


@dataclass(frozen=True)
class StoreItem:
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any] | None
    """None if a run made here deleted the item."""
    ours: bool
    """Written by a run made here, and held only in the workspace."""


class LayeredStore(BaseStore):
    """The user's store, plus what this branch and the first branch of every other thread wrote."""

    def __init__(
        self,
        base: BaseStore | None,
        ledger: Ledger,
        tip: Entry | None,
        *,
        own_step: bool = True,
        name: str = "",
        reads: StoreReads | None = None,
    ) -> None:
        """`name` keeps the writes to a nested graph's own store apart from those to the root graph's."""
        self._base, self._ledger, self._name = base, ledger, name
        self._tip, self._own_step, self._reads = tip, own_step, reads
        # A graph without a store is one that an Agent Server gives its own, which takes a TTL.
        self.supports_ttl = base.supports_ttl if base else True
        self.ttl_config = base.ttl_config if base else None
        self.index_config = getattr(base, "index_config", None)
        self._lock = threading.RLock()
        self._layer: _Written | None = None
        self._family = {id(base): self}

    def over(self, base: BaseStore) -> "LayeredStore":
        """The same branch's layer over another store, which a nested graph holds for itself."""
        if isinstance(base, LayeredStore):
            return base
        if id(base) not in self._family:
            layer = LayeredStore(
                base, self._ledger, self._tip, own_step=self._own_step, name=_name_of(base), reads=self._reads
            )
            layer._family = self._family
            self._family.setdefault(id(base), layer)
        return self._family[id(base)]

    def covering(self, base: BaseStore) -> "LayeredStore | None":
        """The layer over a store, if a graph of this run holds that store."""
        return self._family.get(id(base))

    @functools.cached_property
    def _dialect(self) -> searching.Dialect:
        return searching.dialect_of(self._base)

    @functools.cached_property
    def _ranking(self) -> searching.Ranking:
        return searching.Ranking(self._base, self._dialect)

    def _written(self) -> _Written:
        """A copy, since parallel nodes write meanwhile."""
        with self._lock:
            if self._layer is None:
                ledger = self._ledger
                writes = _writes_on(ledger, self._tip, self._own_step) if self._tip else []
                for thread in ledger.layers[0].threads_with("store"):
                    if thread != ledger.thread:
                        other = Ledger(thread, ledger.source, ledger.layers[0])
                        writes += _writes_on(other, tip, True) if (tip := _first_tip(other)) else []
                own = [write for write in writes if write.get("store", "") == self._name]
                own.sort(key=lambda write: write["time"])
                self._layer = {(tuple(write["namespace"]), write["key"]): write for write in own}
            return dict(self._layer)

    def items(self, limit: int) -> list[StoreItem]:
        """What a run from here would find: everything written here, and up to `limit` of the user's."""
        written = self._written()
        theirs = background.wait(self._ask(SearchOp((), limit=limit, refresh_ttl=False))) or []
        found = [StoreItem(*place, write["value"], True) for place, write in written.items()]
        found += [
            StoreItem(i.namespace, i.key, i.value, False)
            for i in theirs
            if (i.namespace, i.key) not in written
        ]
        return sorted(found, key=lambda item: (item.namespace, item.key))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._batch([*ops], lambda op: self._base.batch([op])[0] if self._base else None)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # The user's store is asked in the way that the node asked us, and on the node's own loop.
        loop = asyncio.get_running_loop()

        def ask(op: Op) -> Any:
            return asyncio.run_coroutine_threadsafe(self._ask(op), loop).result()

        return await loop.run_in_executor(_waiting, contextvars.copy_context().run, self._batch, [*ops], ask)

    async def _ask(self, op: Op) -> Any:
        if self._base is None:
            return None
        try:
            return (await self._base.abatch([op]))[0]
        except NotImplementedError:
            return (await asyncio.to_thread(self._base.batch, [op]))[0]

    def _batch(self, ops: list[Op], ask: _Ask) -> list[Result]:
        """As in LangGraph's stores, the reads of a batch come before its writes."""
        if self._reads:
            ask = functools.partial(self._reads.answer, self._name, ask)
        # An in-memory store hands out its own values, which a node may go on to change.
        results = [None if isinstance(op, PutOp) else copy.deepcopy(self._read(op, ask)) for op in ops]
        for op in ops:
            if isinstance(op, PutOp):
                self._put(op)
        return results

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp, ask: _Ask) -> Any:
        """No read that reaches the user's store refreshes a TTL, which would be a write."""
        written = self._written()
        if isinstance(op, GetOp):
            write = written.get((op.namespace, op.key))
            return _item(write) if write else ask(op._replace(refresh_ttl=False))
        ours = [item for write in written.values() if (item := _item(write))]
        wanted = op._replace(offset=0, limit=op.offset + op.limit + len(written))
        if isinstance(wanted, ListNamespacesOp):
            twin = InMemoryStore()
            twin.batch([PutOp(item.namespace, item.key, {}) for item in ours])
            listed: Any = twin.batch([wanted])[0]
            left = [space for space in ask(wanted) or () if not self._is_emptied(space, wanted, written, ask)]
            return sorted({*listed, *left})[op.offset :][: op.limit]
        found = ask(wanted._replace(refresh_ttl=False)) or []
        theirs = [item for item in found if (item.namespace, item.key) not in written]
        matches = searching.matching(ours, wanted, self._dialect)
        indexed = [(item, written[item.namespace, item.key].get("index")) for item in matches]
        scored = self._ranking.scored(indexed, wanted.query)
        return searching.in_order(found, theirs, scored, self._dialect)[op.offset :][: op.limit]

    def _is_emptied(self, space: tuple[str, ...], op: ListNamespacesOp, written: _Written, ask: _Ask) -> bool:
        """Whether the deletions made here took all items of a namespace, which a database then forgets."""
        if self._dialect == "memory" or not any(place[0][: op.max_depth] == space for place in written):
            return False
        most = len(written) + 100
        items = ask(SearchOp(space, limit=most, refresh_ttl=False))
        inside = [(item.namespace, item.key) for item in items if item.namespace[: op.max_depth] == space]
        return len(items) < most and all(place in written for place in inside)

    def _put(self, op: PutOp) -> None:
        value = None if op.value is None else searching.as_stored(op.value, self._dialect)
        write = {"namespace": op.namespace, "key": op.key, "value": value, "time": datetime.now(UTC)}
        blob = self._ledger.codec.dump(write | {"index": op.index, "store": self._name}, tuples=True)
        with self._lock:
            self._layer = self._written() | {(op.namespace, op.key): self._ledger.codec.runnable(blob)}
            # Outside a task, a router is being asked for a preview, and what it writes is not kept.
            if scope := scopes.current():
                scope.run.check_not_stopped()
                task = next(each.task for each in scope.chain if each.is_stored)
                event = Event(task.checkpoint[1], task.id, "store", blob)
                self._ledger.workspace.record(self._ledger.thread, event)


def _item(write: dict[str, Any]) -> Item | None:
    if write["value"] is None:
        return None
    place = {"namespace": tuple(write["namespace"]), "key": write["key"]}
    return Item(value=write["value"], created_at=write["time"], updated_at=write["time"], **place)


def _name_of(store: BaseStore) -> str:
    if store not in _names:
        try:
            ns = get_config()["configurable"].get("checkpoint_ns", "")
        except RuntimeError:
            ns = ""
        _names[store] = f"{type(store).__name__} in {':'.join(layout.node_path(ns))}"
    return _names[store]


def _writes_on(ledger: Ledger, tip: Entry, own_step: bool) -> list[dict[str, Any]]:
    events = [event for layer in ledger.layers for event in layer.events(ledger.thread, ["store"])]
    if not events:
        return []
    counted = {entry.id for entry, counts in lineage.steps(ledger, tip, own_step=own_step) if counts}
    redone = lineage.redone(ledger, tip)
    kept = [event for event in events if event.checkpoint_id in counted and event.task_id not in redone]
    return [ledger.codec.runnable(event.blob) for event in kept]


def _first_tip(ledger: Ledger) -> Entry | None:
    """The end of a thread's oldest branch. No later replay or edit of its past moves it."""
    ledger.refresh()
    entries = ledger.entries()
    tip = entries[min(entries)] if entries else None
    for _ in entries:
        if tip and (children := ledger.children(tip)):
            tip = children[0]
    return tip
