"""Stands around each task of a run: picks how it is called, replays or holds it, and awaits its siblings."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.graphs.manners import Manner, manner_of
from forkpoint.graphs.program import Program
from forkpoint.pregel import hooks
from forkpoint.pregel.live_task import LiveTask
from forkpoint.running import scope as scopes
from forkpoint.running.breakpoints import Breakpoints
from forkpoint.running.own_tool_nodes import OwnToolNodes
from forkpoint.running.recorded_nodes import RecordedNodes
from forkpoint.running.scope import Held, Scope
from forkpoint.running.view import LineageView
from forkpoint.travel.restoring import want_of_context


class Tasks:
    def __init__(
        self,
        program: Program,
        view: LineageView,
        thread: str,
        breakpoints: Breakpoints,
        recorded: RecordedNodes,
        own: OwnToolNodes,
        home: background.Home,
    ) -> None:
        self._program, self._view, self._thread = program, view, thread
        self._breakpoints, self._recorded, self._own, self._home = breakpoints, recorded, own, home
        self._under_way: dict[tuple[str, str], set[asyncio.Future[None]]] = {}
        """The tasks on the event loop, by the checkpoint that they run from."""

    def run(self, original: Callable[..., Any], raw: Any, *args: Any, **kwargs: Any) -> Any:
        """A task of a graph that the user's code called with `invoke`."""
        task = LiveTask(raw)
        with self._scope(task) as scope:
            self._prepare(scope)
            with self._first_try(scope):
                result = original(task.to_run(), *args, **kwargs)
                if not self._own.replays_instead(scope):
                    return result
            return original(task.to_run(), *args, **kwargs)

    async def arun(self, original: Callable[..., Any], raw: Any, *args: Any, **kwargs: Any) -> Any:
        task, is_outermost = LiveTask(raw), scopes.current() is None
        manner = self._manner(task)
        if manner.is_sync:
            task.run_sync()
        home = self._home.claimed(waits=manner.is_homebound) if is_outermost else contextlib.nullcontext()
        step, ended = self._under_way.setdefault(task.checkpoint, set()), asyncio.Future[None]()
        step.add(ended)
        try:
            try:
                async with home:
                    with self._scope(task) as scope:
                        self._prepare(scope)
                        try:
                            with self._first_try(scope):
                                result = await original(task.to_run(), *args, **kwargs)
                                if not self._own.replays_instead(scope):
                                    return result
                            return await original(task.to_run(), *args, **kwargs)
                        finally:
                            await _work_ended(scope)
            finally:
                step.discard(ended)
                ended.set_result(None)
        except Exception as error:
            if not isinstance(error, GraphBubbleUp) and not task.is_call:
                await _all_ended(step)
            raise

    def _manner(self, task: LiveTask) -> Manner:
        if task.is_call:
            return Manner(is_sync=False, is_homebound=False)
        known, steps = self._program.manners, task.steps
        if (key := tuple(map(id, steps))) not in known:
            # The steps are kept, so that their ids stay theirs.
            known[key] = steps, manner_of(steps)
        manner: Manner = known[key][1]
        return manner

    @contextlib.contextmanager
    def _scope(self, task: LiveTask) -> Iterator[Scope]:
        parent, run = scopes.current(), hooks.current.get().run
        is_saved = task.is_saved_by(self._view, self._thread) and task.checkpoint[0] not in run.graphs.unsaved
        is_stored = parent is None or (parent.is_stored and is_saved)
        scope = Scope(run, task, parent, is_stored, scopes.passage())
        token = hooks.current.set(scope)
        try:
            yield scope
        except (Held, Exception, BaseExceptionGroup) as error:
            # A node that lost a held call, as on a thread of its own, fails for want of its result.
            if not scope.is_held or (isinstance(error, GraphInterrupt) and error.args[0]):
                if not isinstance(error, GraphBubbleUp):
                    run.script.note_failure(error)
                if cause := want_of_context(error, task.context, self._program.graph.context_schema):
                    raise ForkpointError(cause) from error
                raise
            run.script.note_hold(error)
        finally:
            hooks.current.reset(token)
            for call in [*scope.raw_calls]:
                call.end()
        if scope.is_held:
            # Whatever the node made of it, it has no result. LangGraph stores nothing for this interrupt.
            task.writes.clear()
            raise GraphInterrupt
        run.calls.settle(scope)

    @contextlib.contextmanager
    def _first_try(self, scope: Scope) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._own.replays_instead(scope, error):
                raise

    def _prepare(self, scope: Scope) -> None:
        if scope.task.is_call:
            return
        if not scope.is_stored and scope.name in self._breakpoints.before:
            raise ForkpointError(
                f"The run cannot pause before `{scope.name}`: its graph keeps no checkpoints in this thread. "
                f"Pause before `{scope.owner.name}` instead."
            )
        if scope.run.script.stands_in(scope):
            return
        if scope.name in self._breakpoints.recorded:
            self._recorded.replay(scope)
        elif passage := self._own.admit(scope):
            hooks.current.set(passage)


async def _work_ended(scope: Scope) -> None:
    """`gather` gives up at the first held call, and its other work would go on after the run's end."""
    loop, own = asyncio.get_running_loop(), asyncio.current_task()
    while scope.is_held and own and not own.cancelling():
        others = [each for each in [*scope.work] if each is not own and each.get_loop() is loop]
        if all(each.done() for each in others):
            return
        await asyncio.wait(others)


async def _all_ended(step: set[asyncio.Future[None]]) -> None:
    """A failure would cancel the step's other tasks, and a retry would repeat what they had done."""
    with contextlib.suppress(asyncio.CancelledError):
        # Tasks that are scheduled, or that wait for a free place, begin meanwhile.
        await asyncio.sleep(0)
        while step:
            await asyncio.wait([*step])
            await asyncio.sleep(0.001)
