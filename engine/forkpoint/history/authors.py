"""Which of the user's graphs wrote a subgraph's checkpoint.

LangGraph stores only the node that ran it, and one node may run many graphs of one shape: a tool node
runs every subagent. They are told apart by the agent's name, the tool that was called, and the nodes that
ran. Where those leave a doubt, no graph is chosen, since another agent's prompt and tools would be used.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.graphs.program import Graph, Program, agent_name, fits
from forkpoint.history.ledger import Ledger
from forkpoint.history.tree import Entry
from forkpoint.messages import turns
from forkpoint.pregel import checkpoints, layout


class Author(NamedTuple):
    graph: Graph | None
    doubt: str = ""
    """Why there is no graph."""


def first_of_call(ledger: Ledger, entry: Entry, known: dict[str, Entry]) -> Entry:
    """Where the subgraph began the call that this checkpoint, or the one it was forked from, is part of.

    `known` holds earlier results, so that stepping through a long call walks its ancestry once.
    """
    passed, first = [], entry
    for each in ledger.ancestry(entry):
        passed.append(each.id)
        first = known.get(each.id, each)
        if each.id in known or (layout.is_memory(each.ns) and ledger.kind(each) == "input"):
            break
    known.update(dict.fromkeys(passed, first))
    return first


def author_of(program: Program, ledger: Ledger, first: Entry, outer_graph: Graph | None) -> Author:
    """`first` begins a subgraph's call. `outer_graph` is that of the snapshot which ran it, if known."""
    path, outer = layout.node_path(first.ns), ledger.enclosing(first)
    node, *task_names = path[len(layout.node_path(outer.ns)) :] if outer else path[-1:]
    if outer and outer_graph:
        graphs = program.inside(outer_graph, node)
        if graphs and outer_graph.nodes[node].bound is graphs[0]:
            return Author(graphs[0])
        called = task_names[-1:] or _called_tools(ledger, first, outer)
        graphs = program.inside(outer_graph, node, through=called)
    else:
        graphs = [graph for place, graph in program.graphs if place == path]
    metadata = ledger.metadata(first)
    name = metadata.get(layout.AGENT_NAME)
    inherited = ledger.metadata(outer).get(layout.AGENT_NAME) if outer else None
    named = [graph for graph in graphs if name and agent_name(graph) == name]
    if name not in (None, inherited) and named:
        graphs = named
        if len(_distinct(graphs)) == 1:
            # The name holds even if the agent's code has changed since.
            return Author(graphs[0])
    elif name:
        graphs = [graph for graph in graphs if (agent_name(graph) or inherited) == name]
    elif metadata.get("ls_integration"):
        # Packages that write this also write the name of an agent that has one.
        graphs = [graph for graph in graphs if not agent_name(graph)]
    graphs = _by_shape(_distinct(graphs), ledger, first)
    if len(graphs) == 1:
        return Author(graphs[0])
    place = ":".join(path)
    if graphs:
        return Author(
            None,
            f"`{place}` can run {len(graphs)} graphs of this shape, and the thread does not say which one "
            'this is. For new threads, give each a name: create_agent(name="...") or '
            'graph.with_config(metadata={"lc_agent_name": "..."}).',
        )
    what = f"agent `{name}`" if name not in (None, inherited) else "graph"
    return Author(None, f"The {what} that `{place}` ran cannot be found in the node's code.")


def _distinct(graphs: list[Graph]) -> list[Graph]:
    """`with_config` makes a copy that runs the same code."""
    return [*{tuple(id(node.bound) for node in g.nodes.values()): g for g in reversed(graphs)}.values()]


def _by_shape(graphs: list[Graph], ledger: Ledger, first: Entry) -> list[Graph]:
    """The call's last checkpoint names every node and key that was used."""
    if not graphs:
        return []
    last, seen = first, {first.id}
    while later := [e for e in ledger.children(last) if e.id not in seen and _goes_on(ledger, e)]:
        last = later[0]
        seen.add(last.id)
    try:
        checkpoint = ledger.checkpoint(last, ledger.codec.packed)
    except DamagedError:
        checkpoint = ledger.checkpoint(first, ledger.codec.packed)
    graphs = [graph for graph in graphs if fits(graph, checkpoint)]
    return [graph for graph in graphs if _took_its_edges(graph, checkpoint)] or graphs


def _goes_on(ledger: Ledger, child: Entry) -> bool:
    """Whether the child is part of its parent's call. Only a subgraph's memory holds several calls."""
    return not layout.is_memory(child.ns) or ledger.kind(child) != "input"


def _took_its_edges(graph: Graph, checkpoint: Mapping[str, Any]) -> bool:
    edges = getattr(getattr(graph, "builder", None), "edges", ())
    return all(
        layout.trigger(end) in checkpoints.versions(checkpoint)
        for start, end in edges
        if checkpoints.seen(checkpoint).get(start) and end != layout.END
    )


def _called_tools(ledger: Ledger, first: Entry, outer: Entry) -> list[str]:
    """The tools that the enclosing task was asked to call; just one if the metadata names the call."""
    try:
        checkpoint = ledger.checkpoint(outer, ledger.codec.packed)
    except DamagedError:
        return []
    calls = {}
    for index, send in enumerate(layout.sends(checkpoint)):
        if layout.send_id(checkpoint, outer.ns, ledger.step(outer), send.node, index) in first.ns:
            calls = {call.id: call.name for call in turns.sent(send.arg)}
    for value in () if calls else checkpoints.values(checkpoint).values():
        turn = turns.last_turn(value, ledger.codec.thaw)
        if not turn.answered:
            calls |= {call.id: call.name for call in turn.calls}
    own = ledger.metadata(first).get(layout.TOOL_CALL_ID)
    return [calls[own]] if own in calls else [*calls.values()]
