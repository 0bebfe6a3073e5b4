"""Makes `durability="sync"` work for a subgraph that was compiled with `checkpointer=False`.

Such a subgraph inherits the setting, and after each step waits for a checkpoint that it never began to
store, which raises an `AttributeError`. Libraries such as trustcall run these inside a user's nodes.
"""

from collections.abc import Generator
from typing import Any

from langgraph.pregel._loop import PregelLoop


class _NothingToWaitFor:
    def result(self) -> None:
        pass

    def __await__(self) -> Generator[Any, None, None]:
        yield from ()


def mend() -> None:
    """Give the missing attribute a default. A loop that does store checkpoints sets its own."""
    PregelLoop._put_checkpoint_fut = _NothingToWaitFor()  # type: ignore[assignment]
