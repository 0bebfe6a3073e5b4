"""Tells the front which line of the user's code is running, so that a slow import explains itself."""

import contextlib
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path

from forkpoint.service.channel import Channel
from forkpoint.service.requests.opening import Loading
from forkpoint.stepping import editor

_EVERY_SECONDS = 0.5
_ENGINE = str(Path(__file__).parents[1])


@contextlib.contextmanager
def sent_on(channel: Channel) -> Iterator[None]:
    """Reports on the calling thread, for as long as it is inside this."""
    # That imports LangGraph, which `--db` alone does without.
    from forkpoint.graphs.code import is_installed

    loader, is_done = threading.get_ident(), threading.Event()

    def place() -> str:
        for frame, line in traceback.walk_stack(sys._current_frames()[loader]):
            file = frame.f_code.co_filename
            if not (file.startswith(("<", _ENGINE)) or is_installed(file)):
                # Not the line's text, which may hold a key.
                return f"{Path(file).name}, line {line}"
        return ""

    def report() -> None:
        editor.spare_this_thread()
        with contextlib.suppress(BrokenPipeError):
            while not is_done.wait(_EVERY_SECONDS):
                channel.send(Loading(place()))

    threading.Thread(target=report, name="forkpoint-loading", daemon=True).start()
    try:
        yield
    finally:
        is_done.set()
