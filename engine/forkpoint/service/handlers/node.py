"""One node or subagent of the diagram: its code, what is folded into it, and its steps."""

from collections.abc import Collection, Iterator

from forkpoint.graphs import code, diagram, topology
from forkpoint.graphs.middleware import hook_of
from forkpoint.graphs.program import Program, node_names
from forkpoint.graphs.topology import key_of, name_of, parts_of
from forkpoint.history.point import History
from forkpoint.history.timeline import Step
from forkpoint.history.visits import box_of, steps_of
from forkpoint.pregel.layout import END, START
from forkpoint.service.handlers.diagram import full_title, topology_for
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.requests.node import DescribeNode, NodeDetails, NodeGroup, NodeLink, NodeSource
from forkpoint.service.service import Service, handles


def _sources(program: Program | None, key: str) -> Iterator[NodeSource]:
    """The user's own code comes first."""
    box, node, agent = parts_of(key)
    graph = topology.boxes(program, [box]).get(box) if program and not agent else None
    if graph and node in node_names(graph):
        for each in sorted(code.source_of(graph.nodes[node].bound), key=lambda s: code.is_installed(s.file)):
            yield NodeSource(str(each.file), each.line, each.text)


def _related(key: str, keys: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each heading with a key that belongs under it."""
    folded = diagram.folded(keys)
    if key in folded:
        yield "It is middleware of", folded[key]
    for other in keys:
        box, node, agent = parts_of(other)
        if folded.get(other) == key and (hook := hook_of(node)):
            yield f"Middleware {hook.moment.replace('_', ' the ')}", other
        elif agent and key_of(box, node) == key:
            yield "It can call", other
        elif box == key and node not in (START, END):
            yield "Its middleware" if other in folded else "Its nodes", other


def _groups(key: str, keys: Collection[str]) -> tuple[NodeGroup, ...]:
    links: dict[str, list[NodeLink]] = {}
    for heading, other in _related(key, keys):
        node = "" if parts_of(other)[2] else name_of(other)
        links.setdefault(heading, []).append(NodeLink(other, diagram.title_of(other), node))
    return tuple(NodeGroup(heading, tuple(each)) for heading, each in links.items())


def _steps(history: History, key: str) -> list[Step]:
    """A subagent's steps are the starts of its calls."""
    box, _, agent = parts_of(key)
    if agent:
        box, key = key, key_of(key, START)
    steps = steps_of(history, name_of(key))
    if name_of(box) == box:
        return steps
    return [step for step in steps if box_of(history, history.entry(step.id, step.ns)) == box]


@handles
def describe_node(service: Service, request: DescribeNode) -> NodeDetails:
    key, thread = request.key, request.thread
    keys = dict.fromkeys(node.key for node in topology_for(service, thread)[0].nodes)
    program: Program | None = service.opened.loaded.program
    steps: list[Step] = []
    if thread is not None:
        history = service.opened.history(thread, is_urgent=True)
        program, steps = history.program, _steps(history, key)
    node = "" if parts_of(key)[2] else name_of(key)
    namesakes = (other for other in keys if other != key and name_of(other) == node)
    return NodeDetails(
        full_title(key),
        node,
        shared_with=tuple(full_title(other) for other in namesakes if not parts_of(other)[2]),
        groups=_groups(key, keys),
        sources=tuple(_sources(program, key)),
        steps=tuple(map(step_record, steps[: request.limit])),
        count=len(steps),
    )
