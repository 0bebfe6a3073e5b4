"""A bounded memory of what a source gave out, shared by the threads that read it."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """An `LRUCache` behind a lock, since even reading one reorders it."""

    def __init__(self, size: int) -> None:
        self._items: LRUCache[K, V] = LRUCache(size)
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            return self._items.get(key)

    def keep(self, key: K, value: V) -> V:
        with self._lock:
            self._items[key] = value
        return value
