"""Forkpoint's engine: a time-travel debugger for LangGraph agents.

These are the names of docs/python.md, and the types that they give. Each is imported at its first use,
so that a front can import the requests and errors without LangGraph.
"""

from typing import TYPE_CHECKING

from forkpoint import deferred

if TYPE_CHECKING:
    from forkpoint.api.bisection import Bisection
    from forkpoint.api.debugger import Debugger
    from forkpoint.api.request import Reply, Request
    from forkpoint.api.run import Run
    from forkpoint.api.suite import Suite, SuiteTask
    from forkpoint.api.thread import Snapshot, Thread
    from forkpoint.api.thread_view import Watched
    from forkpoint.checking.plan import CheckPlan
    from forkpoint.checking.runner import Check
    from forkpoint.checking.verdict import Verdict
    from forkpoint.errors import DamagedError, ForkpointError, GraphLoadError, MissingSettingsError
    from forkpoint.graphs.ownership import OtherGraph
    from forkpoint.graphs.schema import NOTHING
    from forkpoint.history.blame import Revision
    from forkpoint.history.compare import Comparison
    from forkpoint.history.questions import Question
    from forkpoint.history.search import Hit
    from forkpoint.history.status import Status, TaskReport
    from forkpoint.history.timeline import Step
    from forkpoint.history.usage import Call
    from forkpoint.messages.chat import ToolCall
    from forkpoint.opening.importing import Imported
    from forkpoint.opening.overview import Overview
    from forkpoint.prompts.prompt import EarlierCallError
    from forkpoint.running.options import RunOptions
    from forkpoint.running.store_layer import StoreItem
    from forkpoint.running.upcoming import Upcoming
    from forkpoint.travel.apply import Application
    from forkpoint.travel.explain import Problem
    from forkpoint.travel.pruning import Deletion
    from forkpoint.travel.settings import Lacking, Settings
    from forkpoint.values.diff import Change

__all__ = [
    "NOTHING",
    "Application",
    "Bisection",
    "Call",
    "Change",
    "Check",
    "CheckPlan",
    "Comparison",
    "DamagedError",
    "Debugger",
    "Deletion",
    "EarlierCallError",
    "ForkpointError",
    "GraphLoadError",
    "Hit",
    "Imported",
    "Lacking",
    "MissingSettingsError",
    "OtherGraph",
    "Overview",
    "Problem",
    "Question",
    "Reply",
    "Request",
    "Revision",
    "Run",
    "RunOptions",
    "Settings",
    "Snapshot",
    "Status",
    "Step",
    "StoreItem",
    "Suite",
    "SuiteTask",
    "TaskReport",
    "Thread",
    "ToolCall",
    "Upcoming",
    "Verdict",
    "Watched",
]

_HOMES = {
    "Application": "forkpoint.travel.apply",
    "Bisection": "forkpoint.api.bisection",
    "Call": "forkpoint.history.usage",
    "Change": "forkpoint.values.diff",
    "Comparison": "forkpoint.history.compare",
    "DamagedError": "forkpoint.errors",
    "Debugger": "forkpoint.api.debugger",
    "Deletion": "forkpoint.travel.pruning",
    "EarlierCallError": "forkpoint.prompts.prompt",
    "ForkpointError": "forkpoint.errors",
    "GraphLoadError": "forkpoint.errors",
    "Hit": "forkpoint.history.search",
    "Imported": "forkpoint.opening.importing",
    "Lacking": "forkpoint.travel.settings",
    "MissingSettingsError": "forkpoint.errors",
    "NOTHING": "forkpoint.graphs.schema",
    "OtherGraph": "forkpoint.graphs.ownership",
    "Overview": "forkpoint.opening.overview",
    "Problem": "forkpoint.travel.explain",
    "Question": "forkpoint.history.questions",
    "Reply": "forkpoint.api.request",
    "Request": "forkpoint.api.request",
    "Revision": "forkpoint.history.blame",
    "Run": "forkpoint.api.run",
    "RunOptions": "forkpoint.running.options",
    "Settings": "forkpoint.travel.settings",
    "Snapshot": "forkpoint.api.thread",
    "Status": "forkpoint.history.status",
    "Step": "forkpoint.history.timeline",
    "StoreItem": "forkpoint.running.store_layer",
    "Suite": "forkpoint.api.suite",
    "SuiteTask": "forkpoint.api.suite",
    "TaskReport": "forkpoint.history.status",
    "Thread": "forkpoint.api.thread",
    "ToolCall": "forkpoint.messages.chat",
    "Upcoming": "forkpoint.running.upcoming",
    "Check": "forkpoint.checking.runner",
    "CheckPlan": "forkpoint.checking.plan",
    "Verdict": "forkpoint.checking.verdict",
    "Watched": "forkpoint.api.thread_view",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'forkpoint' has no attribute {name!r}")
        return getattr(deferred.load(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
