"""A layer over the graph's long-term store, so that runs made here never write to the user's."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from langgraph.config import get_config
from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from forkpoint import background
from forkpoint.stores import layout, lineage
from forkpoint.stores.ledger import Ledger
from forkpoint.stores.records import Event
from forkpoint.stores.tree import Entry

_Place = tuple[tuple[str, ...], str]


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
        self, base: BaseStore | None, ledger: Ledger, tip: Entry | None, *, own_step: bool = True
    ) -> None:
        self._base, self._ledger = base, ledger
        self._tip, self._own_step = tip, own_step
        self._layer: dict[_Place, dict[str, Any] | None] | None = None

    def _written(self) -> dict[_Place, dict[str, Any] | None]:
        if self._layer is None:
            ledger = self._ledger
            writes = _writes_on(ledger, self._tip, self._own_step) if self._tip else []
            for thread in ledger.layers[0].threads_with("store"):
                if thread != ledger.thread:
                    other = Ledger(thread, ledger.source, ledger.layers[0])
                    writes += _writes_on(other, tip, True) if (tip := _first_tip(other)) else []
            writes.sort(key=lambda write: write["time"])
            self._layer = {(tuple(write["namespace"]), write["key"]): write["value"] for write in writes}
        return self._layer

    def items(self, limit: int) -> list[StoreItem]:
        """What a run from here would find: everything written here, and up to `limit` of the user's."""
        written = self._written()
        theirs = background.wait(self._ask(SearchOp((), limit=limit, refresh_ttl=False))) or []
        found = [StoreItem(*place, value, True) for place, value in written.items()]
        found += [
            StoreItem(i.namespace, i.key, i.value, False)
            for i in theirs
            if (i.namespace, i.key) not in written
        ]
        return sorted(found, key=lambda item: (item.namespace, item.key))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = [*ops]
        # The user's store is asked first, in the way the node asked us, sync or async.
        theirs = [
            self._base.batch([read])[0] if self._base and (read := self._read(op)) else None for op in ops
        ]
        return [self._combine(op, found) for op, found in zip(ops, theirs, strict=True)]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._combine(op, await self._ask(read) if (read := self._read(op)) else None) for op in ops]

    async def _ask(self, op: Op) -> Any:
        if self._base is None:
            return None
        try:
            return (await self._base.abatch([op]))[0]
        except NotImplementedError:
            return (await asyncio.to_thread(self._base.batch, [op]))[0]

    def _read(self, op: Op) -> Op | None:
        """The part of an operation that the user's store may see. Refreshing a TTL would be a write."""
        if isinstance(op, GetOp):
            return op._replace(refresh_ttl=False)
        if isinstance(op, SearchOp):
            return op._replace(refresh_ttl=False, offset=0, limit=op.offset + op.limit + len(self._written()))
        if isinstance(op, ListNamespacesOp):
            return op._replace(offset=0, limit=op.offset + op.limit)
        return None

    def _combine(self, op: Op, theirs: Any) -> Any:
        written = self._written()
        if isinstance(op, PutOp):
            self._put(op)
            return None
        if isinstance(op, GetOp):
            return self._ours(op) if (op.namespace, op.key) in written else theirs
        ours = self._ours(op._replace(offset=0, limit=op.offset + op.limit))
        if isinstance(op, ListNamespacesOp):
            return sorted({*ours, *(theirs or ())})[op.offset :][: op.limit]
        found: list[Item] = [
            item for item in theirs or () if (item.namespace, item.key) not in written
        ] + ours
        found.sort(key=lambda item: -(getattr(item, "score", None) or 0))
        return found[op.offset :][: op.limit]

    def _ours(self, op: Op) -> Any:
        """Answer from the layer alone. LangGraph's in-memory store knows the filters and the ranking."""
        index = getattr(self._base, "index_config", None) if isinstance(op, SearchOp) and op.query else None
        store, codec = InMemoryStore(index=index), self._ledger.codec
        store.batch(
            [PutOp(*place, codec.runnable(codec.dump(value))) for place, value in self._written().items()]
        )
        return store.batch([op])[0]

    def _put(self, op: PutOp) -> None:
        place = get_config()["configurable"]
        _, checkpoint_id = layout.enclosing({"parents": place.get("checkpoint_map")}) or ("", "")
        write = {"namespace": op.namespace, "key": op.key, "value": op.value, "time": datetime.now(UTC)}
        blob = self._ledger.codec.dump(write)
        self._ledger.workspace.record(self._ledger.thread, Event(checkpoint_id, "", "store", blob))
        self._written()[op.namespace, op.key] = self._ledger.codec.runnable(blob)["value"]


def _writes_on(ledger: Ledger, tip: Entry, own_step: bool) -> list[dict[str, Any]]:
    events = [event for layer in ledger.layers for event in layer.events(ledger.thread, ["store"])]
    if not events:
        return []
    counted = {entry.id for entry, counts in lineage.steps(ledger, tip, own_step=own_step) if counts}
    return [ledger.codec.runnable(event.blob) for event in events if event.checkpoint_id in counted]


def _first_tip(ledger: Ledger) -> Entry | None:
    """The end of a thread's oldest branch. No later replay or edit of its past moves it."""
    ledger.refresh()
    entries = ledger.entries()
    tip = entries[min(entries)] if entries else None
    for _ in entries:
        if tip and (children := ledger.children(tip)):
            tip = children[0]
    return tip
