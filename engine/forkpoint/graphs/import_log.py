"""Notes each module of the user's as it is imported, also inside a node, and each that was not found."""

import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType

from forkpoint.graphs.code import is_installed
from forkpoint.pregel.hooks import current as current_run

_OURS = ("forkpoint", "forkpoint_ui", "__main__")

imported: dict[str, tuple[Path, object]] = {}
"""The user's modules by name, each with its file and that file's stamp before it was read."""
missing: dict[str, Sequence[str]] = {}
"""The modules that the user's code asked for in vain, each with the folders that were searched."""
_is_loading: ContextVar[bool] = ContextVar("forkpoint_loading", default=False)


def stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def note(name: str, file: str) -> None:
    if not file.endswith(".py") or is_installed(file) or name.partition(".")[0] in _OURS:
        return
    imported[name] = Path(file), stamp(Path(file))
    # Cached bytecode is matched by whole seconds and size, which a quick small fix can keep.
    with contextlib.suppress(OSError):
        cached = importlib.util.cache_from_source(file)
        if os.stat(cached).st_mtime_ns <= os.stat(file).st_mtime_ns:
            os.unlink(cached)


def has_changed() -> bool:
    """Whether importing again would give other code."""
    if any(stamp(file) != then for file, then in imported.copy().values()):
        return True
    return any(_is_there(name, folders) for name, folders in missing.copy().items())


def _is_there(name: str, folders: Sequence[str]) -> bool:
    # By its last part, since the whole name of a namespace package is looked up in `sys.modules`.
    return PathFinder.find_spec(name.rpartition(".")[2], folders) is not None


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Imports inside this are noted, and from now on those inside runs."""
    _install()
    token = _is_loading.set(True)
    try:
        yield
    finally:
        _is_loading.reset(token)


@functools.cache
def _install() -> None:
    sys.meta_path.insert(0, _Witness())


class _Witness:
    """Finds what the other finders would."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _is_loading.get() and current_run.get() is None:
            return None
        # Only those that follow: one that was put in front may itself be asking all the others.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None
            if spec := finder.find_spec(name, path, target):
                note(name, spec.origin or "")
                return spec
        if _is_users(sys._getframe(1)):
            missing[name] = [*(sys.path if path is None else path)]
        return None


def _is_users(frame: FrameType | None) -> bool:
    """Whether the import is in the user's own code. Libraries try hundreds of optional ones."""
    while frame and frame.f_globals.get("__name__", "").lstrip("_").startswith(("importlib", "frozen_")):
        frame = frame.f_back
    return bool(frame and not is_installed(frame.f_code.co_filename))
