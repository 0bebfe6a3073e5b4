"""The tool calls in a state or a `Send`: which are open, and which of them are the same call."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from langgraph.types import Send

from forkpoint.graphs import code
from forkpoint.graphs.program import Graph, Program
from forkpoint.history import state
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task
from forkpoint.messages import chat, turns
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import checkpoints
from forkpoint.values.plain import Thaw, brief_call, plain, untouched

EDITS = "hitl_edited_tool_calls"
"""Where `HumanInTheLoopMiddleware` keeps a reviewer's edits. The message keeps the model's own call."""
_LIBRARIES = ("langchain_core.", "langchain.", "langgraph.")


class Asked(NamedTuple):
    call: ToolCall
    key: str
    """The state key of its messages."""
    is_open: bool = True
    """No result follows it."""


def signature(call: ToolCall) -> str:
    """Equal for calls of one tool with the same arguments. It does not reveal them."""
    text = json.dumps([call.name, plain(call.args)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def needs(call: ToolCall) -> str:
    return f"needs {brief_call(call, 120)}"


def as_edited(call: ToolCall, values: Mapping[str, Any]) -> ToolCall:
    """The call that will be made in place of the model's."""
    edits = values.get(EDITS)
    edit = edits.get(call.id) if isinstance(edits, dict) else None
    return ToolCall(edit["name"], edit["args"], call.id) if edit else call


def latest(values: Mapping[str, Any], thaw: Thaw = untouched) -> list[Asked]:
    """For each chat, the calls of its last message that is no result."""
    found = []
    for key, value in values.items():
        turn = turns.last_turn(value, thaw)
        found += [Asked(as_edited(call, values), key, call.id not in turn.answered) for call in turn.calls]
    return found


def open_calls(point: Point) -> list[Asked]:
    return [each for each in latest(state.keyed(point), point.codec.thaw) if each.is_open]


def sent_to(point: Point, task: Task) -> list[ToolCall]:
    """The calls that a `Send` hands to the task."""
    sent = turns.sent(task.send.arg) if task.send else []
    return [as_edited(call, checkpoints.values(point.checkpoint)) for call in sent]


def due_to(point: Point, task: Task) -> list[ToolCall]:
    """The calls that the task would make, if it is one that runs tools."""
    if sent := sent_to(point, task):
        return sent
    given = point.codec.thaw(task.send.arg) if task.send else state.keyed(point)
    asked = latest(given, point.codec.thaw) if isinstance(given, Mapping) else []
    # A `ToolNode` does not look for results that are there already.
    return [each.call for each in asked if each.is_open or is_tool_node(point, task.node)]


def is_tool_node(point: Point, node: str) -> bool:
    nodes = point.graph.nodes if point.graph else {}
    return node in nodes and hasattr(nodes[node].bound, "tools_by_name")


def answers_by_hand(program: Program, graph: Graph, node: str) -> bool:
    """Whether the node's code answers tool calls with no tool or graph, so that no hook sees it act."""
    if node not in graph.nodes:
        return False
    items = program.mentions(graph, node)
    names = _own_names(items)
    reads, answers = names & {"tool_calls", "args"}, names & {"ToolMessage", "tool_call_id"}
    return bool(reads and answers) and not any(map(code.is_tool_or_graph, items))


def answered_by_hand(point: Point, task: Task) -> list[ToolCall]:
    """The calls for which a finished task gave a result, if its node may be a review and no tool node."""
    program, graph = point.history.program, point.graph
    written = messages_in(point.codec.shared(write.blob) for write in task.output)
    answered = {message.call_id for message, _ in written if message.call_id}
    if not (answered and program and graph and answers_by_hand(program, graph, task.node)):
        return []
    if runs_functions(program, graph, task.node):
        return []
    return [call for call in due_to(point, task) if call.id in answered]


def runs_functions(program: Program, graph: Graph, node: str) -> bool:
    """Whether it is surely the tool node. Beside a `ToolNode`, or with a question, it may be a review."""
    return (
        answers_by_hand(program, graph, node)
        and not any(hasattr(each.bound, "tools_by_name") for each in graph.nodes.values())
        and "interrupt" not in _own_names(program.mentions(graph, node))
    )


def may_make_calls(program: Program, graph: Graph, node: str) -> bool:
    """Whether the node's own code has anything to do with tool calls, tools or subgraphs."""
    items = program.mentions(graph, node)
    has_names = not _own_names(items).isdisjoint({"tool_calls", "ToolMessage", "tool_call_id"})
    return has_names or any(map(code.is_tool_or_graph, items))


def _own_names(items: Iterable[Any]) -> set[str]:
    own = [item for item in items if not str(getattr(item, "__module__", "")).startswith(_LIBRARIES)]
    return {name for item in own for name in code.names_of(item)}


def messages_in(values: Iterable[Any]) -> Iterator[tuple[chat.Message, Any]]:
    """Each message in some writes, as read and as it is, down to those in a dict or a `Send`."""
    for value in values:
        if message := chat.read(value):
            yield message, value
        elif isinstance(value, Send):
            yield from messages_in([value.arg])
        elif isinstance(value, list | tuple | dict):
            yield from messages_in(value.values() if isinstance(value, dict) else value)
