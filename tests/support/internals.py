"""What the service reads from a thread or a snapshot, and the Python API does not give."""

from forkpoint.graphs import schema
from forkpoint.graphs.program import node_names
from forkpoint.history import branches, groups, lanes, state, status
from forkpoint.history.tasks import tasks_of
from forkpoint.service.service import Service
from forkpoint.values.plain import plain


def ask(debugger, request):
    return Service(debugger).ask(request)


def nodes(debugger):
    return [*dict.fromkeys(node for program in debugger._opened.programs for node in program.nodes)]


def load_error(debugger):
    return debugger._opened.loaded.error


def rows(thread):
    return lanes.rows(thread.timeline())


def rows_inside(thread, step_id):
    snapshot = thread.snapshot(step_id)
    history, step = snapshot._point.history, snapshot.step
    found = groups.leading_to(history, step) + groups.left_at(history, step)
    return lanes.rows([each for group in found for each in group.steps])


def branch(thread, step_id):
    """The steps from the root, through this one, to the tip of its lane."""
    steps = thread.timeline()
    return lanes.branch_to(steps, lanes.tip_below(steps, step_id))


def names(thread):
    return branches.names(thread._history)


def stored(snapshot):
    """The state by key as JSON data, read as the viewers read it, without building the state's class."""
    point = snapshot._point
    return plain(state.keyed(point), point.codec.thaw)


def outermost(snapshot):
    return next(iter(snapshot.enclosing), snapshot)


def made_by(snapshot):
    """The tasks of the step that made it."""
    parent = snapshot._point.parent if snapshot.step.kind == "loop" else None
    return [status.report(parent, task) for task in tasks_of(parent)] if parent else []


def missing_nodes(snapshot):
    return status.missing_nodes(snapshot._point)


def graph_doubt(snapshot):
    return snapshot._point.author.doubt


def graph_nodes(snapshot):
    graph = snapshot._point.graph
    return node_names(graph) if graph else []


def fields(snapshot):
    return schema.state_fields(snapshot._point.graph)
