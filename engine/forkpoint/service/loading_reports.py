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
    # These import LangGraph, which `--db` alone does without.
    from forkpoint.graphs.code import is_installed
    from forkpoint.graphs.import_log import imported, stamp

    loader, is_done = threading.get_ident(), threading.Event()

    def look() -> Loading:
        stack = traceback.walk_stack(sys._current_frames()[loader])
        lines = [(frame.f_code.co_filename, line) for frame, line in stack]
        own = [
            (Path(file), line)
            for file, line in lines
            if not (file.startswith(("<", _ENGINE)) or is_installed(file))
        ]
        if not own:
            return Loading("")
        read = dict(imported.copy().values())
        is_outdated = any(file in read and stamp(file) != read[file] for file, _ in own)
        file, line = own[0]
        # Not the line's text, which may hold a key.
        return Loading(f"{file.name}, line {line}", is_outdated)

    def report() -> None:
        editor.spare_this_thread()
        with contextlib.suppress(BrokenPipeError):
            while not is_done.wait(_EVERY_SECONDS):
                channel.send(look())

    threading.Thread(target=report, name="forkpoint-loading", daemon=True).start()
    try:
        yield
    finally:
        is_done.set()
