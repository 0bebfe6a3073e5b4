"""Forkpoint's engine: a time-travel debugger for LangGraph agents. These names are its whole interface."""

from forkpoint.api.debugger import Debugger
from forkpoint.api.run import Run
from forkpoint.api.snapshot import Snapshot
from forkpoint.api.thread import Thread
from forkpoint.background import host_runs
from forkpoint.demos.catalog import demo_targets, seed_demo
from forkpoint.demos.services import Services
from forkpoint.errors import DamagedError, ForkpointError, GraphLoadError, MissingSettingsError
from forkpoint.graphs.diagram import Diagram
from forkpoint.graphs.ownership import OtherGraph
from forkpoint.graphs.project import Target, targets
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
