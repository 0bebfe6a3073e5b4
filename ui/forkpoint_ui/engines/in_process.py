"""The engine in the caller's own process, for a graph that is an object. No other front module imports it."""

from collections.abc import Callable
from typing import Any

from forkpoint import Debugger
from forkpoint.background import host_runs
from forkpoint.demos.catalog import seed_demo
from forkpoint.service.records import Engine
from forkpoint.service.requests.runs import RunsOf, Stop
from forkpoint.service.service import LocalEngine


def start(graph: Any, db: Any, workspace: str, settings: dict[str, Any], *, is_demo: bool) -> Engine:
    debugger = Debugger(graph, db, workspace, **{"tolerant": True, **settings})
    if is_demo:
        seed_demo(debugger)
    return LocalEngine(debugger)


def host(engine: Engine, is_done: Callable[[], bool]) -> None:
    """Run the graph's sync nodes on this thread, which imported them, until that is so or Ctrl+C."""
    try:
        host_runs(is_done)
    except KeyboardInterrupt:
        # A run may be waiting for this thread, which no longer serves it.
        for thread in {run.thread for run in engine.ask(RunsOf())}:
            engine.ask(Stop(thread))
