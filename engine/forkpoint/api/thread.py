"""A thread and its snapshots, which hand each other out. What they only read is in the views.

Each action on a snapshot adds to the workspace; none changes what is there.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langgraph.types import Command

from forkpoint import background
from forkpoint.api import bisection, request
from forkpoint.api.run import Run
from forkpoint.api.snapshot_view import SnapshotView
from forkpoint.api.thread_view import ThreadView
from forkpoint.codegen import pytest_file, script
from forkpoint.errors import ForkpointError
from forkpoint.graphs import loading
from forkpoint.history import branches, state
from forkpoint.history.point import Point
from forkpoint.messages import revising
from forkpoint.prompts import rebuilding
from forkpoint.running import execution as executing
from forkpoint.running import permission, starting
from forkpoint.running import repeat as repeating
from forkpoint.running.options import RunOptions
from forkpoint.service.requests.bisect import BUDGET
from forkpoint.travel import actions, apply, pruning, saving
from forkpoint.travel import fork as forking
from forkpoint.travel.settings import Lacking, Settings

if TYPE_CHECKING:
    import pandas

LONGEST_NOTE = 100_000


class Thread(ThreadView):
    def snapshot(self, id: str | None = None) -> Snapshot:
        """That snapshot, or the newest. The end of an id is enough if no other ends so."""
        return Snapshot(self, self._entry(id))

    def undo_delete(self) -> Snapshot:
        """Bring back the branch that this debugger deleted last here, and give its tip."""
        return self.snapshot(pruning.undo(self._history))

    def _run(self, order: starting.Order) -> Run:
        return Run(self, self._opened.begin(self.id, executing.Execution(order)))


class Snapshot(SnapshotView):
    thread: Thread
    _unsaved: tuple[forking.Fork, ...] = ()

    @property
    def _is_preview(self) -> bool:
        return self._scratch is not None

    def _ready(self, *, preview: bool = False) -> tuple[Point, Settings]:
        """The snapshot as it stands right now, for an action."""
        if self._is_preview and not preview:
            raise ForkpointError("This snapshot is a preview. Call save() on it first.")
        self._point.history.refresh()
        return self.thread._opened.ready(self._point)

    def settings(self) -> Settings:
        """The context and `configurable` values that a run from here gets."""
        return self.thread._opened.settings(self.thread.id, self._point)

    def lacking(self) -> Lacking:
        """What the app had and a run from here would not. A run is refused until that is given."""
        return self.settings().lacking

    def _made(self, fork: forking.Fork, preview: bool) -> Snapshot:
        history = fork.base.history
        if not preview:
            saving.save(history, fork)
            return self.thread.snapshot(fork.id)
        scratch = history.scratch()
        scratch.ledger.workspace.put(self.thread.id, fork.rows)
        scratch.refresh()
        made = Snapshot(self.thread, scratch.entry(fork.id), scratch)
        made._unsaved = (*self._unsaved, fork)
        return made

    def save(self) -> Snapshot:
        """Store a preview exactly as it is. Saving it again stores nothing more."""
        for fork in self._unsaved:
            saving.save(self.thread._history, fork)
        return self.thread.snapshot(self.id)

    def edit(self, values: Any, *, preview: bool = False) -> Snapshot:
        """Set these keys exactly, whatever their reducers. The routers then decide again."""
        point, settings = self._ready(preview=preview)
        return self._made(actions.edit(point, values, settings), preview)

    def act_as(
        self,
        node: str,
        update: Any = None,
        *,
        task: str | None = None,
        goto: str | Sequence[str] | None = None,
        preview: bool = False,
    ) -> Snapshot:
        """Hand in a node's output. `task` picks one of several `Send`s; `goto` is that of a `Command`."""
        point, settings = self._ready(preview=preview)
        if goto is not None:
            update = Command(update=update, goto=[goto] if isinstance(goto, str) else [*goto])
        return self._made(actions.act_as(point, node, update, task, settings), preview)

    def goto(self, node: str, *, preview: bool = False) -> Snapshot:
        """Make this node the only one that runs next."""
        point, settings = self._ready(preview=preview)
        return self._made(actions.goto(point, node, settings), preview)

    def repair(self, *, preview: bool = False) -> Snapshot:
        """An edit that mends `problems`: it drops stray results, and answers calls that were passed over."""
        values = self._point.codec.copy(state.keyed(self._point))
        return self.edit(
            {
                problem.key: revising.repaired(values[problem.key], last_are_due=bool(self.upcoming_calls()))
                for problem in self.problems()
            },
            preview=preview,
        )

    def launch(
        self,
        input: Any = None,
        options: RunOptions | None = None,
        *,
        answers: Mapping[str | None, Any] | None = None,
        _is_unattended: bool = False,
        _is_apart: bool = False,
        _enters_any: bool = True,
    ) -> Run:
        """Run from here in the background. `answers` gives values by interrupt id."""
        point, settings = self._ready()
        opened = self.thread._opened
        options, fork = options or RunOptions(), None
        if answers:
            fork = actions.answer(point, answers, settings, hidden=True, replay_all=options.replay_all)
        program, allowed = point.history.program or opened.program, opened.allowed_tools()
        order = starting.Order(point.history, program, point, input, options, settings, fork, allowed)
        order = replace(order, is_unattended=_is_unattended, is_apart=_is_apart, kept=opened.breakpoints)
        return self.thread._run(replace(order, enters_any=_enters_any))

    def run(
        self,
        input: Any = None,
        *,
        pause_before: Iterable[str] = (),
        pause_after: Iterable[str] = (),
        pause_when: str | None = None,
        single_step: bool = False,
        recorded: Iterable[str] = (),
        approve: bool = False,
        replay_all: bool = False,
        allow: str | Iterable[str] = (),
        real_calls: Iterable[str] = (),
    ) -> Snapshot:
        """Replay or continue, and give the root graph's snapshot where the run stopped. See `RunOptions`."""
        options = RunOptions(
            pause_before=pause_before,
            pause_after=pause_after,
            pause_when=pause_when,
            single_step=single_step,
            recorded=recorded,
            approve=approve,
            replay_all=replay_all,
            allow=allow,
            real_calls=real_calls,
        )
        with background.hosting():
            return self.launch(input, options).wait()

    def answer(
        self, value: Any, interrupt_id: str | None = None, *, run: bool = True, **options: Any
    ) -> Snapshot:
        """Answer an `interrupt()`, past or pending. `options` are those of `run`."""
        if not run:
            return self._with_answers({interrupt_id: value})
        with background.hosting():
            return self.launch(None, RunOptions(**options), answers={interrupt_id: value}).wait()

    def _with_answers(self, answers: Mapping[str | None, Any], *, preview: bool = False) -> Snapshot:
        """Store answers by interrupt id without running, as before applying to the source."""
        point, settings = self._ready(preview=preview)
        return self._made(actions.answer(point, answers, settings, hidden=False), preview)

    def _launch_repeats(self, n: int, options: RunOptions | None = None) -> repeating.Repeats:
        """Start `repeat` in the background."""
        point, _ = self._ready()
        if not self.next and not self.enclosing:
            raise ForkpointError("Nothing runs from this snapshot. Repeat from an earlier one.")
        start = point.nesting[0].entry.id
        return repeating.Repeats(
            point.history,
            start,
            n,
            lambda: self.launch(None, options, _is_unattended=True, _is_apart=True)._execution,
        )

    def repeat(self, n: int, **options: Any) -> pandas.DataFrame:
        """Run from here `n` times at once, each on a branch of its own. See `Repeats.table`."""
        with background.hosting():
            return self._launch_repeats(n, RunOptions(**options)).wait().table()

    def bisect(
        self, condition: str, *, budget: int = BUDGET, allow: str | Iterable[str] = ()
    ) -> bisection.Bisection:
        """Find the step that decided this run's bad outcome, for which `condition` holds at its end."""
        return bisection.bisect(self, condition, budget, allow)

    def requests(self, *, rebuild: bool = False, make_calls: bool = False) -> list[request.Request]:
        """The model requests of the step that made this snapshot, and of a task that failed here.

        Those of a step that the app ran are rebuilt, and with `rebuild` all are: the node's code runs up to
        its call, or past it if another may follow. Only a client that Forkpoint does not see sends anything.
        `make_calls` allows an earlier call whose reply the thread lacks.
        """
        calls = None if rebuild else rebuilding.recorded(self._point)
        if calls is None:
            point, settings = self._ready_for_step()
            allowed = self.thread._opened.allowed_tools()
            calls = rebuilding.rebuild(
                point, settings, allowed, make_calls=make_calls, keeps_records=not rebuild
            )
        return [request.Request(self, calls, number) for number in range(len(calls))]

    def _ready_for_step(self) -> tuple[Point, Settings]:
        """The snapshot, with the graph and the settings that the step which made it had."""
        point = self._saved("model requests")
        is_made = point.ledger.kind(point.entry) == "loop"
        start, settings = self.thread._opened.ready(point.parent or point if is_made else point)
        return start.history.at(point.entry), settings

    def as_python(self) -> str:
        """Plain LangGraph code that, given `graph`, leaves this snapshot in `config` and `snapshot`."""
        return script.as_python(self._point, self.thread._opened.settings(self.thread.id, self._point))

    def _as_test(self, folder: str | os.PathLike[str] = ".", *, allow: str | Iterable[str] = ()) -> str:
        """A pytest file, to be kept in `folder`, that fails when this step's nodes give another output.

        It is skipped if it comes to a tool that is not allowed.
        """
        point, settings = self._ready()
        opened = self.thread._opened
        recipe = opened.loaded.recipe or loading.recipe_among_modules(opened.given)
        if settings.lacking.context:
            raise Lacking(settings.lacking.context).error()
        recipe = recipe and recipe.with_config(
            Settings.from_stored(settings.storable()).config(self.thread.id)
        )
        allowed = permission.tool_names(allow) | opened.allowed_tools()
        return pytest_file.pytest_file(point, recipe, settings, Path(folder).absolute(), allowed)

    def save_as_test(self, path: str | os.PathLike[str], *, allow: str | Iterable[str] = ()) -> Path:
        file = Path(os.path.expanduser(os.fspath(path).strip()))
        text = self._as_test(file.parent, allow=allow)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("x", encoding="utf-8") as stream:
                stream.write(text)
        except OSError as error:
            raise ForkpointError(f"{file} cannot be written: {error.strerror}. Pick another name.") from error
        return file

    def apply_to_source(self) -> apply.Application:
        """What making this branch the source thread's newest would write. Call `confirm` on it to do so."""
        return apply.plan(self._ready()[0])

    @property
    def note(self) -> str:
        return self.thread._opened.workspace.notes(self.thread.id, "note").get(self.id, "")

    def set_note(self, text: str) -> None:
        self.thread._opened.workspace.set_note(self.thread.id, self.id, "note", self._label("note", text))

    @property
    def branch_name(self) -> str:
        """The name given to the branch in whose lane this snapshot lies, or nothing."""
        point = self._saved("name")
        return branches.branch_of(point.history, branches.row_of(point.history, point.entry)).name

    def name_branch(self, name: str) -> None:
        """Name that whole branch, from any of its snapshots. An empty name removes it."""
        name, point = self._label("name", name), self._saved("name")
        branches.rename(point.history, point.entry, name)

    def _label(self, kind: str, text: str) -> str:
        if self._is_preview or len(text) > LONGEST_NOTE:
            raise ForkpointError(
                f"A {kind} goes on a saved snapshot, and has at most {LONGEST_NOTE:,} characters."
            )
        return text.strip()

    def _saved(self, what: str) -> Point:
        if self._is_preview:
            raise ForkpointError(f"A preview is on no branch yet, so it has no {what}. Call save() first.")
        self._point.history.refresh()
        return self._point

    def deletion(self) -> pruning.Deletion:
        """What `delete_branch` would remove."""
        return pruning.preview(self._saved("steps to delete"))

    def delete_branch(self) -> str | None:
        """Remove this snapshot's branch, less the steps that others share. Gives the id of the fork point."""
        return pruning.delete(self._saved("steps to delete"))
