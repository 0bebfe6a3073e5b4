"""What `breakpoint()` does in the engine's process, where pdb would find no input and fail the node."""

import os
import sys
from pathlib import Path

from forkpoint.stepping import editor


def install() -> None:
    if os.environ.get("PYTHONBREAKPOINT") != "0":
        sys.breakpointhook = _stop_or_pass


def _stop_or_pass(*args: object, **kwargs: object) -> None:
    caller = sys._getframe(1)
    if editor.is_attached():
        import pydevd  # type: ignore[import-not-found]

        # `debugpy.breakpoint()` would stop in this function, as its caller.
        pydevd.settrace(
            suspend=True,
            trace_only_current_thread=True,
            patch_multiprocessing=False,
            stop_at_frame=caller,
            notify_stdin=False,
        )
        return
    attach = "attach your editor" if editor.port else "an editor with --debug-port"
    place = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
    print(f"Passed breakpoint() at {place}. To stop there, use `forkpoint debug`, or {attach}.")
