"""Works out what a snapshot has pending, and which task of the step before asked for each piece of it."""

from collections.abc import Collection, Sequence
from typing import Any

from langgraph.types import Send

from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph
from forkpoint.pregel import layout
from forkpoint.sources.agent_server import routes
from forkpoint.sources.agent_server.routes import Route
from forkpoint.sources.agent_server.steps import Step, Task
from forkpoint.values.codec import Codec


class Pending:
    """Fills in the channels of `step` that make nodes pending, and the routes of the tasks that `ran`.

    The server's list of tasks is the truth. The graph adds only what that list cannot show: arguments,
    joins, deferred nodes, and the `unseen` nodes of a subgraph that the server read as its root graph.
    """

    def __init__(
        self, step: Step, ran: Sequence[Task], graph: Graph | None, unseen: Collection[str], codec: Codec
    ) -> None:
        self.step, self.ran, self.graph, self.unseen, self.codec = step, ran, graph, unseen, codec
        specs = graph.channels if graph else {}
        self.deferred = {
            name for name, spec in specs.items() if layout.target(name) and schema.is_deferred(spec)
        }
        self.joins = [name for name in specs if layout.is_join(name)]
        self.pulled = {task.node for task in step.tasks if task.send_index is None}
        self.sent = [task.node for task in step.tasks if task.send_index is not None]
        self.asked: set[Task] = set()

    def fill(self) -> None:
        if self.graph:
            self._follow_graph(self.graph)
        self._fill_sends()
        waited = self._fill_waiting()
        led = {channel for task in self.ran for channel, _ in task.routes}
        for node in sorted(self.pulled - waited):
            if layout.trigger(node) not in led:
                self._attribute(node, (layout.trigger(node), None))
        for channel in {*map(layout.trigger, self.pulled - waited), *led} - {layout.TASKS, *self.joins}:
            is_due = layout.target(channel) in self.pulled
            self.step.values[channel] = [None, is_due] if channel in self.deferred else None
        self._release_joins()

    def _follow_graph(self, graph: Graph) -> None:
        parent = self.step.parent
        needs_routers = self.sent or self.unseen or self.deferred or len(self.ran) > 1
        for task in self.ran:
            if task.node not in graph.nodes or parent is None:
                continue
            decided = decisions(graph, parent, task, self.codec) if needs_routers else None
            # Where today's code leads elsewhere than the thread went, the code has changed.
            if decided is not None and all(map(self._is_possible, decided)):
                self.asked.add(task)
                task.routes += decided
            task.routes[:0] = filter(self._is_possible, routes.by_edges(graph, task.node))
            if self.unseen and (task not in self.asked or routes.may_go_to(graph, task.node)):
                self.step.lacks_tasks = True

    def _is_possible(self, route: Route) -> bool:
        channel, value = route
        if channel == layout.TASKS:
            return value.node in self.sent or value.node in self.unseen
        node = layout.target(channel)
        return node in self.pulled or node in self.unseen or channel in self.deferred or channel in self.joins

    def _fill_sends(self) -> None:
        sends = [value for task in self.ran for channel, value in task.routes if channel == layout.TASKS]
        if [send.node for send in sends if send.node not in self.unseen] != self.sent:
            parent = self.step.parent
            earlier = layout.sends(parent.checkpoint) if parent else []
            is_copy = self.step.metadata.get("source") == "fork" and [s.node for s in earlier] == self.sent
            sends = earlier if is_copy else [Send(node, layout.UNKNOWN) for node in self.sent]
            for task in self.ran:
                if any(channel == layout.TASKS for channel, _ in task.routes):
                    task.routes = [route for route in task.routes if route[0] != layout.TASKS]
                    self.asked.discard(task)
            for send in sends:
                self._attribute(send.node, (layout.TASKS, send))
        if sends:
            self.step.values[layout.TASKS] = sends

    def _attribute(self, target: str, route: Route) -> None:
        """Give a route that neither edges nor routers explain to the tasks that are likeliest to own it."""
        graph = self.graph
        ranks = [
            routes.likelihood(graph, task.node, target, was_asked=task in self.asked)
            if graph and task.node in graph.nodes
            else 0
            for task in self.ran
        ]
        owners = [task for task, rank in zip(self.ran, ranks, strict=True) if rank == max(ranks)]
        is_send = route[0] == layout.TASKS
        for task in owners:
            task.is_inferred |= is_send or len(owners) > 1
        for task in owners[:1] if is_send else owners:
            task.routes.append(route)

    def _fill_waiting(self) -> set[str]:
        """Carry joins and deferred nodes over from the parent. Gives the nodes that those make pending."""
        parent, values = self.step.parent, self.step.values
        started = {task.node for task in self.ran if task.send_index is None}
        before: dict[str, Any] = (
            parent.values if parent and self.step.metadata.get("source") != "input" else {}
        )
        waited = set()
        for name in self.joins:
            node, held = layout.target(name) or "", (parent.values if parent else {}).get(name)
            arrived = {*((held[0] if name in self.deferred else held) if held else ())}
            if node in started and arrived == layout.joined(name):
                arrived = set()
            arrived |= {value for task in self.ran for channel, value in task.routes if channel == name}
            if arrived:
                values[name] = [arrived, node in self.pulled] if name in self.deferred else arrived
            if arrived == layout.joined(name):
                waited.add(node)
        for name in self.deferred - {*self.joins}:
            node = layout.target(name) or ""
            if name in before and node not in started:
                values[name] = [None, node in self.pulled]
                waited.add(node)
        return waited

    def _release_joins(self) -> None:
        """The server cannot see that a join is full, so neither that a deferred node's turn has come."""
        values = self.step.values
        others = [name for name in values if layout.target(name) and name not in self.deferred]
        is_busy = any(not layout.is_join(name) or values[name] == layout.joined(name) for name in others)
        if not is_busy and layout.TASKS not in values:
            for name in self.deferred & values.keys():
                if not layout.is_join(name) or values[name][0] == layout.joined(name):
                    values[name] = [values[name][0], True]


def decisions(graph: Graph, step: Step, task: Task, codec: Codec) -> list[Route] | None:
    """What the routers of a task that ran from `step` chose, if that can be known."""
    state = step.state
    if routes.branches(graph, task.node) and any(map(layout.is_unknown, state.values())):
        return None
    return routes.by_routers(graph, task.node, state, task.updates or (), step.number + 1, codec)
