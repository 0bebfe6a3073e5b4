"""The part of `Debugger` that tries today's code on recorded tasks, and saves them as a suite."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from forkpoint.api import picking, request
from forkpoint.api.finder import Finder
from forkpoint.api.thread import Thread
from forkpoint.checking import plan as plans
from forkpoint.checking import planning, verdict
from forkpoint.service.requests.checking import AT_ONCE, EVERYTHING
from forkpoint.suites import file, saving


class Checker(Finder):
    def plan_check(
        self,
        nodes: str | Iterable[str] | None = None,
        threads: Iterable[object] | None = None,
        *,
        search: str = "",
        limit: int | None = None,
        allow: str | Iterable[str] = (),
        with_failed: bool = False,
        variant: request.Variant | None = None,
    ) -> plans.CheckPlan:
        """The recorded tasks of these nodes, or else those that called a model. Nothing runs.

        `search` and `limit` are those of `threads()`. A playground `variant` has its own node.
        """
        picked, carried = picking.picked(self, threads, search, limit), picking.carried(variant)
        return planning.make_plan(
            self._opened, replace(picked, nodes=nodes, allow=allow, with_failed=with_failed, variant=carried)
        )

    def check(
        self,
        nodes: str | Iterable[str] | None = None,
        threads: Iterable[object] | None = None,
        *,
        compare: str = EVERYTHING,
        ignore: str | Iterable[str] = (),
        at_once: int = AT_ONCE,
        **selection: Any,
    ) -> Iterator[verdict.Verdict]:
        """Run the tasks of `plan_check` again with today's code, several at once. Nothing is saved.

        A task that comes to a tool which is not allowed is skipped.
        """
        check = self.plan_check(nodes, threads, **selection).run(compare, ignore, at_once)
        yield from check
        for note in check.notes:
            warnings.warn(note, stacklevel=2)

    def save_suite(
        self,
        path: str | os.PathLike[str],
        nodes: str | Iterable[str] | None = None,
        threads: Iterable[object] | None = None,
        *,
        accept: bool = False,
        encrypt: bool | None = None,
        compare: str = EVERYTHING,
        ignore: str | Iterable[str] = (),
        at_once: int = AT_ONCE,
        **selection: Any,
    ) -> Path:
        """Do a `check`, and save the tasks that ran as a file for `Suite`, failed ones included.

        With `accept`, the suite expects today's output in place of the recorded one.
        """
        target = Path(os.path.expanduser(path)).absolute()
        file.refuse_other_file(target)
        plan = self.plan_check(nodes, threads, **{"with_failed": True, **selection})
        check = plan.run(compare, ignore, at_once).wait()
        saved = saving.save(check, target, self._suite_export(encrypt), accept=accept, encrypt=encrypt)
        for note in (*check.notes, *saved.notes):
            logging.getLogger("forkpoint").warning(note)
        return target

    def _suite_export(self, encrypt: bool | None) -> saving.Export:
        return lambda thread, path: Thread(self._opened, thread)._export(
            path, lambda done, total: None, encrypt, masks_state=True
        )
