"""A pdb that stops only in the user's code, on whichever thread a task runs it."""

import contextlib
import inspect
import io
import pdb
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any

from forkpoint import background
from forkpoint.graphs.code import is_installed
from forkpoint.running import scope as scopes

_ENGINE = Path(__file__).parents[1]
_MODEL_CALLS = ("_generate_with_cache", "_agenerate_with_cache")
"""LangChain's last step before a provider's client. Its locals are `messages` and `kwargs`."""
_MODEL_SETUP = ("bind_tools", "_llm_type", "_identifying_params", "_get_ls_params")
"""What LangChain asks of a model before it calls it. These see none of the node's input."""
_SUSPENDS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Terminal(io.StringIO):
    """pdb's input and output. Each read hands over what was written since the last one."""

    def __init__(self, ask: Callable[[str], str]) -> None:
        super().__init__()
        self._ask = ask

    def take(self) -> str:
        text = self.getvalue()
        self.seek(0)
        self.truncate()
        return text

    def close(self) -> None:
        """`exit()` closes standard input, which this stands in for during `interact`."""

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        return self._ask(self.take())


class Console(pdb.Pdb):
    def __init__(self, terminal: Terminal, package: Path | None, leave: Callable[[], object]) -> None:
        """`package` is the user's even if it is installed. `leave` ends the session, and never returns."""
        super().__init__(stdin=terminal, stdout=terminal, nosigint=True, readrc=False)
        self._terminal, self._package, self._leave = terminal, package, leave
        self._own_files: dict[str, bool] = {}
        self._model_call: FrameType | None = None
        self._turn = threading.RLock()
        self._is_evaluating = False
        self.has_stopped = False
        self.reset()
        self.botframe = sys._getframe()

    def watch(self) -> None:
        """Stop at the first line of the user's that a task runs, and at each `breakpoint()`."""
        background.trace(self._on_call)
        sys.breakpointhook = lambda *args, **kwargs: self.set_step()

    def post_mortem(self, traceback: TracebackType | None) -> None:
        self.reset()
        self.interaction(None, traceback)

    def _is_own(self, frame: FrameType) -> bool:
        return self._is_own_file(frame.f_code.co_filename) or frame is self._model_call

    def _is_a_librarys_model(self, call: FrameType) -> bool:
        code = getattr(inspect.unwrap(call.f_locals["self"]._generate), "__code__", None)
        return code is None or not self._is_own_file(code.co_filename)

    def _is_own_file(self, file: str) -> bool:
        if file not in self._own_files:
            path = Path(file)
            is_foreign = is_installed(file) or file.startswith("<") or path.is_relative_to(_ENGINE)
            self._own_files[file] = not is_foreign or self._package in path.parents
        return self._own_files[file]

    def _on_call(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self._is_evaluating or scopes.current() is None:
            return None
        name = "" if self.has_stopped else frame.f_code.co_name
        if name in _MODEL_SETUP:
            return None
        if name in _MODEL_CALLS and not self._model_call and self._is_a_librarys_model(frame):
            self._model_call = frame
            self.message("No code of yours has run, so this is the model's call: see `messages`, `kwargs`.")
        is_wanted = self._is_own(frame) or (self.breaks and self.break_anywhere(frame))
        return self.trace_dispatch if is_wanted else None

    def trace_dispatch(self, frame: FrameType, event: str, arg: Any) -> Any:
        with self._turn:
            return super().trace_dispatch(frame, event, arg)

    def stop_here(self, frame: FrameType) -> bool:
        return (self._is_own(frame) or frame is self.stopframe) and super().stop_here(frame)

    def user_return(self, frame: FrameType, return_value: Any) -> None:
        # To a tracer, each `await` that waits is a return.
        if not frame.f_code.co_flags & _SUSPENDS:
            super().user_return(frame, return_value)

    def user_exception(self, frame: FrameType, exc_info: Any) -> None:
        # And each `await` that ends is an exception.
        if exc_info[0] is not StopIteration:
            super().user_exception(frame, exc_info)
        elif frame is not self.stopframe:
            self.set_step()

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        self.has_stopped = True
        super().interaction(frame, traceback)

    def get_stack(self, f: FrameType | None, t: TracebackType | None) -> tuple[list[Any], int]:
        stack, index = super().get_stack(f, t)
        own = [entry for entry in stack if self._is_own(entry[0]) or entry[0] is f]
        if not own:
            return stack, index
        return own, next((n for n, entry in enumerate(own) if entry[0] is f), len(own) - 1)

    def onecmd(self, line: str) -> bool:
        """What a command runs on other threads is not traced, or it would wait for this one's turn."""
        self._is_evaluating = True
        try:
            return super().onecmd(line)
        finally:
            self._is_evaluating = False

    def set_continue(self) -> None:
        """Unlike pdb's own, it goes on tracing, for a later `breakpoint()`."""
        self.stopframe, self.returnframe, self.stoplineno = self.botframe, None, -1

    def do_quit(self, arg: str) -> None:
        """The node is left where it is. pdb's `BdbQuit` could be caught by it, or have it retried."""
        self._leave()

    do_q = do_exit = do_EOF = do_quit

    def do_run(self, arg: str) -> None:
        self.error("To start again, quit and repeat the command.")

    do_restart = do_run

    def do_interact(self, arg: str) -> None:
        """Start an interpreter with the names of the current frame. End of input leaves it."""
        stdin, sys.stdin = sys.stdin, self._terminal
        try:
            with contextlib.redirect_stdout(self._terminal), contextlib.suppress(SystemExit):
                super().do_interact(arg)
        finally:
            sys.stdin = stdin
