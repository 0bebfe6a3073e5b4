"""What a user can ask of a run."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class RunOptions:
    pause_before: Iterable[str] = ()
    pause_after: Iterable[str] = ()
    pause_when: str | None = None
    """An expression. The run pauses after the step at which it becomes true."""
    single_step: bool = False
    recorded: Iterable[str] = ()
    """Nodes that answer from the recording. The run pauses where it has nothing that matches."""
    approve: bool = False
    """Pass a pause before a node that the last action made pending."""
    stream: bool = False
    """Have all models stream, so that `Run.tokens` shows each reply as it comes. It changes the requests."""
    replay_all: bool = False
    """Run the step's finished tasks again too. Otherwise those in `Snapshot.kept` keep their results."""
    allow: str | Iterable[str] = ()
    """Tools that run for real, recorded or not: their names, or `"*"` for all."""
    real_calls: Iterable[str] = ()
    """The ids of `upcoming_calls` that run for real this once, although they are recorded."""
    kept_breakpoints: bool = False
    """Also obey the breakpoints and recorded nodes that were set in the page, as they stand at each step."""
