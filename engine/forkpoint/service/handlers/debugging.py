"""pdb in a node."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import qualified
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, asked_by, tasks_of
from forkpoint.messages import calls
from forkpoint.pregel import layout
from forkpoint.running.alone import Again
from forkpoint.running.permission import tool_names
from forkpoint.service.requests.debugging import DueTask, DueTasks, ListDueTasks, PdbTurn, StartPdb, TypeInPdb
from forkpoint.service.service import Service, handles
from forkpoint.stepping.session import PdbSession, Turn
from forkpoint.travel import actions, server_gaps
from forkpoint.values.plain import brief, brief_call, plain


def _ready(service: Service, thread: str, snapshot: str | None) -> Point:
    return service.opened.ready(service.debugger.thread(thread).snapshot(snapshot)._point)[0]


def _due(point: Point, task: Task) -> DueTask:
    about = ", ".join(brief_call(call, 80) for call in calls.due_to(point, task))
    if task.send and not about:
        about = brief(status.report(point, task).input, 80)
    return DueTask(qualified(point.path, task.node), about)


@handles
def list_due_tasks(service: Service, request: ListDueTasks) -> DueTasks:
    point = _ready(service, request.thread, request.snapshot)
    tasks = tasks_of(point)
    if not tasks:
        raise ForkpointError(
            f"No node runs from snapshot {point.entry.id[-12:]}. Name the one before the step "
            "that you want, from `forkpoint log`."
        )
    if point.graph is None:
        raise ForkpointError(point.author.doubt or "Give the graph, with --graph.")
    actions.refuse_missing_nodes(point)
    return DueTasks(point.entry.id, tuple(_due(point, task) for task in tasks))


def _package(service: Service) -> Path | None:
    """The folder of the package that defines the graph."""
    recipe = service.opened.loaded.recipe
    name = recipe.module if recipe else ""
    top = "forkpoint.demos" if name.startswith("forkpoint.demos.") else name.partition(".")[0]
    return next(map(Path, getattr(sys.modules.get(top), "__path__", ())), None)


@handles
def start_pdb(service: Service, request: StartPdb) -> PdbTurn:
    opened = service.opened
    point, settings = opened.ready(service.thread(request.thread).snapshot(request.snapshot)._point)
    task = tasks_of(point)[request.task]
    if reason := server_gaps.cannot_rerun(point, task):
        raise ForkpointError(f"`{task.node}` cannot be run again: {reason}")
    session = PdbSession(point, task, _package(service))
    turn = session.start(settings, tool_names(request.allow), opened.allowed_tools())
    return _told(service.hold(session), session, turn)


@handles
def type_in_pdb(service: Service, request: TypeInPdb) -> PdbTurn:
    session = service.held(request.handle, PdbSession)
    return _told(request.handle, session, session.type(request.line))


def _remarks(session: PdbSession, result: Again) -> Iterator[str]:
    point, task = session.point, session.task
    ledger = result.point.ledger
    if not session.has_stopped:
        yield f"pdb did not stop, since `{task.node}` ran no code of yours."
    if result.holds:
        yield f"It {', '.join(result.holds)}. To let a tool act for real, add --allow TOOL."
    elif any(ledger.layers[0].events(ledger.thread, ["recorded"])):
        names = sorted({call.name for call in calls.due_to(point, task)}) or ["TOOL"]
        flags = " ".join(f"--allow {name}" for name in names)
        yield f"Tool calls were answered from the recording. To step through them for real, add {flags}."
    if not result.task.finished:
        yield from (f"It asks: {brief(each.value, 300)}" for each in asked_by(result.point, result.task))


def _successors(result: Again) -> Iterator[str]:
    for write in result.task.output:
        if write.channel == layout.TASKS:
            yield result.point.codec.shared(write.blob).node
        elif target := layout.target(write.channel):
            yield target


def _told(handle: str, session: PdbSession, turn: Turn) -> PdbTurn:
    result = session.result
    if not turn.is_over:
        return PdbTurn(handle, turn.text)
    if result is None:
        return PdbTurn(handle, turn.text, "quit")
    remarks = tuple(_remarks(session, result))
    if result.task.finished:
        output = json.dumps(plain(status.report(result.point, result.task).output))
        return PdbTurn(handle, turn.text, "finished", remarks, output, tuple(_successors(result)))
    if error := status.error(result.point):
        return PdbTurn(handle, turn.text, "failed", (*remarks, error))
    return PdbTurn(handle, turn.text, "paused", remarks)
