"""The embedding model that `store.index` in langgraph.json names. Nothing is loaded before a search."""

import functools
import importlib
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from langgraph.store.base import Embeddings, ensure_embeddings

from forkpoint import background
from forkpoint.errors import ForkpointError


class _Named(Embeddings):
    def __init__(self, name: str) -> None:
        self._name = name

    @functools.cached_property
    def _model(self) -> Embeddings:
        place, _, variable = self._name.rpartition(":")
        try:
            if not place.endswith(".py"):
                return ensure_embeddings(self._name)
            if Path(place).is_file():
                return ensure_embeddings(runpy.run_path(place)[variable])
            return ensure_embeddings(getattr(importlib.import_module(place.removesuffix(".py")), variable))
        except Exception as error:
            raise ForkpointError(
                f"The embedding model `{self._name}` of store.index cannot be loaded: {error!r}."
            ) from error

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if hasattr(self._model, "afunc"):
            return background.wait(self._model.aembed_documents(texts))
        return self._model.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        if hasattr(self._model, "afunc"):
            return self.embed_documents([text])[0]
        return self._model.embed_query(text)


def index_config(index: Mapping[str, Any] | None) -> Any:
    """langgraph.json's `store.index` as LangGraph's stores take it."""
    if not index:
        return None
    if not index.get("embed"):
        raise ForkpointError("store.index in langgraph.json names no `embed` model.")
    return {**index, "embed": _Named(index["embed"]) if isinstance(index["embed"], str) else index["embed"]}
