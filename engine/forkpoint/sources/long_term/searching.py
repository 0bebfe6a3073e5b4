"""How each kind of store filters, ranks and orders items, so that the items written here fit in."""

import functools
import json
import operator
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, Literal

from langgraph.store.base import BaseStore, Embeddings, Item, PutOp, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore

from forkpoint import background
from forkpoint.pregel.compat import store_json

Dialect = Literal["memory", "sqlite", "postgres"]
Index = Literal[False] | list[str] | None
"""What `put` was told to embed."""

_ORDERINGS: dict[str, Callable[[str, str], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


def dialect_of(store: BaseStore | None) -> Dialect:
    """A store of another kind counts as PostgreSQL, whose behaviour LangGraph documents."""
    if store is None or isinstance(store, InMemoryStore):
        return "memory"
    if any(kind.__module__.startswith("langgraph.store.sqlite") for kind in type(store).__mro__):
        return "sqlite"
    stated: Dialect = getattr(store, "forkpoint_dialect", "postgres")
    return stated


def as_stored(value: Mapping[str, Any], dialect: Dialect) -> dict[str, Any]:
    """A database keeps JSON, and refuses what is not. Older in-memory stores keep even bare text."""
    if dialect != "memory":
        stored: dict[str, Any] = store_json.loads(store_json.dumps(value))
        return stored
    twin = InMemoryStore()
    twin.batch([PutOp(("any",), "key", value)])
    return twin.search(("any",))[0].value


def matching(items: Sequence[Item], op: SearchOp, dialect: Dialect) -> list[Item]:
    depth = len(op.namespace_prefix)
    items = [item for item in items if item.namespace[:depth] == tuple(op.namespace_prefix)]
    if not items or not op.filter:
        return items
    if dialect == "postgres":
        return [item for item in items if all(_holds(item.value, *each) for each in op.filter.items())]
    puts = [PutOp(item.namespace, item.key, item.value) for item in items]
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        twin: Any = InMemoryStore()
        if dialect == "sqlite":
            from langgraph.store.sqlite import SqliteStore

            twin = SqliteStore(connection)
        twin.batch(puts)
        found = {(each.namespace, each.key) for each in twin.search((), filter=op.filter, limit=len(items))}
    return [item for item in items if (item.namespace, item.key) in found]


def _holds(value: Mapping[str, Any], field: str, condition: Any) -> bool:
    """`PostgresStore` matches no item that lacks the field, and orders values as text."""
    for name, wanted in (condition if isinstance(condition, dict) else {"$eq": condition}).items():
        if name not in ("$eq", "$ne", *_ORDERINGS):
            raise ValueError(f"Unsupported operator: {name}")
        if field not in value:
            return False
        held = value[field]
        if name in _ORDERINGS:
            text = held if isinstance(held, str) else json.dumps(held)
            if held is None or not _ORDERINGS[name](text, str(wanted)):
                return False
        elif (held == wanted and isinstance(held, bool) == isinstance(wanted, bool)) != (name == "$eq"):
            return False
    return True


class _Remembering(Embeddings):
    """Asks the app's embedding model once for each text, whether that is sync or async."""

    def __init__(self, model: Embeddings) -> None:
        self._model = model
        self._is_async = hasattr(model, "afunc") and not hasattr(model, "func")
        self._vector = functools.cache(self._ask)

    def _ask(self, text: str, is_query: bool) -> list[float]:
        if self._is_async:
            return background.wait(self._model.aembed_query(text))
        return self._model.embed_query(text) if is_query else self._model.embed_documents([text])[0]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self._vector(text, False) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return self._vector(text, True)


class Ranking:
    """Scores items against a query, with the embedding model and the fields of the app's store."""

    def __init__(self, store: BaseStore | None, dialect: Dialect) -> None:
        config, model = getattr(store, "index_config", None), getattr(store, "embeddings", None)
        self._dialect = dialect
        self._index: Any = None
        if config and model:
            fields = config.get("text_fields" if dialect == "sqlite" else "fields")
            fields = [fields] if isinstance(fields, str) else fields
            self._index = {"dims": config.get("dims"), "embed": _Remembering(model), "fields": fields}

    def scored(self, items: Sequence[tuple[Item, Index]], query: str | None) -> list[SearchItem]:
        if not (query and self._index):
            return [_with_score(item, None) for item, _ in items]
        twin = InMemoryStore(index=self._index)
        for item, index in items:
            twin.batch([PutOp(item.namespace, item.key, item.value, index)])
        scores = {(i.namespace, i.key): i.score for i in twin.search((), query=query, limit=len(items))}
        found = [_with_score(item, scores[item.namespace, item.key]) for item, _ in items]
        # A database searches only its vectors, where the in-memory store appends the other items.
        return [item for item in found if item.score is not None or self._dialect == "memory"]


def _with_score(item: Item, score: float | None) -> SearchItem:
    return SearchItem(item.namespace, item.key, item.value, item.created_at, item.updated_at, score)


def in_order(
    found: Sequence[SearchItem], theirs: Sequence[SearchItem], ours: Sequence[SearchItem], dialect: Dialect
) -> list[SearchItem]:
    """`found` is what the app's store gave, `theirs` what is left of that, and `ours` is oldest first."""
    if dialect == "memory":
        # It keeps items by namespace in the order of their first write.
        places = {place: n for n, place in enumerate(dict.fromkeys(map(_place, (*found, *ours))))}
        spaces = {space: n for n, space in enumerate(dict.fromkeys(space for space, _ in places))}
        merged = sorted([*theirs, *ours], key=lambda item: (spaces[item.namespace], places[_place(item)]))
    else:
        merged = [*sorted(ours, key=lambda item: item.updated_at, reverse=True), *theirs]
    return sorted(merged, key=lambda item: (item.score is None, -(item.score or 0)))


def _place(item: Item) -> tuple[tuple[str, ...], str]:
    return item.namespace, item.key
