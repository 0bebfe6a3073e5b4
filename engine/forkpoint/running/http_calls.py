"""Sees model requests as they leave through `httpx` or `httpx2`. Code outside a run is untouched.

A request that a LangChain model makes has passed the door already, and only its body is noted.
Any other is a raw call, which asks at the door here.
"""

import contextlib
import datetime
import functools
import importlib
import threading
from collections.abc import AsyncIterator, Iterator
from types import ModuleType
from typing import Any

from langchain_core.messages import AIMessage

from forkpoint.prompts.providers import formats
from forkpoint.prompts.providers.sender import HttpSender
from forkpoint.running import model_calls
from forkpoint.running import scope as scopes
from forkpoint.running.raw_calls import RawCall, base_url_of
from forkpoint.values.secrets import note_sent

_LIBRARIES = ("httpx", "httpx2")
_installing = threading.Lock()


class _Tap:
    """A response's stream, which shows each chunk to the call as it passes."""

    def __init__(self, stream: Any, call: RawCall) -> None:
        self._tapped, self._call = stream, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tapped, name)

    def __iter__(self) -> Iterator[bytes]:
        with self._call.waiting():
            for chunk in self._tapped:
                self._call.heard(chunk)
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._call.waiting():
            async for chunk in self._tapped:
                self._call.heard(chunk)
                yield chunk

    def close(self) -> None:
        self._tapped.close()
        self._call.closed()

    async def aclose(self) -> None:
        await self._tapped.aclose()
        self._call.closed()


@functools.cache
def _tap_of(kind: type) -> type[_Tap]:
    """The libraries tell a sync stream from an async one by its class."""
    return type("Tap", (_Tap, kind), {})


def _followed(response: Any, call: RawCall, kind: type) -> Any:
    if not response.is_closed:
        response.stream = _tap_of(kind)(response.stream, call)
    call.answered(response)
    return response


def _model_request(
    library: ModuleType, client: Any, request: Any, options: dict[str, Any]
) -> HttpSender | None:
    if request.method == "POST" and (format := formats.format_at(request.url.path)):
        with contextlib.suppress(library.RequestNotRead):
            if asked := formats.request_in(format, request.content):
                return HttpSender(library, client, request, options, asked)
    return None


def _response_with(reply: AIMessage, sender: HttpSender) -> Any:
    kind, content = sender.asked.answer(reply)
    response = sender.library.Response(
        200, headers={"content-type": kind}, content=content, request=sender.request
    )
    response.elapsed = datetime.timedelta()
    return response


def _rule(library: ModuleType, client: Any, request: Any, options: dict[str, Any]) -> Any:
    """A `RawCall` to send and follow, a response that stands in for sending, or None just to send."""
    outgoing, scope = model_calls.outgoing(), scopes.current()
    if outgoing is None and scope is None:
        return None
    sender = _model_request(library, client, request, options)
    if sender:
        note_sent(sender.keys)
    if sender and scope:
        scope.run.check_not_stopped()
    if outgoing:
        if sender:
            outgoing.body, outgoing.base_url = sender.asked.body, base_url_of(sender)
        if outgoing.is_dry:
            raise model_calls.NotSent
        return None
    if sender is None or scope is None:
        return None
    if call := RawCall.retried_by(scope, sender):
        return call
    order = scope.run.recorder.next_order(scope)
    reply = model_calls.rule(lambda: (sender.asked.prompt(), sender))
    return RawCall(scope, sender, order) if reply is None else _response_with(reply, sender)


def _hook(library: ModuleType) -> None:
    send, asend = library.Client.send, library.AsyncClient.send

    @functools.wraps(send)
    def send_seen(client: Any, request: Any, **options: Any) -> Any:
        ruled = _rule(library, client, request, options)
        if not isinstance(ruled, RawCall):
            return ruled or send(client, request, **options)
        # A transport may hand the request to another client, and that is still this call.
        with ruled.waiting(), model_calls.going_out(model_calls.Outgoing()):
            response = send(client, request, **options)
        return _followed(response, ruled, library.SyncByteStream)

    @functools.wraps(asend)
    async def asend_seen(client: Any, request: Any, **options: Any) -> Any:
        ruled = await model_calls.at_the_door(_rule, library, client, request, options)
        if not isinstance(ruled, RawCall):
            return ruled or await asend(client, request, **options)
        with ruled.waiting(), model_calls.going_out(model_calls.Outgoing()):
            response = await asend(client, request, **options)
        return _followed(response, ruled, library.AsyncByteStream)

    library.Client.send, library.AsyncClient.send = send_seen, asend_seen


@functools.cache
def _install() -> None:
    # They are imported now, since a node may import its client only when it runs.
    for name in _LIBRARIES:
        with contextlib.suppress(ImportError):
            _hook(importlib.import_module(name))


def install() -> None:
    with _installing:
        _install()
