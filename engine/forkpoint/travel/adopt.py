"""Fits a thread of an Agent Server to the local graph and its subgraphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from langgraph.pregel import Pregel

from forkpoint.graphs.program import Graph, Program, agent_name
from forkpoint.pregel import layout
from forkpoint.sources.agent_server.checkpoints import Namespace, by_channel
from forkpoint.sources.agent_server.history import Caller, History, Json
from forkpoint.sources.agent_server.steps import Step, Task
from forkpoint.sources.rows import Stored
from forkpoint.values.codec import Codec

ProgramFor = Callable[[str, Mapping[str, Any]], Program | None]
"""The local graph of a thread, given its id and its newest metadata. None if it is another graph's."""


def adopt(program_for: ProgramFor, codec: Codec, history: History) -> list[Stored]:
    snapshots = history.snapshots("")
    if not snapshots:
        return []
    program = program_for(history.thread, snapshots[-1]["metadata"] or {})
    graph = program.graph if program else None
    return [*_with_subgraphs(Namespace(history, snapshots, graph, codec), program, is_found=True)]


def _with_subgraphs(outer: Namespace, program: Program | None, *, is_found: bool) -> Iterator[Stored]:
    """`is_found` says whether the server knows the namespace's graph. It reads any other as the root's."""
    yield from outer.rows()
    tasks: dict[Caller, tuple[Step, Task, tuple[str, ...]]] = {}
    for step in outer.steps.values():
        for task in step.tasks:
            if task.node != layout.START:
                tools = _tools(step, task)
                is_finished = task.updates is not None
                is_likely = not is_finished or bool(
                    task.told.get("checkpoint") or task.told.get("interrupts")
                )
                ns = layout.task_ns(outer.ns, task.node, task.id)
                tasks[Caller(ns, (task.node, tools), is_likely, is_finished)] = step, task, tools
    for caller, snapshots in outer.history.subgraphs([*tasks]):
        step, task, tools = tasks[caller]
        node = outer.graph.nodes.get(task.node) if outer.graph else None
        found = is_found and bool(task.told.get("checkpoint") or (node and node.subgraphs))
        graph = reader = None
        if program and outer.graph and node:
            graph = _author(program.inside(outer.graph, task.node, through=tools), snapshots)
            # Of several graphs in one node, the server knows only the first.
            first = next((each for each in node.subgraphs if isinstance(each, Pregel)), graph)
            reader = first if found else program.graph
        asked = outer.questions.asked(step, task)
        inner = Namespace(outer.history, snapshots, graph, outer.codec, reader=reader, passed_on=asked)
        yield from _with_subgraphs(inner, program, is_found=found)


def _tools(step: Step, task: Task) -> tuple[str, ...]:
    """The tools that a task was sent, or whose results it wrote."""
    sends = layout.sends(step.checkpoint)
    index = task.send_index
    sent = layout.sent_calls(sends[index].arg) if index is not None and index < len(sends) else []
    lists = by_channel(task.told.get("result")).values()
    results = [item for value in lists if isinstance(value, list) for item in value if isinstance(item, dict)]
    names = [call["name"] for call in sent] or [
        item.get("name") for item in results if item.get("type") == "tool"
    ]
    return tuple(sorted({name for name in names if name}))


def _author(graphs: Sequence[Graph], snapshots: Sequence[Json]) -> Graph | None:
    """A graph of the shape that wrote these snapshots. Only its nodes, edges and types are used."""
    name = (snapshots[0]["metadata"] or {}).get(layout.AGENT_NAME)
    graphs = [graph for graph in graphs if name and agent_name(graph) == name] or graphs
    if len(graphs) > 1:
        ran = {task["name"] for each in snapshots for task in each["tasks"]}
        graphs = [graph for graph in graphs if ran <= graph.nodes.keys()]
    shapes = {(frozenset(graph.nodes), frozenset(graph.channels)) for graph in graphs}
    return graphs[0] if len(shapes) == 1 else None
