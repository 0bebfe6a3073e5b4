"""Forkpoint's engine: a time-travel debugger for LangGraph agents. These names are its whole interface.

Each is imported at its first use, so that a front can import the requests and errors without LangGraph.
"""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forkpoint.api.debugger import Debugger
    from forkpoint.api.thread import Run, Snapshot, Thread
    from forkpoint.background import host_runs
    from forkpoint.demos.catalog import seed_demo
    from forkpoint.demos.services import Services
    from forkpoint.errors import DamagedError, ForkpointError, GraphLoadError, MissingSettingsError
    from forkpoint.graphs.diagram import Diagram
    from forkpoint.graphs.ownership import OtherGraph
    from forkpoint.graphs.schema import NOTHING, Field
    from forkpoint.history.blame import Revision
    from forkpoint.history.compare import Comparison
    from forkpoint.history.conditions import Condition
    from forkpoint.history.lanes import Row
    from forkpoint.history.questions import Question
    from forkpoint.history.search import Hit
    from forkpoint.history.status import Status, TaskReport
    from forkpoint.history.timeline import Step
    from forkpoint.history.usage import Call, to_csv
    from forkpoint.messages.chat import Message, ToolCall
    from forkpoint.messages.chat import read as read_message
    from forkpoint.messages.revising import compose as compose_message
    from forkpoint.messages.revising import revise as revise_message
    from forkpoint.opening.importing import Imported
    from forkpoint.opening.overview import Overview
    from forkpoint.project import Target, demo_targets, targets
    from forkpoint.running.check import Verdict
    from forkpoint.running.options import RunOptions
    from forkpoint.running.repeat import Repeats
    from forkpoint.running.upcoming import Upcoming
    from forkpoint.travel.answers import Decision, Review, answer_for, reviews
    from forkpoint.travel.apply import Application
    from forkpoint.travel.pruning import Deletion
    from forkpoint.travel.settings import Lacking
    from forkpoint.values.diff import Change, word_changes
    from forkpoint.values.paths import write as write_path
    from forkpoint.values.plain import brief, parts_of, plain, type_label
    from forkpoint.values.secrets import is_secret

__all__ = [
    "NOTHING",
    "Application",
    "Call",
    "Change",
    "Comparison",
    "Condition",
    "DamagedError",
    "Debugger",
    "Decision",
    "Deletion",
    "Diagram",
    "Field",
    "ForkpointError",
    "GraphLoadError",
    "Hit",
    "Imported",
    "Lacking",
    "Message",
    "MissingSettingsError",
    "OtherGraph",
    "Overview",
    "Question",
    "Repeats",
    "Review",
    "Revision",
    "Row",
    "Run",
    "RunOptions",
    "Services",
    "Snapshot",
    "Status",
    "Step",
    "Target",
    "TaskReport",
    "Thread",
    "ToolCall",
    "Upcoming",
    "Verdict",
    "answer_for",
    "brief",
    "compose_message",
    "demo_targets",
    "host_runs",
    "is_secret",
    "parts_of",
    "plain",
    "read_message",
    "reviews",
    "revise_message",
    "seed_demo",
    "targets",
    "to_csv",
    "type_label",
    "word_changes",
    "write_path",
]

_HOMES = {
    "Debugger": "forkpoint.api.debugger:Debugger",
    "Run": "forkpoint.api.thread:Run",
    "Snapshot": "forkpoint.api.thread:Snapshot",
    "Thread": "forkpoint.api.thread:Thread",
    "host_runs": "forkpoint.background:host_runs",
    "demo_targets": "forkpoint.project:demo_targets",
    "seed_demo": "forkpoint.demos.catalog:seed_demo",
    "Services": "forkpoint.demos.services:Services",
    "DamagedError": "forkpoint.errors:DamagedError",
    "ForkpointError": "forkpoint.errors:ForkpointError",
    "GraphLoadError": "forkpoint.errors:GraphLoadError",
    "MissingSettingsError": "forkpoint.errors:MissingSettingsError",
    "Diagram": "forkpoint.graphs.diagram:Diagram",
    "OtherGraph": "forkpoint.graphs.ownership:OtherGraph",
    "Target": "forkpoint.project:Target",
    "targets": "forkpoint.project:targets",
    "NOTHING": "forkpoint.graphs.schema:NOTHING",
    "Field": "forkpoint.graphs.schema:Field",
    "Revision": "forkpoint.history.blame:Revision",
    "Comparison": "forkpoint.history.compare:Comparison",
    "Condition": "forkpoint.history.conditions:Condition",
    "Row": "forkpoint.history.lanes:Row",
    "Question": "forkpoint.history.questions:Question",
    "Hit": "forkpoint.history.search:Hit",
    "Status": "forkpoint.history.status:Status",
    "TaskReport": "forkpoint.history.status:TaskReport",
    "Step": "forkpoint.history.timeline:Step",
    "Call": "forkpoint.history.usage:Call",
    "to_csv": "forkpoint.history.usage:to_csv",
    "Message": "forkpoint.messages.chat:Message",
    "ToolCall": "forkpoint.messages.chat:ToolCall",
    "read_message": "forkpoint.messages.chat:read",
    "compose_message": "forkpoint.messages.revising:compose",
    "revise_message": "forkpoint.messages.revising:revise",
    "Imported": "forkpoint.opening.importing:Imported",
    "Overview": "forkpoint.opening.overview:Overview",
    "Verdict": "forkpoint.running.check:Verdict",
    "RunOptions": "forkpoint.running.options:RunOptions",
    "Repeats": "forkpoint.running.repeat:Repeats",
    "Upcoming": "forkpoint.running.upcoming:Upcoming",
    "Decision": "forkpoint.travel.answers:Decision",
    "Review": "forkpoint.travel.answers:Review",
    "answer_for": "forkpoint.travel.answers:answer_for",
    "reviews": "forkpoint.travel.answers:reviews",
    "Application": "forkpoint.travel.apply:Application",
    "Deletion": "forkpoint.travel.pruning:Deletion",
    "Lacking": "forkpoint.travel.settings:Lacking",
    "Change": "forkpoint.values.diff:Change",
    "word_changes": "forkpoint.values.diff:word_changes",
    "write_path": "forkpoint.values.paths:write",
    "brief": "forkpoint.values.plain:brief",
    "parts_of": "forkpoint.values.plain:parts_of",
    "plain": "forkpoint.values.plain:plain",
    "type_label": "forkpoint.values.plain:type_label",
    "is_secret": "forkpoint.values.secrets:is_secret",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'forkpoint' has no attribute {name!r}")
        return pkgutil.resolve_name(_HOMES[name])

    def __dir__() -> list[str]:
        return __all__
