"""Answers the fronts' requests from one `Debugger`. Requests may come from several threads at once."""

import threading
import typing
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from cachetools import LRUCache

from forkpoint import deferred
from forkpoint.api.debugger import Debugger
from forkpoint.api.thread import Snapshot, Thread
from forkpoint.errors import GoneError
from forkpoint.history.point import Point
from forkpoint.service import wire
from forkpoint.service.kept_prompts import KeptPrompts
from forkpoint.service.polling import Poll
from forkpoint.service.records import Place, Progress, Reply, Request

T = TypeVar("T")
Handler = TypeVar("Handler", bound=Callable[..., Any])

_HELD_OF_EACH_KIND = 32
_HANDLERS: dict[type, Callable[..., Any]] = {}


def _unheard(done: int, total: int) -> None:
    pass


_progress: ContextVar[Progress] = ContextVar("forkpoint_progress", default=_unheard)


def handles(handler: Handler) -> Handler:
    """Makes a function the one that answers the type of its parameter `request`."""
    _HANDLERS[typing.get_type_hints(handler)["request"]] = handler
    return handler


class Service:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger, self.opened = debugger, debugger._opened
        self.poll, self.prompts = Poll(self.opened), KeptPrompts(self.opened)
        self.latest_check = ""
        self._held: dict[type, LRUCache[str, Any]] = {}
        self._lock, self._own = threading.Lock(), uuid.uuid4().hex[:8]

    def ask(self, request: Request[Reply], progress: Progress | None = None) -> Reply:
        kind = type(request)
        if kind not in _HANDLERS:
            deferred.load(kind.__module__.replace(".requests.", ".handlers."))
        token = _progress.set(progress or _unheard)
        try:
            reply: Reply = _HANDLERS[kind](self, request)
        finally:
            _progress.reset(token)
        return reply

    def close(self) -> None:
        self.debugger.close()

    @property
    def progress(self) -> Progress:
        """Tells the front that sent the current request how far it is."""
        return _progress.get()

    def thread(self, thread_id: str) -> Thread:
        """By its exact id. It may have no snapshot yet."""
        return Thread(self.opened, thread_id)

    def snapshot(self, place: Place) -> Snapshot:
        if place.preview:
            return self.held(place.preview, Snapshot)
        return self.thread(place.thread).snapshot(place.snapshot or None)

    def point(self, place: Place) -> Point:
        return self.snapshot(place)._point

    def hold(self, thing: object, same_as: object = None) -> str:
        """A handle for something that cannot cross, such as a preview. Only the latest of each kind stay."""
        handle = f"{self._own}-{id(same_as)}" if same_as else uuid.uuid4().hex
        return self.hold_as(handle, thing)

    def hold_as(self, handle: str, thing: object) -> str:
        with self._lock:
            self._held.setdefault(type(thing), LRUCache(_HELD_OF_EACH_KIND))[handle] = thing
        return handle

    def held(self, handle: str, kind: type[T]) -> T:
        with self._lock:
            thing = self._held.get(kind, dict[str, Any]()).get(handle)
        if not isinstance(thing, kind):
            raise GoneError("That is out of date, since the engine has restarted or moved on. Try it again.")
        return thing


class LocalEngine:
    """The engine in the front's own process, for a graph object. Records cross as they would between two."""

    def __init__(self, debugger: Debugger) -> None:
        self._service = Service(debugger)

    def ask(self, request: Request[Reply], progress: Progress | None = None) -> Reply:
        reply: Reply = wire.decode(
            wire.encode(self._service.ask(wire.decode(wire.encode(request)), progress))
        )
        return reply

    def close(self) -> None:
        self._service.close()
