"""Where the user's code runs: async code on one event loop, and sync code on its home thread if it can.

One loop, because a client that the user's module made once stays bound to the first loop that used it.
A `sqlite3` connection is bound in the same way to the thread that imported the module, which is its home.
"""

import asyncio
import contextlib
import functools
import queue
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from forkpoint.errors import ForkpointError
from forkpoint.stepping import holds

T = TypeVar("T")

_SYNC_NODES_AT_ONCE = 64
_POLL_SECONDS = 0.02
_SLOW_POLL_SECONDS = 0.5
_starting = threading.Lock()


class Home:
    """A thread that makes one call at a time for others."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._busy = threading.Lock()
        self._claim = asyncio.Lock()

    def offer(self, call: Callable[[], T]) -> Future[T] | None:
        """None if the thread has other work."""
        if not self._busy.acquire(blocking=False):
            return None
        future: Future[T] = Future()
        self._calls.put((call, future))
        return future

    def wake(self) -> None:
        self._calls.put(None)

    def serve(self, is_done: Callable[[], bool], patience: float | None = _POLL_SECONDS) -> None:
        while not is_done():
            with contextlib.suppress(queue.Empty):
                if offered := self._calls.get(timeout=patience):
                    self._make(*offered)

    def _make(self, call: Callable[[], Any], future: Future[Any]) -> None:
        if not future.set_running_or_notify_cancel():
            self._busy.release()
            return
        try:
            settle = functools.partial(future.set_result, call())
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and _is_main_thread():
                self._busy.release()
                raise
            settle = functools.partial(future.set_exception, error)
        # Free first, or the caller's next call would find the thread busy.
        self._busy.release()
        settle()

    @contextlib.asynccontextmanager
    async def claimed(self, *, waits: bool) -> AsyncIterator[None]:
        """Sync calls inside this go to the thread, unless another task has it and this one does not wait."""
        if self._claim.locked() and not waits:
            yield
            return
        async with self._claim:
            _claimed.set(self)
            try:
                yield
            finally:
                _claimed.set(None)


_claimed: ContextVar[Home | None] = ContextVar("forkpoint_claimed", default=None)
_hosted: ContextVar[Home | None] = ContextVar("forkpoint_hosted", default=None)
_host_of_all: list[Home] = []
sync_calls: ContextVar[set[object]] = ContextVar("forkpoint_sync_calls")
"""Has an item for each call that async code hands to a thread, until it returns. Cancelling ends none."""


class _HomeFirst(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        home, under_way, token = _claimed.get(), sync_calls.get(set()), object()

        def call() -> T:
            try:
                return fn(*args, **kwargs)
            finally:
                # Ctrl+C leaves the future open, for the run's Stop to cancel.
                under_way.discard(token)

        under_way.add(token)
        future = (home and home.offer(functools.partial(copy_context().run, call))) or super().submit(call)
        future.add_done_callback(lambda _: under_way.discard(token))
        return future


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@functools.cache
def _own_home() -> Home:
    own = Home()
    threading.Thread(target=own.serve, args=(bool, None), name="forkpoint-home", daemon=True).start()
    return own


def home() -> Home:
    """The main thread while it waits for runs, and otherwise a thread of our own."""
    with _starting:
        return _hosted.get() or next(iter(_host_of_all), None) or _own_home()


def host_runs(is_done: Callable[[], bool]) -> None:
    """Block, and meanwhile let every run call its sync nodes on this thread, which imported the graph."""
    _host_of_all.append(Home())
    try:
        _host_of_all[0].serve(is_done, _SLOW_POLL_SECONDS)
    finally:
        _host_of_all.pop()


def at_home(call: Callable[[], T]) -> T:
    """Import the user's code on the thread where its nodes will run."""
    offered = None if _is_main_thread() else home().offer(functools.partial(copy_context().run, call))
    return offered.result() if offered else call()


@contextlib.contextmanager
def hosting() -> Iterator[None]:
    """Runs that begin inside this run their sync code on the main thread, as `invoke` in a script does."""
    token = _hosted.set(Home() if _is_main_thread() else None)
    try:
        yield
    finally:
        _hosted.reset(token)


def wait_for(done: threading.Event) -> None:
    """A host works meanwhile."""
    hosted = _hosted.get()
    if hosted is None or not _is_main_thread():
        done.wait()
        return
    # A notebook's loop would keep a node from calling `asyncio.run`.
    blocked = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        hosted.serve(done.is_set)
    finally:
        asyncio._set_running_loop(blocked)


def _in_executor(
    loop: asyncio.AbstractEventLoop, executor: Executor | None, call: Callable[..., T], *args: Any
) -> asyncio.Future[T]:
    """asyncio may hand on a thread's `TimeoutError` as a copy, without its frames and its cause."""
    if not isinstance(executor, ThreadPoolExecutor | None):
        return type(loop).run_in_executor(loop, executor, call, *args)
    raised: list[TimeoutError] = []

    def noting() -> T:
        try:
            return call(*args)
        except TimeoutError as error:
            raised.append(error)
            raise

    def settle(_: object) -> None:
        if inner.cancelled() or outer.cancelled():
            outer.cancel()
        elif (error := inner.exception()) is not None:
            outer.set_exception(raised.pop() if raised else error)
        else:
            outer.set_result(inner.result())

    inner, outer = type(loop).run_in_executor(loop, executor, noting), loop.create_future()
    inner.add_done_callback(settle)
    outer.add_done_callback(lambda _: inner.cancel())
    return outer


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    vars(loop).update(run_in_executor=functools.partial(_in_executor, loop))
    loop.set_default_executor(_HomeFirst(_SYNC_NODES_AT_ONCE, "forkpoint-node"))

    def serve() -> None:
        while True:
            # asyncio lets a node's `sys.exit()` end the loop. Its task has the error by then.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name=holds.LOOP_THREAD, daemon=True).start()
    return loop


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop)


def wait(work: Coroutine[Any, Any, T]) -> T:
    try:
        holds.refuse_to_wait()
    except ForkpointError:
        work.close()
        raise
    return start(work).result()


def trace(tracer: Callable[..., Any]) -> None:
    """As `sys.settrace`, for every thread on which a run may call the user's code."""

    async def on_the_loop() -> None:
        sys.settrace(tracer)
        # The workers that exist cannot be reached, so new ones take their place.
        asyncio.get_running_loop().set_default_executor(_HomeFirst(_SYNC_NODES_AT_ONCE, "forkpoint-node"))

    threading.settrace(tracer)
    wait(on_the_loop())
    at_home(lambda: sys.settrace(tracer))
