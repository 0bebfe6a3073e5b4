"""Connects the user's graph to the saver, the store and the hooks of one run."""

from dataclasses import dataclass

from langchain_core.runnables import RunnableConfig

from forkpoint import background
from forkpoint.graphs.program import Graph
from forkpoint.history.point import History, Point
from forkpoint.pregel import hooks, sync_durability
from forkpoint.running import http_calls, turns
from forkpoint.running.breakpoints import Breakpoints
from forkpoint.running.call_log import CallRecorder
from forkpoint.running.calls import Calls
from forkpoint.running.chat_calls import ChatCalls
from forkpoint.running.gate import Gate
from forkpoint.running.given_replies import GivenReplies
from forkpoint.running.model_calls import Script
from forkpoint.running.nested import NestedGraphs
from forkpoint.running.own_tool_nodes import OwnToolNodes
from forkpoint.running.recorded_nodes import RecordedNodes
from forkpoint.running.scope import Hooks
from forkpoint.running.starting import Order, Start
from forkpoint.running.store_layer import LayeredStore
from forkpoint.running.tasks import Tasks
from forkpoint.running.view import LineageView


@dataclass(frozen=True)
class Wiring:
    graph: Graph
    config: RunnableConfig
    view: LineageView
    hooks: Hooks
    start: Point | None
    """In a history that stays as it is now, whatever the run adds. None for a new thread."""


def wire(order: Order, begun: Start, history: History, points: Breakpoints, home: background.Home) -> Wiring:
    """`history` is the run's own."""
    hooks.install()
    http_calls.install()
    sync_durability.mend()
    history.refresh()
    ledger, program, secrets = history.ledger, order.program, order.settings.secrets
    tip = history.entry(begun.checkpoint_id, "") if begun.checkpoint_id else None
    frozen = history.for_a_run()
    frozen.refresh()
    start = frozen.at(tip) if tip else None

    view = LineageView(ledger, tip, points, program.graph.channels)
    store = LayeredStore(program.graph.store, ledger, tip, reads=order.store_reads)
    graph = program.graph.copy({"checkpointer": view, "cache": None, "store": store})

    config = order.settings.config(ledger.thread)
    config["configurable"] |= turns.configurable(ledger, start)
    recorder = CallRecorder(ledger, view, secrets)
    config["callbacks"] = [recorder]

    gate = Gate(ledger, order.recording or start, begun.permission, secrets)
    recorded = RecordedNodes(history.for_a_run(), gate)
    tasks = Tasks(program, view, ledger.thread, points, recorded, OwnToolNodes(program, gate), home)
    graphs = NestedGraphs(ledger, start, store, order.stands_for, is_input=begun.input is not None)
    script = order.script or (GivenReplies(start) if start else Script())
    parts = Hooks(tasks, Calls(gate), graphs, ChatCalls(), script, recorder)
    return Wiring(graph, config, view, parts, start)
