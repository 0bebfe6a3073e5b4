"""The engine's process. It answers one front, and ends when that front does."""

import atexit
import contextlib
import gc
import importlib
import os
import pkgutil
import select
import signal
import site
import sys
import threading
import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from forkpoint import background, pregel
from forkpoint.errors import ForkpointError, UnfitError
from forkpoint.pregel import light_types
from forkpoint.service import loading_reports, requests, wire
from forkpoint.service.channel import Channel
from forkpoint.service.requests.opening import Answered, Asked, Libraries, Opening, Progressed, Refused
from forkpoint.stepping import breakpoint_calls, editor

if TYPE_CHECKING:
    from forkpoint.service.service import Service

_REQUESTS_AT_ONCE = 32
_CLOSING_SECONDS = 3
_FIRST_HANDLERS = ("opening", "status", "threads", "runs", "breakpoints", "timeline", "diagram", "inspector")


def main() -> None:
    _leave_a_watcher()
    channel = _private_channel()
    for module in pkgutil.iter_modules(requests.__path__):
        importlib.import_module(f"{requests.__name__}.{module.name}")
    opening, service = channel.opening(), Future["Service"]()
    is_asked = threading.Event()
    threading.Thread(target=_listen, args=(channel, service, is_asked), daemon=True).start()
    try:
        if not isinstance(opening, Opening):
            raise ForkpointError(opening.text if opening else "The front has gone.")
        if opening.is_spare:
            _import_ahead(channel)
            is_asked.wait()
        service.set_result(_opened(opening, channel))
    except Exception as error:
        service.set_exception(error)
    # The graph was imported on this thread, so its sync nodes run here.
    background.host_runs(lambda: False)


def _leave_a_watcher() -> None:
    """A child that ends this process group once the front has gone.

    A thread could not: a node's C code may keep the interpreter's lock for good.
    """
    engine = os.getpid()
    if sys.platform == "win32" or os.getpgrp() != engine or os.fork():
        return
    try:
        os.closerange(1, 3)
        front = select.poll()
        front.register(0, select.POLLHUP)
        front.poll()
        deadline = time.monotonic() + _CLOSING_SECONDS + 1
        while os.getppid() == engine and time.monotonic() < deadline:
            time.sleep(0.05)
    finally:
        os.killpg(engine, signal.SIGKILL)


def _private_channel() -> Channel:
    """The user's code gets no input and prints to the front's standard error, even from C or a child."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    sys.stdout.flush()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    channel.greet()
    return channel


def _opened(opening: Opening, channel: Channel) -> "Service":
    if opening.takes_editor:
        editor.listen()
    breakpoint_calls.install()
    # What is imported lives as long as the process, so the garbage collector need never look through it.
    gc.disable()
    try:
        try:
            if opening.graph or opening.name:
                _import_runtime()
            else:
                light_types.import_types()
            from forkpoint.service.handlers.opening import debugger_for
            from forkpoint.service.service import Service
        except ImportError as error:
            raise UnfitError(f"The engine cannot run in {sys.executable}: {error}.") from error
        with loading_reports.sent_on(channel) if opening.name else contextlib.nullcontext():
            return Service(debugger_for(opening))
    finally:
        gc.freeze()
        gc.enable()


def _import_runtime() -> None:
    """Before the project's `.env` is read, and with every private name that a version may lack."""
    importlib.import_module("forkpoint.graphs.loading")
    for module in pkgutil.iter_modules(pregel.__path__):
        importlib.import_module(f"{pregel.__name__}.{module.name}")


def _import_ahead(channel: Channel) -> None:
    """LangGraph, which any process imports before it reads the project's `.env`, and the page's handlers.

    The agent's other libraries must wait, since they may read that file's variables as they are imported.
    """
    channel.send(Libraries.now_in([*site.getsitepackages(), site.getusersitepackages()]))
    gc.disable()
    # Opening meets the same fault, and explains it.
    with contextlib.suppress(ImportError):
        _import_runtime()
        for name in _FIRST_HANDLERS:
            importlib.import_module(f"forkpoint.service.handlers.{name}")


def _listen(channel: Channel, service: "Future[Service]", is_asked: threading.Event) -> None:
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE, "forkpoint-request")
    try:
        for asked in channel.requests():
            is_asked.set()
            pool.submit(_answer, channel, service, asked)
        pool.submit(_close, service).exception(_CLOSING_SECONDS)
    finally:
        sys.stderr.flush()
        # Python would wait for the thread of a node that hangs. All that has finished is stored.
        os._exit(0)


def _close(service: "Future[Service]") -> None:
    if service.done() and not service.exception():
        service.result().close()
    # The user's code may end a sandbox or flush a file there, and `os._exit` would skip that.
    atexit._run_exitfuncs()


def _answer(channel: Channel, service: "Future[Service]", asked: Asked) -> None:
    def progress(done: int, total: int = 0) -> None:
        channel.send(Progressed(asked.number, done, total))

    with contextlib.suppress(BrokenPipeError):
        try:
            opened = service.result()
            editor.spare_this_thread()
            channel.send(Answered(asked.number, opened.ask(asked.request, progress)))
        except ForkpointError as error:
            details = {name: value for name, value in vars(error).items() if isinstance(value, str)}
            channel.send(Refused(asked.number, type(error).__name__, str(error), details))
        except BaseException as error:
            print(f"Uncaught in the engine:\n{traceback.format_exc()}", file=sys.stderr)
            text = f"Forkpoint failed here with a {type(error).__name__}. The terminal has the details."
            if fault := wire.misfit(asked.request):
                text = str(wire.garbled(fault))
            channel.send(Refused(asked.number, ForkpointError.__name__, text, {}))
