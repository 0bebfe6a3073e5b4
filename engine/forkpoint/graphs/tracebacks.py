"""A traceback that starts in the user's code, without the frames that only passed the call on."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from traceback import FrameSummary, StackSummary, TracebackException

from forkpoint.graphs.code import is_installed

_ENGINE = Path(__file__).parents[1]
_FRAMEWORK = re.compile(r"[\\/](langgraph|langchain|langchain_core|deepagents)[\\/]")
_FRAME = re.compile(r'^  File "(.+)", line (\d+), in (.+)(?:\n    (.+))?', re.MULTILINE)


def _is_ours(frame: FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(_ENGINE) and not _is_a_demos(frame)


def _is_a_demos(frame: FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(_ENGINE / "demos")


def _is_users(frame: FrameSummary) -> bool:
    return _is_a_demos(frame) or not (is_installed(frame.filename) or frame.filename.startswith("<frozen"))


def _is_beyond_the_framework(frame: FrameSummary) -> bool:
    """The nearest to the user's code, where the agent is itself an installed package."""
    return "site-packages" in frame.filename and not _FRAMEWORK.search(frame.filename)


class _Stack(StackSummary):
    """Library frames are shown only after the user's last one, where they lead to the `raise`."""

    def format(self, **colours: object) -> list[str]:
        """Python 3.13 passes `colorize`."""
        return [*_lines(self, _is_users if any(map(_is_users, self)) else _is_beyond_the_framework)]


def _lines(frames: list[FrameSummary], is_own: Callable[[FrameSummary], bool]) -> Iterator[str]:
    runs = [(own, [*run]) for own, run in itertools.groupby(frames, is_own)]
    for position, (own, run) in enumerate(runs):
        if own or position == len(runs) - 1:
            yield from StackSummary.from_list(run).format()
        elif position:
            yield f"  [{len(run)} library frame{'s' * (len(run) > 1)}]\n"


def users_traceback(error: BaseException) -> str:
    """The same goes for each exception that it was raised from, and each in its group."""
    whole = TracebackException.from_exception(error)
    parts = [whole]
    for part in parts:
        frames = [frame for frame in part.stack if not _is_ours(frame)]
        # Only a syntax error has a line number. It names its own place, so the importer's frames add nothing.
        part.stack = _Stack(filter(_is_users, frames) if hasattr(part, "lineno") else frames)
        parts += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(whole.format())


def raised_at(traceback: str) -> str:
    """Such as "tools.py:12 in fetch: `page = get(url)`". Empty if no frame is the user's."""
    for file, line, function, code in reversed(_FRAME.findall(traceback)):
        if _is_users(FrameSummary(file, int(line), function, lookup_line=False)):
            return f"{Path(file).name}:{line} in {function}" + (f": `{code}`" if code else "")
    return ""


def without_folders(traceback: str) -> str:
    """For a reader on another machine: a library's file goes by its package, and any other by its name."""

    def short(found: re.Match[str]) -> str:
        _, is_library, inside = found[2].replace("\\", "/").rpartition("site-packages/")
        return f'{found[1]}"{inside if is_library else inside.rpartition("/")[2]}"'

    return re.sub(r'(?m)^([ |]+File )"(.+)"(?=, line )', short, traceback)
