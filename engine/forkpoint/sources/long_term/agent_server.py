"""An Agent Server's long-term store, which is only ever read."""

import asyncio
import functools
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import httpx
from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, Result, SearchItem, SearchOp

from forkpoint.errors import ForkpointError
from forkpoint.sources.agent_server.client import Client, status_of
from forkpoint.sources.long_term.searching import Dialect


class ServerStore(BaseStore):
    supports_ttl = True

    def __init__(self, client: Client, index: Any) -> None:
        """The server ranks its own items. `index` is for those that are written here."""
        self._client = client
        self.index_config, self.embeddings = index, index and index["embed"]

    @functools.cached_property
    def forkpoint_dialect(self) -> Dialect:
        """`langgraph dev` keeps its store in memory, and is the server that reports on no database."""
        try:
            metrics = self._client.sdk.http.get("/metrics", params={"format": "json"})
        except (httpx.HTTPError, ValueError):
            return "postgres"
        return "memory" if isinstance(metrics, dict) and "postgres" not in metrics else "postgres"

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with self._client.explained():
            return [self._answer(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _answer(self, op: Op) -> Result:
        store = self._client.sdk.store
        if isinstance(op, GetOp):
            try:
                found = store.get_item(op.namespace, op.key, refresh_ttl=False)
            except httpx.HTTPStatusError as error:
                if status_of(error) == 404:
                    return None
                raise
            return Item(**_fields(found)) if found else None
        if isinstance(op, SearchOp):
            items = store.search_items(
                op.namespace_prefix,
                filter=op.filter,
                limit=op.limit,
                offset=op.offset,
                query=op.query,
                refresh_ttl=False,
            )["items"]
            return [SearchItem(**_fields(item), score=item.get("score")) for item in items]
        if isinstance(op, ListNamespacesOp):
            ends = {each.match_type: [*each.path] for each in op.match_conditions or ()}
            listed = store.list_namespaces(
                ends.get("prefix"), ends.get("suffix"), op.max_depth, op.limit, op.offset
            )
            return [tuple(namespace) for namespace in listed["namespaces"]]
        raise ForkpointError(f"Forkpoint never writes to the store of {self._client.label}.")


def _fields(item: Any) -> dict[str, Any]:
    times = {name: datetime.fromisoformat(item[name]) for name in ("created_at", "updated_at")}
    return {"namespace": tuple(item["namespace"]), "key": item["key"], "value": item["value"], **times}
