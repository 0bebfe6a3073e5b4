"""What to call the subagent or subgraph that a checkpoint belongs to."""

from forkpoint.graphs.callees import UNNAMED, Callee, callees, same_code
from forkpoint.history.point import History
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout


def subagent_name(history: History, entry: Entry) -> str:
    """Such as `researcher`. Empty where the subgraph has no name but that of the node which ran it."""
    if not entry.ns:
        return ""
    first = history.first_of_call(entry)
    key = f"subagent {first.id}"
    if key not in history.facts:
        history.facts[key] = _name(history, first)
    name: str = history.facts[key]
    return name


def _name(history: History, first: Entry) -> str:
    ledger, program, path = history.ledger, history.program, layout.node_path(first.ns)
    outer = ledger.enclosing(first)
    node = path[len(layout.node_path(outer.ns))] if outer else path[-1]
    graph = history.author(outer).graph if outer else None
    known: list[Callee] = []
    if program and graph:
        known = history.derived(("callees", id(graph), node), lambda: callees(program, graph, node))
    if known and not known[0].name:
        return ""
    stored = ledger.metadata(first).get(layout.AGENT_NAME)
    if stored and (outer is None or stored != ledger.metadata(outer).get(layout.AGENT_NAME)):
        return "" if stored == node else str(stored)
    if not known:
        return ""
    author = history.author(first).graph
    return next(
        (each.name for each in known if author and same_code(each.graph) == same_code(author)), UNNAMED
    )
