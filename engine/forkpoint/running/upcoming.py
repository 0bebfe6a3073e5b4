"""The tool calls that a run from a snapshot begins with, and what will happen to each."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from forkpoint.graphs.program import Graph, node_names
from forkpoint.graphs.topology import edges_of
from forkpoint.history import status
from forkpoint.history.point import History, Point
from forkpoint.history.tasks import Task, inner_heads, is_open, tasks_of
from forkpoint.history.timeline import Step, step_of
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.running.recording import Recording
from forkpoint.running.results import Caller, caller_of

HELD = "held"
"""The event for a call before which a run paused."""
_STEPS_BACK = 40


@dataclass(frozen=True)
class Upcoming:
    """A tool call that has no result yet."""

    call: ToolCall
    key: str
    """The state key of its messages, if it has one."""
    already_ran: bool
    """The same tool ran with the same arguments somewhere in this thread."""
    recorded: bool = False
    """It will answer from the recording. Otherwise it runs for real."""
    held: bool = False
    """The last run paused before it."""
    node: str = ""
    """The node that makes it, as `outer:inner`."""
    snapshot_id: str = ""
    """The snapshot of that node's own graph."""
    signature: str = ""


@dataclass(frozen=True)
class _Due:
    call: ToolCall
    caller: Caller
    point: Point
    held: str = ""
    """The signature of a held call, whose arguments may be masked here."""


def upcoming(point: Point, history: History, *, replays: bool) -> list[Upcoming]:
    """`history` is the saved thread, which a preview's own is not. `replays` says that it uses recordings."""
    due = [*_due(point)]
    if not due:
        return []
    recording, keeps = Recording.of(history), is_open(point)
    signatures = [each.held or calls.signature(each.call) for each in due]
    keys = {each.call.id: each.key for each in calls.open_calls(point)}
    found = []
    for position, (each, signature) in enumerate(zip(due, signatures, strict=True)):
        result = None
        if replays and not each.held:
            before = recording.before(point, signature, each.caller, own_step=keeps)
            lanes = [result.caller.lane for result in before]
            lanes += [due[n].caller.lane for n in range(position) if signatures[n] == signature]
            result = recording.next_result(point, each.call, each.caller, lanes, ())
        is_recorded = result is not None and result.together <= {*signatures}
        found.append(
            Upcoming(
                each.call,
                keys.get(each.call.id, ""),
                already_ran=recording.has(signature),
                recorded=is_recorded,
                held=bool(each.held),
                node=each.caller.node,
                snapshot_id=each.point.entry.id,
                signature=signature,
            )
        )
    acting = {d.caller.node for d, each in zip(due, found, strict=True) if not each.recorded and _is_one(d)}
    return [replace(each, recorded=False) if each.node in acting else each for each in found]


def _is_one(due: _Due) -> bool:
    """Whether its node makes all of its calls or none."""
    program, graph = due.point.history.program, due.point.graph
    return bool(
        program and graph and calls.runs_functions(program, graph, due.caller.node.rpartition(":")[2])
    )


def _unfinished(point: Point) -> list[Task]:
    given_by_hand, keeps = status.held(point)[0], is_open(point)
    return [t for t in tasks_of(point) if t.path not in given_by_hand and not (keeps and t.finished)]


def _due(point: Point) -> Iterator[_Due]:
    tasks, others = _unfinished(point), []
    goes_on = is_open(point) and bool(tasks)
    events = point.ledger.layers[0].events(point.ledger.thread, [HELD], point.entry.id) if goes_on else []
    for task in tasks:
        heads = inner_heads(point, task) if goes_on and len(point.ledger.namespaces()) > 1 else []
        notes = [point.codec.fresh(event.blob) for event in events if event.task_id == task.id]
        latest = [note for note in notes if note["run"] == notes[-1]["run"]]
        is_tools = calls.is_tool_node(point, task.node) or calls.sent_to(point, task)
        own = calls.due_to(point, task) if is_tools else []
        entered = {each.ledger.metadata(each.entry).get(layout.TOOL_CALL_ID) for each in heads}
        known = entered | {note["id"] for note in latest}
        for head in heads:
            yield from _due(head)
        for call in own:
            if call.id not in known and not (heads and len(own) == 1):
                yield _Due(call, caller_of(point, task), point)
        for note in latest:
            call = ToolCall(note["name"], note["args"], note["id"])
            yield _Due(call, caller_of(point, task), point, note["signature"])
        if not (is_tools or heads or latest):
            others.append(task)
    if len(others) == len(tasks):
        yield from _on_their_way(point, others)


def _on_their_way(point: Point, tasks: list[Task]) -> Iterator[_Due]:
    """Open calls that middleware, a review or a node of the user's own stands before."""
    asked = calls.open_calls(point) if tasks else []
    if asked and (node := _runner(point, {task.node for task in tasks})):
        for position, each in enumerate(asked):
            runs = next((t for t in tasks if t.node == node), Task("", node, "", layout.send_path(position)))
            yield _Due(each.call, caller_of(point, runs), point)


def _runner(point: Point, due: set[str]) -> str | None:
    """The node that will make the open calls. None if the way leads back to the model that asked for them."""
    asking, graph = _asking_step(point), point.graph
    makers = {*asking.nodes}
    if point.entry.origin and point.entry.origin.action == "act_as" and makers & {*point.entry.origin.nodes}:
        makers -= due
    reached = [*(due - makers)]
    tool_nodes = [node for node in node_names(graph) if calls.is_tool_node(point, node)] if graph else []
    if graph and not tool_nodes and asking.nested and not _may_call(point, graph, makers):
        # A subgraph may end on a call that only says that it is done.
        return None
    if not graph or not tool_nodes:
        return min(reached, default=None)
    for node in reached:
        if node in tool_nodes:
            return node
        reached += [end for end in _successors(graph, node) if end not in makers and end not in reached]
    return next((node for node in reached if _writes_results(point, graph, node)), None)


def _may_call(point: Point, graph: Graph, makers: set[str]) -> bool:
    program, others = point.history.program, {*node_names(graph)} - makers
    return program is None or any(calls.may_make_calls(program, graph, node) for node in others)


def _writes_results(point: Point, graph: Graph, node: str) -> bool:
    """A node that stands in for the tools, such as one that asks a person."""
    program = point.history.program
    names = program.names_in(graph, node) if program and node in graph.nodes else set()
    return not names.isdisjoint({"ToolMessage", "tool_call_id"})


def _successors(graph: Graph, node: str) -> list[str]:
    """A router or a `Command` that does not declare its ends may lead anywhere."""
    ends = [edge.end for edge in edges_of(graph) if edge.start == node]
    routers = getattr(getattr(graph, "builder", None), "branches", {}).get(node, {}).values()
    is_known = (ends or node == layout.END) and all(router.ends for router in routers)
    return [*dict.fromkeys(ends)] if is_known else node_names(graph)


def _asking_step(point: Point) -> Step:
    """The step since which calls have been open."""
    first = point
    for entry in itertools.islice(point.ledger.ancestry(point.entry), 1, _STEPS_BACK):
        earlier = Point(point.history, entry)
        if not calls.open_calls(earlier):
            break
        first = earlier
    return step_of(first)


def calls_are_due(point: Point) -> bool:
    """Whether the chat's open calls are still to be answered."""
    return next(_due(point), None) is not None
