"""The one event loop on which all of the user's async code runs.

One loop, because a client that the user's module made once stays bound to the first loop that used it.
"""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_SYNC_NODES_AT_ONCE = 64
_starting = threading.Lock()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_SYNC_NODES_AT_ONCE, "forkpoint-node"))

    def serve() -> None:
        while True:
            # asyncio lets a node's `sys.exit()` end the loop. Its task has the error by then.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name="forkpoint-loop", daemon=True).start()
    return loop


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop)


def wait(work: Coroutine[Any, Any, T]) -> T:
    return start(work).result()
