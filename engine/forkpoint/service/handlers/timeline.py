"""A thread's steps."""

from forkpoint.history.timeline import Step
from forkpoint.service.requests.timeline import DrawGraph, GraphDrawing, TimelineStep
from forkpoint.service.service import Service, handles


def step_record(step: Step) -> TimelineStep:
    return TimelineStep(**step._asdict(), time=step.time)


@handles
def draw_graph(service: Service, request: DrawGraph) -> GraphDrawing:
    drawn = (service.debugger if request.thread is None else service.thread(request.thread)).diagram()
    edges = tuple((start, end, element) for (start, end), element in drawn.edge_ids.items())
    return GraphDrawing(drawn.dot, dict(drawn.ids), edges)
