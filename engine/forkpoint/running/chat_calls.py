"""Brings the calls of LangChain's chat models to the door, and carries out its ruling.

`invoke` and `batch` end in `_generate_with_cache`. `stream` and `stream_events` go round it.
"""

import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables.config import get_config_list

from forkpoint.prompts.chat_models import ChatSender, Repeating, as_clients_own, reply_in
from forkpoint.running import model_calls
from forkpoint.running import scope as scopes
from forkpoint.running.live_tokens import asking_for_usage
from forkpoint.running.model_calls import Outgoing, at_the_door, going_out
from forkpoint.running.scope import Held, Scope

_Original = Callable[..., Any]
_END = object()


class _Call:
    """One call, from the ruling on it to its record."""

    def __init__(self, scope: Scope, sender: ChatSender) -> None:
        self._scope, self._sender = scope, sender
        given = model_calls.rule(lambda: (sender.prompt(), sender))
        self.given = given and as_clients_own(given, sender.arguments)
        self.out = Outgoing()
        self.reply: BaseMessage | None = None

    @contextlib.contextmanager
    def made(self) -> Iterator[None]:
        order = self._scope.run.recorder.next_order(self._scope)
        began, failure = time.perf_counter(), None
        try:
            yield
        except GeneratorExit:
            # The node stopped reading, which is no failure of the call.
            raise
        except BaseException as error:
            failure = error
            raise
        finally:
            self._record(order, time.perf_counter() - began, failure)

    def _record(self, order: int, seconds: float, failure: BaseException | None) -> None:
        whole = self.reply and message_chunk_to_message(self.reply)
        reply = whole if isinstance(whole, AIMessage) else reply_in(failure)
        # That is how LangChain marks a reply from its cache, for which no call was made.
        if reply and dict(reply.usage_metadata or {}).get("total_cost") == 0 and self.out.body is None:
            return
        prompt, recorder = self._sender.prompt_with(self.out.body), self._scope.run.recorder
        recorder.record_model(
            self._scope, prompt, reply, seconds, failure, base_url=self.out.base_url, order=order
        )

    def relay(self, pieces: Iterator[Any], whole: Callable[[list[Any]], Any]) -> Iterator[Any]:
        """The node's own code runs between the pieces, and its calls are not part of this one."""
        seen: list[Any] = []
        with self.made():
            try:
                while True:
                    with going_out(self.out):
                        piece = next(pieces, _END)
                    if piece is _END:
                        return
                    seen.append(piece)
                    yield piece
            finally:
                self.reply = whole(seen)

    async def arelay(self, pieces: Any, whole: Callable[[list[Any]], Any]) -> AsyncGenerator[Any, None]:
        seen: list[Any] = []
        with self.made():
            try:
                while True:
                    with going_out(self.out):
                        piece = await anext(pieces, _END)
                    if piece is _END:
                        return
                    seen.append(piece)
                    yield piece
            finally:
                self.reply = whole(seen)
                await pieces.aclose()


def _begin(
    model: BaseChatModel, messages: Any, arguments: dict[str, Any], *, is_async: bool, how: dict[str, Any]
) -> _Call | None:
    """None outside any task, and for a call that is part of another. `how` says if it asks for a stream."""
    scope = scopes.current()
    if scope is None or model_calls.outgoing():
        return None
    streams = model._should_stream(async_api=is_async, **{**arguments, **how})
    said = model._convert_input(messages).to_messages()
    return _Call(scope, ChatSender(model, said, arguments, is_async=is_async, streams=streams))


def _joined(chunks: list[Any]) -> Any:
    return add_ai_message_chunks(*chunks) if len(chunks) > 1 else next(iter(chunks), None)


class ChatCalls:
    def generate(
        self,
        original: _Original,
        model: Any,
        messages: Any,
        stop: Any = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Any:
        arguments, how = {"stop": stop, **kwargs}, {"run_manager": run_manager}
        call = _begin(model, messages, arguments, is_async=False, how=how)
        if call is None:
            return original(model, messages, **arguments, **how)
        if call.given:
            return ChatResult(generations=[ChatGeneration(message=call.given)])
        with call.made(), going_out(call.out):
            result = original(asking_for_usage(model), messages, **arguments, **how)
            call.reply = result.generations[0].message if result.generations else None
        return result

    async def agenerate(
        self,
        original: _Original,
        model: Any,
        messages: Any,
        stop: Any = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> Any:
        scopes.note_work()
        arguments, how = {"stop": stop, **kwargs}, {"run_manager": run_manager}
        call = await at_the_door(_begin, model, messages, arguments, is_async=True, how=how)
        if call is None:
            return await original(model, messages, **arguments, **how)
        if call.given:
            return ChatResult(generations=[ChatGeneration(message=call.given)])
        with call.made(), going_out(call.out):
            result = await original(asking_for_usage(model), messages, **arguments, **how)
            call.reply = result.generations[0].message if result.generations else None
        return result

    async def keep_hold(self, original: _Original, *args: Any, **kwargs: Any) -> Any:
        """`agenerate` takes a `Held` for a result and trips over it, with an error that would be retried."""
        scopes.note_work()
        try:
            return await original(*args, **kwargs)
        except AttributeError as error:
            if isinstance(error.obj, Held):
                raise error.obj from None
            raise

    def stream(
        self, original: _Original, model: Any, input: Any, config: Any = None, **kwargs: Any
    ) -> Iterator[Any]:
        call = _begin(model, input, kwargs, is_async=False, how={"stream": True})
        if call and call.given:
            yield Repeating(reply=call.given).chunk()
            return
        pieces = original(model, input, config, **kwargs)
        yield from call.relay(pieces, _joined) if call else pieces

    async def astream(
        self, original: _Original, model: Any, input: Any, config: Any = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        call = await at_the_door(_begin, model, input, kwargs, is_async=True, how={"stream": True})
        if call and call.given:
            yield Repeating(reply=call.given).chunk()
            return
        pieces = original(model, input, config, **kwargs)
        async with contextlib.aclosing(call.arelay(pieces, _joined) if call else pieces) as relayed:
            async for piece in relayed:
                yield piece

    def events(
        self, original: _Original, model: Any, messages: Any, *, run_manager: Any, stream: Any, **kwargs: Any
    ) -> Iterator[Any]:
        call = _begin(model, messages, kwargs, is_async=False, how={"stream": True})
        speaker = Repeating(reply=call.given) if call and call.given else model
        pieces = original(speaker, messages, run_manager=run_manager, stream=stream, **kwargs)
        if call and not call.given:
            pieces = call.relay(pieces, lambda _: stream.output_message)
        for piece in pieces:
            # Nothing is read after the last event, so the call has to end before that is handed on.
            yield from [piece, *pieces] if stream.done else [piece]

    async def aevents(
        self, original: _Original, model: Any, messages: Any, *, run_manager: Any, stream: Any, **kwargs: Any
    ) -> AsyncIterator[Any]:
        call = await at_the_door(_begin, model, messages, kwargs, is_async=True, how={"stream": True})
        speaker = Repeating(reply=call.given) if call and call.given else model
        pieces = original(speaker, messages, run_manager=run_manager, stream=stream, **kwargs)
        if call and not call.given:
            pieces = call.arelay(pieces, lambda _: stream.output_message)
        async with contextlib.aclosing(pieces):
            async for piece in pieces:
                yield piece

    def batch(self, original: _Original, model: Any, inputs: Any, config: Any = None, **kwargs: Any) -> Any:
        if not _is_in_order():
            return original(model, inputs, config, **kwargs)
        replies, holds = [], list[Held]()
        for each, own in zip(inputs, get_config_list(config, len(inputs)), strict=True):
            with _noting(holds):
                replies += original(model, [each], own, **kwargs)
        if holds:
            raise holds[0]
        return replies

    async def abatch(
        self, original: _Original, model: Any, inputs: Any, config: Any = None, **kwargs: Any
    ) -> Any:
        if not _is_in_order():
            return await original(model, inputs, config, **kwargs)
        replies, holds = [], list[Held]()
        for each, own in zip(inputs, get_config_list(config, len(inputs)), strict=True):
            with _noting(holds):
                replies += await original(model, [each], own, **kwargs)
        if holds:
            raise holds[0]
        return replies

    def complete(self, original: _Original, *args: Any, **kwargs: Any) -> Any:
        if scope := scopes.current():
            scope.run.script.admit_completion(scope)
        return original(*args, **kwargs)


def _is_in_order() -> bool:
    scope = scopes.current()
    return scope is not None and scope.run.script.is_in_order


@contextlib.contextmanager
def _noting(holds: list[Held]) -> Iterator[None]:
    """The rest of a batch is known without this call's reply."""
    try:
        yield
    except Held as held:
        holds.append(held)
