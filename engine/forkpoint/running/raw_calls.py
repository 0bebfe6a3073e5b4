"""Follows a call that a node makes with a provider's own client, from its first try to its record."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage

from forkpoint.prompts.providers.formats import ProviderError
from forkpoint.prompts.providers.sender import HttpSender
from forkpoint.running.scope import Scope

_TRIES_SO_FAR = "x-stainless-retry-count"
"""A header of both the `openai` and the `anthropic` client."""
_changing = threading.RLock()


def base_url_of(sender: HttpSender) -> str:
    """Without the user, the password and the query, any of which may be a key."""
    url = sender.request.url
    path = url.path.rstrip("/").removesuffix(sender.asked.format.PATH)
    return f"{url.scheme}://{url.netloc.decode()}{path}"


class RawCall:
    """It is among its scope's `raw_calls` until it is recorded, at the latest when the task ends.

    A failure waits there because the client may try again, and all of its tries are one call.
    """

    def __init__(self, scope: Scope, sender: HttpSender, order: int) -> None:
        self._scope, self._sender, self._order = scope, sender, order
        self._began = time.perf_counter()
        self._begin_try()
        scope.raw_calls.append(self)

    @staticmethod
    def retried_by(scope: Scope, sender: HttpSender) -> "RawCall | None":
        """The failed call of which this request is another try."""
        if sender.request.headers.get(_TRIES_SO_FAR, "0") == "0":
            return None
        with _changing:
            for call in reversed(scope.raw_calls):
                if call._has_failed and call._sender.asked == sender.asked:
                    call._begin_try()
                    return call
        return None

    def _begin_try(self) -> None:
        self._response: Any = None
        self._chunks: list[bytes] = []
        self._error: BaseException | None = None
        self._last_heard = time.perf_counter()

    @property
    def _has_failed(self) -> bool:
        return self._error is not None or (self._response is not None and not self._response.is_success)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Around each wait for the provider."""
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            self._error, self._last_heard = error, time.perf_counter()
            raise

    def answered(self, response: Any) -> None:
        """If it is still open, `heard` gets its content and `closed` follows."""
        self._response, self._last_heard = response, time.perf_counter()
        if response.is_closed:
            self.closed()

    def heard(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._last_heard = time.perf_counter()

    def closed(self) -> None:
        if not self._has_failed:
            self.end()

    def end(self) -> None:
        """Record it as it stands, once."""
        with _changing:
            if self not in self._scope.raw_calls:
                return
            self._scope.raw_calls.remove(self)
        reply, error = self._outcome()
        self._scope.run.recorder.record_model(
            self._scope,
            self._sender.asked.prompt(),
            reply,
            self._last_heard - self._began,
            error,
            base_url=base_url_of(self._sender),
            order=self._order,
            keys=self._sender.keys,
        )

    def _outcome(self) -> tuple[AIMessage | None, BaseException | None]:
        if self._response is None:
            return None, self._error or ProviderError("The node ended before the provider answered.")
        reply, error = self._sender.asked.outcome(self._response.status_code, self._content())
        return reply, error and (self._error or error)

    def _content(self) -> bytes:
        library, response = self._sender.library, self._response
        with contextlib.suppress(library.ResponseNotRead):
            return bytes(response.content)
        with contextlib.suppress(library.DecodingError):
            # The chunks are as they came, and may be compressed.
            return bytes(
                library.Response(200, headers=response.headers, content=b"".join(self._chunks)).content
            )
        return b""
