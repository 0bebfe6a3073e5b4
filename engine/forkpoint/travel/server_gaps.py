"""What an Agent Server does not give out of a snapshot is found out, or else nothing runs from a guess."""

from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task
from forkpoint.pregel import checkpoints, layout
from forkpoint.travel import changes
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings


def _gaps(point: Point) -> dict[str, Any]:
    found: dict[str, Any] = point.ledger.metadata(point.entry).get(layout.GAPS, {})
    return found


def _lacks_arguments(draft: Draft) -> bool:
    return any(layout.is_unknown(send.arg) for send in layout.sends(draft.checkpoint))


def _unknown_keys(values: dict[str, Any]) -> str:
    return ", ".join(f"`{layout.state_key(name)}`" for name in values if layout.is_unknown(values[name]))


def close(draft: Draft, settings: Settings, *, keeps_results: bool, is_target: bool) -> None:
    """Ask the routers for the arguments of `Send`s, and refuse a draft that still lacks anything."""
    point, gaps = draft.point, _gaps(draft.point)
    if _lacks_arguments(draft):
        changes.decide_again(draft, settings)
    if _lacks_arguments(draft):
        raise ForkpointError(
            'The server does not give out the arguments of this Send. Use "go to" or an earlier step.'
        )
    place = f" inside `{':'.join(point.path)}`" if point.path else ""
    if gaps.get("next") and not draft.restarts:
        raise ForkpointError(
            f"The server does not give out which nodes ran next{place}. "
            'Use "go to", or replay the enclosing step.'
        )
    if keys := _unknown_keys({name: draft.value(name) for name in draft.values}):
        # A finished subgraph's values count only if its task runs again, to reach its next call.
        is_called_again = f"{point.entry.ns}|1" in point.ledger.namespaces()
        if is_target or is_called_again or draft.tasks():
            raise ForkpointError(
                f"The server does not give out {keys}{place}. Set the value with an edit, "
                "or replay an earlier or enclosing step."
            )
    if keeps_results and gaps.get("progress"):
        raise ForkpointError(
            f"The server does not give out {' or '.join(gaps['progress'])}, so this step cannot go on from "
            "where it stopped. Replay all its tasks instead."
        )


def cannot_rerun(point: Point, task: Task) -> str:
    """Why the task cannot be given what it had on the server. Empty if it can."""
    if task.send and layout.is_unknown(task.send.arg):
        return "the server does not give out the argument of its Send"
    keys = _unknown_keys(checkpoints.values(point.checkpoint))
    return f"the server does not give out {keys}" if keys else ""


def cannot_compare(point: Point, task: Task) -> str:
    """Why a difference from the task's recorded writes proves nothing. Empty if it does."""
    return (
        "the server does not give out all that it wrote"
        if task.id in _gaps(point).get("inferred", ())
        else ""
    )
