"""The graph as a picture."""

from forkpoint.graphs import diagram, topology
from forkpoint.history import timeline
from forkpoint.history.point import History
from forkpoint.service.requests.diagram import DiagramDrawing, DrawDiagram
from forkpoint.service.service import Service, handles


def _travelled(history: History) -> topology.Topology:
    """The graph with the edges that this thread took. With no graph, only what its steps show."""
    steps = {step.id: step for step in timeline.timeline(history)}
    pairs = {
        (steps[step.parent_id].nodes, step.nodes)
        for step in steps.values()
        if step.kind == "loop" and step.parent_id in steps and steps[step.parent_id].kind == "loop"
    }
    return topology.topology(history.program, pairs)


@handles
def draw_diagram(service: Service, request: DrawDiagram) -> DiagramDrawing:
    if request.thread is None:
        drawn = diagram.draw(topology.topology(service.opened.loaded.program, ()))
    else:
        history = service.opened.history(request.thread, is_urgent=True)
        drawn = history.derived("diagram", lambda: diagram.draw(_travelled(history)))
    edges = tuple((start, end, element) for (start, end), element in drawn.edge_ids.items())
    return DiagramDrawing(drawn.dot, dict(drawn.ids), edges)
