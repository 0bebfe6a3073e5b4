"""Finds the Python that has the agent's packages."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from forkpoint.errors import ForkpointError

OWN = Path(sys.executable)
_OLDEST = 3, 11
_INSIDE = ("bin/python", "Scripts/python.exe", "python.exe")
"""Where a virtual environment keeps it on Unix and on Windows, and where conda does on Windows."""
_PROBE = (
    "import importlib.util as u, sys; del sys.path[0]; "
    "print('', *sys.version_info[:2], bool(u.find_spec('langgraph') and u.find_spec('langgraph.pregel')))"
)
_PROBE_SECONDS = 30


def chosen(given: str | None, folders: Sequence[Path]) -> Path:
    """`given` is what the user named. Otherwise, the first with LangGraph: active, the project's, our own."""
    if given is not None:
        python = _named(given)
        if not _has_langgraph(python):
            raise ForkpointError(f"{python} has no LangGraph. Give --python the one that runs your agent.")
        return python
    return next((python for python in _candidates(folders) if _has_langgraph(python)), OWN)


def is_own(python: Path) -> bool:
    # Not resolved: every environment's `python` is a link to the same file.
    return python.parent == OWN.parent and python.resolve() == OWN.resolve()


def short_name(python: Path, project: Path) -> str:
    """For the screen, and so for screenshots: without the folders that lead to the project or to a home."""
    if is_own(python):
        return "Forkpoint's own"
    if python.is_relative_to(project):
        return str(python.relative_to(project))
    # The environment's name, `bin` and the file.
    return str(Path("…", *python.parts[-3:]) if len(python.parts) > 4 else python)


def _named(given: str) -> Path:
    text = given.strip().strip("\"'")
    path = Path(os.path.expanduser(text)).absolute()
    found = _inside(path) if os.path.isdir(path) else path if os.path.isfile(path) else shutil.which(text)
    if not text or found is None:
        raise ForkpointError(
            f"There is no Python at `{text}`. Give --python an interpreter or its environment."
        )
    return Path(found).absolute()


def _inside(environment: Path) -> Path | None:
    return next((environment / name for name in _INSIDE if (environment / name).is_file()), None)


def _candidates(folders: Sequence[Path]) -> Iterator[Path]:
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    for environment in dict.fromkeys(
        [*active, *(folder / name for folder in folders for name in (".venv", "venv"))]
    ):
        if python := _inside(environment.absolute()):
            yield python


def _has_langgraph(python: Path) -> bool:
    if is_own(python):
        return True
    try:
        done = subprocess.run(
            [python, "-B", "-c", _PROBE],
            capture_output=True,
            check=True,
            stdin=subprocess.DEVNULL,
            timeout=_PROBE_SECONDS,
        )
        major, minor, found = done.stdout.split()[-3:]
        version = int(major), int(minor)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it does not answer as Python 3 does"
        raise ForkpointError(f"{python} cannot be run: {cause}. Name another with --python.") from error
    if found == b"True" and version < _OLDEST:
        raise ForkpointError(
            f"{python} is Python {version[0]}.{version[1]}, and Forkpoint needs the agent on 3.11 or newer. "
            "Name another with --python."
        )
    return found == b"True"
