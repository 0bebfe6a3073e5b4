"""A run as a script sees it: its progress, stopping it, and waiting for its snapshot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forkpoint import background
from forkpoint.running import execution as executing

if TYPE_CHECKING:
    from forkpoint.api.thread import Snapshot, Thread


class Run:
    """A run that goes on in the background."""

    def __init__(self, thread: Thread, execution: executing.Execution) -> None:
        self.thread, self._execution = thread, execution

    @property
    def is_done(self) -> bool:
        return self._execution.done.is_set()

    @property
    def head_id(self) -> str:
        """The newest snapshot so far. Empty until a new thread has its first."""
        return self._execution.head_id

    @property
    def steps(self) -> int:
        return self._execution.steps

    @property
    def tokens(self) -> str:
        """The end of the reply that a model is streaming. `RunOptions(stream=True)` makes all stream."""
        return self._execution.tokens

    def stop(self) -> None:
        """Cancel the tasks under way. Finished ones are kept, and the run can be continued."""
        self._execution.stop()

    def finishes_within(self, seconds: float) -> bool:
        return self._execution.done.wait(seconds)

    def wait(self) -> Snapshot:
        """The root graph's snapshot where the run stopped. A node's failure is its `error`."""
        try:
            background.wait_for(self._execution.done)
        except KeyboardInterrupt:
            self.stop()
            raise
        if self._execution.failure:
            raise self._execution.failure
        return self.thread.snapshot(self._execution.stop_id)
