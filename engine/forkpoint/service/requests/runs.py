"""Starting runs, following them and stopping them."""

from forkpoint.service.records import Place, Record, Request


class RunSetup(Record):
    """The fields of `RunOptions`."""

    pause_before: tuple[str, ...] = ()
    pause_after: tuple[str, ...] = ()
    pause_when: str = ""
    single_step: bool = False
    recorded: tuple[str, ...] = ()
    approve: bool = False
    stream: bool = False
    replay_all: bool = False
    allow: tuple[str, ...] = ()
    real_calls: tuple[str, ...] = ()
    kept_breakpoints: bool = False


class RunState(Record):
    handle: str
    thread: str
    head: str
    """The newest snapshot so far. Empty until a new thread has its first."""
    is_done: bool
    steps: int = 0
    tokens: str = ""
    """The end of the reply that a model is streaming."""
    failure: str = ""
    """Why the run's end could not be recorded. A node's failure is not this, but its snapshot's error."""
    number: int = 0
    """In the workspace's log of runs. Unlike the handle, it is the same in every engine."""


class Launch(Request[RunState]):
    """Replay or continue."""

    place: Place
    setup: RunSetup


class Follow(Request[RunState]):
    """A run that has ended can be followed in a later engine too."""

    handle: str
    patience: float = 0
    """How many seconds to wait for the run's end."""


class RunsOf(Request[list[RunState]]):
    """The runs under way in a thread, or with no thread in all."""

    thread: str | None = None


class Stop(Request[list[RunState]]):
    """Stop a thread's runs, wait a moment, and give how each then stands."""

    thread: str


class RecordEnding(Request[list[RunState]]):
    """Tell a new engine how the former one ended. Gives the runs that ended with it, oldest first."""

    process: tuple[int, float]
    ending: str
    """Such as `exited with code 3`."""
    stopped: tuple[str, ...] = ()
    """The threads for whose Stop it was ended. With none, its runs have failed."""
