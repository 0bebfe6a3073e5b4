"""pdb in a node."""

import json
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import qualified
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, asked_by, inner_heads, tasks_of
from forkpoint.messages import calls
from forkpoint.pregel import layout
from forkpoint.running import upcoming
from forkpoint.running.alone import Again
from forkpoint.running.permission import tool_names
from forkpoint.service.requests.debugging import DueTask, ListDueTasks, PdbTurn, StartPdb, TypeInPdb
from forkpoint.service.service import Service, handles
from forkpoint.stepping.session import PdbSession, Turn
from forkpoint.travel import actions, server_gaps
from forkpoint.travel.settings import Settings
from forkpoint.values.plain import brief, brief_call, plain


def _ready(service: Service, thread: str, snapshot: str | None) -> tuple[Point, Settings]:
    return service.opened.ready(service.debugger.thread(thread).snapshot(snapshot)._point)


def _about(point: Point, task: Task) -> str:
    about = ", ".join(brief_call(call, 80) for call in calls.due_to(point, task))
    return brief(status.report(point, task).input, 80) if task.send and not about else about


def _due(point: Point) -> Iterator[DueTask]:
    for index, task in enumerate(tasks_of(point)):
        heads = [] if task.finished else inner_heads(point, task)
        inner = [each for head in heads if head.graph for each in _due(head)]
        yield DueTask(
            qualified(point.path, task.node), _about(point, task), point.entry.id, index, bool(inner)
        )
        yield from inner


@handles
def list_due_tasks(service: Service, request: ListDueTasks) -> list[DueTask]:
    point, _ = _ready(service, request.thread, request.snapshot)
    if not tasks_of(point):
        raise ForkpointError(
            f"No node runs from snapshot {point.entry.id[-12:]}. Name the one before the step "
            "that you want, from `forkpoint log --all`."
        )
    if point.graph is None:
        raise ForkpointError(point.author.doubt or "Give the graph, with --graph.")
    actions.refuse_missing_nodes(point)
    return [*_due(point)]


def _package(service: Service) -> Path | None:
    """The folder of the package that defines the graph."""
    recipe = service.opened.loaded.recipe
    name = recipe.module if recipe else ""
    top = "forkpoint.demos" if name.startswith("forkpoint.demos.") else name.partition(".")[0]
    return next(map(Path, getattr(sys.modules.get(top), "__path__", ())), None)


@handles
def start_pdb(service: Service, request: StartPdb) -> PdbTurn:
    opened = service.opened
    point, settings = _ready(service, request.thread, request.snapshot)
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


def _allowing(tools: Iterable[str]) -> str:
    return " ".join(f"--allow {shlex.quote(name)}" for name in sorted({*tools}) or ["TOOL"])


def _remarks(session: PdbSession, result: Again) -> Iterator[str]:
    point, task = session.point, session.task
    ledger = result.point.ledger
    if not session.has_stopped:
        yield "pdb did not stop, since no code of yours ran."
    if result.holds:
        held = ledger.layers[0].events(ledger.thread, [upcoming.HELD])
        flags = _allowing(point.codec.packed(event.blob)["name"] for event in held)
        yield f"It {', '.join(result.holds)}. To let that act for real and step through it, add {flags}."
    elif any(ledger.layers[0].events(ledger.thread, ["recorded"])):
        flags = _allowing(call.name for call in calls.due_to(point, task))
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
