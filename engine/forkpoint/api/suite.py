"""A saved suite in Python, above all for pytest."""

import contextlib
import json
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from forkpoint import project
from forkpoint.api.debugger import Debugger
from forkpoint.checking.runner import Check
from forkpoint.checking.trial import check_task
from forkpoint.checking.verdict import Verdict
from forkpoint.errors import ForkpointError
from forkpoint.service.requests.checking import AT_ONCE
from forkpoint.suites import file, saving
from forkpoint.suites.file import SavedTask
from forkpoint.suites.planning import OpenSuite

_CHANGES_SHOWN, _WIDTH = 20, 2000


class SuiteTask:
    """One recorded task. Its `str` is the name of its test."""

    def __init__(self, suite: "Suite", saved: SavedTask) -> None:
        self._suite, self._saved = suite, saved
        self.thread_id, self.step_id, self.node = saved.thread, saved.step, saved.node

    def __str__(self) -> str:
        return self._saved.name

    def __repr__(self) -> str:
        return f"SuiteTask({self})"

    def check(self) -> Verdict:
        """Run it with today's code."""
        own = self._suite._open
        plan, planned = own.plan, own.planned(self._saved)
        return check_task(plan.opened, planned, own.comparison, plan.allowed, own.store_reads)

    def verify(self) -> None:
        """Run it, and raise an `AssertionError` unless its output is the expected one."""
        __tracebackhide__ = True
        if (verdict := self.check()).outcome != "same":
            raise AssertionError("\n".join(_failure_lines(verdict, self._suite.path)))


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}… ({len(text):,} characters)"


def _failure_lines(verdict: Verdict, path: Path) -> Iterator[str]:
    yield f"{verdict.node} in thread {verdict.thread_id}, step {verdict.step_id[-12:]}: {verdict.label}"
    if verdict.detail not in verdict.label:
        yield f"  {verdict.detail}"
    for change in verdict.changes[:_CHANGES_SHOWN]:
        yield f"  {change.path} ({change.kind})"
        if change.kind != "added":
            yield f"    - {_shown(change.before)}"
        if change.kind != "removed":
            yield f"    + {_shown(change.after)}"
    if rest := len(verdict.changes[_CHANGES_SHOWN:]):
        yield f"  … and {rest:,} more changes"
    if verdict.outcome == "different":
        yield f"- is expected, + is today's. If that is right: forkpoint check GRAPH --suite {path} --accept"


def _named(graph: str | os.PathLike[str], name: str) -> project.Target:
    listed = project.targets(graph)
    for target in sorted(listed, key=lambda target: target.name != name):
        if target.name.casefold() == name.strip().casefold():
            return target
    raise ForkpointError(f"There is no graph `{name}`. There are: {', '.join(t.name for t in listed)}.")


class Suite:
    """The graph is loaded when the first task runs. Nothing is read but the file, and nothing is kept."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        graph: Any,
        *,
        name: str | None = None,
        allow: str | Iterable[str] = (),
        **settings: Any,
    ) -> None:
        """`name` picks one of a project's graphs. `settings` are `context`, `configurable` and `key`."""
        self.path = Path(os.path.expanduser(path)).absolute()
        self.tasks = [SuiteTask(self, saved) for saved in file.read(self.path).tasks]
        # Found now, since a test may run in another folder.
        if isinstance(graph, str | os.PathLike):
            graph = _named(graph, name) if name else project.target(graph)
        self._graph, self._settings = graph, settings
        self._allow = allow if isinstance(allow, str) else [*allow]
        self._resources = contextlib.ExitStack()
        weakref.finalize(self, self._resources.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It also closes when Python ends."""
        for name in ("_debugger", "_open"):
            vars(self).pop(name, None)
        self._resources.close()

    @cached_property
    def _debugger(self) -> Debugger:
        workspace = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="forkpoint-"))
        debugger = Debugger(self._graph, f"suite:{self.path}", workspace, **self._settings)
        return self._resources.enter_context(debugger)

    @cached_property
    def _open(self) -> OpenSuite:
        return OpenSuite(self._debugger._opened, self.path, self._allow)

    def _check(self, at_once: int) -> Check:
        return Check(self._open.plan, self._open.comparison, at_once, self._open.store_reads)

    def check(self, *, at_once: int = AT_ONCE) -> Iterator[Verdict]:
        """Run all its tasks. The verdicts come in the order of `tasks`, and only `same` passes."""
        # As a generator it keeps the suite alive, whose closing would end the check in silence.
        yield from self._check(at_once)

    def accept(self, *, at_once: int = AT_ONCE) -> list[Verdict]:
        """Run all its tasks, and expect their outputs from now on. Gives the verdicts that it accepted."""
        check = self._check(at_once)
        different = [verdict for verdict in check if verdict.outcome == "different"]
        saving.accept(check, self.path)
        del self._open
        return different
