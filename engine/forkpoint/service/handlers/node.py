"""One node: its code and its steps."""

from forkpoint.graphs import code
from forkpoint.graphs.program import node_names
from forkpoint.history.point import Point
from forkpoint.service.handlers.timeline import step_record
from forkpoint.service.requests.node import DescribeNode, NodeDetails, NodeSource
from forkpoint.service.service import Service, handles


def _sources(point: Point, node: str) -> list[code.SourceCode]:
    """A node's code. Where `outer:inner` fits several graphs, that of the one this snapshot lies in."""
    *path, name = node.split(":")
    own = [each.graph for each in point.nesting if each.path == tuple(path) and each.graph]
    graphs = point.history.program.graphs if point.history.program else []
    found = own or [graph for place, graph in graphs if place == tuple(path)]
    bound = [graph.nodes[name].bound for graph in found if name in node_names(graph)]
    return [*dict.fromkeys(source for each in bound for source in code.source_of(each))]


@handles
def describe_node(service: Service, request: DescribeNode) -> NodeDetails:
    snapshot = service.snapshot(request.place)
    steps = snapshot.thread.steps_of(request.node)
    sources = (
        NodeSource(str(each.file), each.line, each.text) for each in _sources(snapshot._point, request.node)
    )
    return NodeDetails(tuple(sources), tuple(map(step_record, steps[: request.limit])), len(steps))
