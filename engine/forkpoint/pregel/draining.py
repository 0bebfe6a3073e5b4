"""Stops a run between two steps, as a pause compiled into the graph does.

LangGraph's own `RunControl` came with 1.2, and its per-call `interrupt_before` would replace the graph's
pauses, approval gates included.
"""

from collections.abc import Callable
from typing import Any

from langgraph.errors import GraphInterrupt

KEY = "__forkpoint_drain"
"""Where a run's `configurable` has its `Drain`. Subgraphs inherit it."""


class Drain:
    def __init__(self) -> None:
        self.is_requested = False

    def request_drain(self) -> None:
        """The tasks under way finish, and no further step begins."""
        self.is_requested = True


def tick(loop: Any, original: Callable[..., bool]) -> bool:
    has_work, drain = original(loop), loop.config["configurable"].get(KEY)
    # A subgraph that does not save as it goes would begin again, so it finishes and its parent stops.
    can_go_on = not loop.is_nested or (loop.checkpointer is not None and loop.durability != "exit")
    if has_work and drain and drain.is_requested and can_go_on:
        loop.status = "interrupt_before"
        raise GraphInterrupt
    return has_work
