"""Checks a request for a run, and stores the checkpoint that it begins at."""

import hashlib
import threading
from dataclasses import dataclass
from typing import Any

from langgraph.types import Command

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Program
from forkpoint.history import status
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import holds_handed_on, tasks_of
from forkpoint.pregel import checkpoints, layout
from forkpoint.running import stopping
from forkpoint.running.model_calls import Script
from forkpoint.running.options import RunOptions
from forkpoint.running.permission import EVERY_TOOL, Permission, tool_names
from forkpoint.running.store_reads import StoreReads
from forkpoint.running.upcoming import upcoming
from forkpoint.travel import actions, given, saving
from forkpoint.travel.fork import Fork, unpassed
from forkpoint.travel.restoring import apps_last
from forkpoint.travel.settings import Settings
from forkpoint.values import lacking
from forkpoint.values.codec import fingerprint
from forkpoint.workspace import run_log
from forkpoint.workspace.kept_breakpoints import KeptBreakpoints

_starting = threading.Lock()
"""Two runs must not both take the same tip for free."""


@dataclass(frozen=True)
class Order:
    """A run as it was asked for."""

    history: History
    program: Program
    point: Point | None
    """None for a new thread."""
    input: Any
    options: RunOptions
    settings: Settings
    fork: Fork | None = None
    """The child that holds its answers."""
    allowed: frozenset[str] = frozenset()
    """The tools that the user has allowed for this graph."""
    is_unattended: bool = False
    """One of many, whose calls nobody looks at."""
    enters_any: bool = True
    """See `Permission`."""
    is_apart: bool = False
    """It gets a branch of its own, even from a tip."""
    stands_for: Point | None = None
    """The recorded snapshot of which `point` is a copy in a workspace of its own."""
    kept: KeptBreakpoints | None = None
    script: Script | None = None
    """Rules on its model calls."""
    recording: Point | None = None
    """The root snapshot from which tool results are looked up, if not the one that the run begins at."""
    store_reads: StoreReads | None = None
    """Notes what the run reads from long-term stores, or answers in their place."""


@dataclass(frozen=True)
class Start:
    run_id: int
    checkpoint_id: str
    """Empty for a new thread."""
    input: Any
    permission: Permission
    waits_before: str
    """A pause that the last action brought in. The run ends there at once."""


def begin(order: Order, breakpoints: frozenset[str]) -> Start:
    history, ledger, fork = order.history, order.history.ledger, order.fork
    stopping.wait_for_stopped_nodes(ledger)
    input, permission = _checked_input(order), _permission(order)
    root = order.point.nesting[0] if order.point else None
    may_wait = input is None and not order.options.approve and not fork
    pauses = {*unpassed(root)} & (order.program.gates | breakpoints) if root and may_wait else set()
    request = "" if order.is_unattended else _digest(order)
    with _starting:
        history.refresh()
        # Before the transaction: this may wait for the event loop, and that for the workspace.
        if order.point and not fork and not pauses:
            fork = _fork(history.at(order.point.entry), order)
        kept = saving.kept_rows(history, fork) if fork else []
        start_id = fork.root_id if fork else root.entry.id if root else ""
        with ledger.workspace.changing(ledger.thread):
            if request and run_log.is_running(ledger.workspace, ledger.thread, request):
                raise ForkpointError("That run is already under way. Wait for it, or stop it.")
            if fork:
                saving.store(ledger, fork, kept)
            run_id = run_log.begin(ledger.workspace, ledger.thread, request, start_id)
    return Start(run_id, start_id, input, permission, min(pauses, default=""))


def _digest(order: Order) -> str:
    """Equal for the two requests of a double click."""
    origin = order.fork.rows[-1].origin if order.fork else None
    asked = [order.point and order.point.entry.id, order.input, origin and origin.summary]
    return hashlib.sha256(fingerprint(asked)).hexdigest()


def is_apps(point: Point) -> bool:
    """Whether the thread came from a source or an import, so that its tools have acted in earnest."""
    return apps_last(point.history, point.nesting[0].entry) is not None


def _permission(order: Order) -> Permission:
    point, options = order.point, order.options
    always = tool_names(options.allow)
    if order.is_unattended:
        is_inside = bool(point and point.entry.ns)
        return Permission(always, order.allowed, enters=is_inside, enters_any=order.enters_any)
    if point is None or not is_apps(point):
        return Permission(frozenset({EVERY_TOOL}))
    is_needed = order.input is None and EVERY_TOOL not in always
    listed = upcoming(point, order.history, replays=True) if is_needed else []
    chosen = [options.real_calls] if isinstance(options.real_calls, str) else options.real_calls
    return Permission(always, order.allowed, listed, frozenset(chosen), trusts_answers=True)


def _checked_input(order: Order) -> Any:
    point, input = order.point, order.input
    if isinstance(input, Command):
        raise ForkpointError(
            "Give no Command as input. Use answer(), edit() or goto(), which keep the past intact."
        )
    if point and (lacks := lacking.values_of(point)):
        raise ForkpointError(" ".join(lacks))
    if input is None:
        if point is None:
            raise ForkpointError("A new thread needs an input.")
        actions.refuse_missing_nodes(point)
        return None
    if point and point.entry.ns:
        raise ForkpointError(
            "New input goes to the root graph. Send it from a snapshot outside the subgraph."
        )
    # Only as examples of each key's form, which is not worth rebuilding a DeltaChannel for.
    stored = checkpoints.values(point.checkpoint) if point else {}
    values = {name: value for name, value in stored.items() if not isinstance(value, layout.DeltaSnapshot)}
    return given.new_input(order.program.graph, input, values, order.history.codec)


def _fork(point: Point, order: Order) -> Fork | None:
    """The clean child to run from, unless the run can start at the snapshot itself."""
    replay_all = order.options.replay_all
    if order.input is None and not tasks_of(point.nesting[0]):
        return None
    if not order.is_apart and _continues_in_place(point) and not replay_all:
        return None
    return actions.replay(point, order.settings, carries=order.input is None, replay_all=replay_all)


def _continues_in_place(point: Point) -> bool:
    """Whether a run can go on from here without changing what this snapshot has recorded."""
    ledger, root = point.ledger, point.nesting[0]
    if not all(each.entry.ours and not ledger.children(each.entry) for each in point.nesting):
        return False
    if any(run.status == "running" and run.start_id == root.entry.id for run in ledger.runs()):
        return False
    if status.status(root).name == "running":
        raise ForkpointError("A run is under way here. Wait for it, or stop it.")
    if any(holds_handed_on(each) or each.is_outdated for each in point.nesting):
        return False
    is_unused = root.entry.is_fork and not root.started_a_run
    has_halted = any(write.channel in (layout.ERROR, layout.INTERRUPT) for write in root.writes)
    return is_unused or not (has_halted or status.error(root))
