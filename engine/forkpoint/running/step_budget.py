"""The steps that a recorded run had taken, so that a replay sees the same `remaining_steps`."""

import itertools

from langgraph.channels import BaseChannel

from forkpoint.graphs.program import Graph
from forkpoint.history.point import Point
from forkpoint.history.tasks import inner_heads, tasks_of
from forkpoint.pregel import checkpoints, layout


def managed_keys(graph: Graph) -> list[str]:
    """The state's keys that LangGraph works out for each step, such as `remaining_steps`."""
    return [name for name, spec in graph.channels.items() if not isinstance(spec, BaseChannel)]


def steps_spent(point: Point) -> int:
    """How many steps the run that passed this snapshot had taken. Only `remaining_steps` shows that."""
    graph, ledger = point.graph, point.ledger
    if graph is None or not managed_keys(graph):
        return 0
    if point.entry.is_fork and (parent := point.parent) and point.entry.origin:
        return 0 if point.entry.origin.action == "answer" else steps_spent(parent)
    child = next((each for each in ledger.children(point.entry) if ledger.kind(each) == "loop"), None)
    if child is None:
        return 0
    branch = [child, *ledger.ancestry(point.entry)]
    resumed = (
        checkpoints.seen(decode(ledger.codec.packed)).get(layout.INTERRUPT)
        for decode in ledger.checkpoints(branch, ())
    )
    for spent, (entry, (later, earlier)) in enumerate(
        zip(branch[1:], itertools.pairwise(resumed), strict=True)
    ):
        if later != earlier or entry.is_fork:
            return spent + (steps_spent(point.history.at(entry)) if entry.is_fork else 0)
        if ledger.kind(entry) == "input":
            return spent + 1
    return 0


def spent_at(start: Point) -> dict[str, int]:
    """For the snapshot that a run begins at, and the subgraphs under way in it."""
    found = {start.entry.id: steps_spent(start)}
    for task in tasks_of(start) if len(start.ledger.namespaces()) > 1 else ():
        for head in inner_heads(start, task):
            found |= spent_at(head)
    return found
