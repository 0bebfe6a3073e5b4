"""How the engine itself stands: what it runs on, whether it has the graph, and whether that is current."""

import dataclasses

from forkpoint.service.records import Record, Request


class EngineStatus(Record):
    interpreter: str
    """The path of the Python that runs the graph."""
    python: str
    langgraph: str
    generation: str
    """Changes whenever the graph has been loaded anew."""
    has_graph: bool
    load_error: str = ""
    load_traceback: str = ""
    read_only: str = ""
    """Why history can only be read on this version of LangGraph."""
    is_stale: bool = False
    """The user's files have changed since they were loaded. A reload waits for the runs under way."""
    is_busy: bool = False
    """A run or a repeat is under way, or a node of a stopped run has not returned."""
    stuck: tuple[str, ...] = ()
    """The threads in which a stopped node goes on, and only the end of the process would end it."""
    process: tuple[int, float] = (0, 0.0)
    """As the workspace's log of runs names this process."""
    debug_port: int = 0
    """Where debugpy listens for this process, if anywhere. The front leads editors there."""
    held: tuple[str, ...] = ()
    """The places at which an editor holds the user's code."""


class GetStatus(Request[EngineStatus]):
    pass


class Refresh(Request[EngineStatus]):
    """Load the graph anew if its files have changed and nothing is running. Cheap enough to poll."""

    is_replaceable: bool = False
    """The sender reloads by a new process, so this one only takes up a change that none could open with."""


class Handover(Request[None]):
    """What an engine passes to the next one, since the workspace must not hold it."""

    source_password: str = dataclasses.field(default="", repr=False)
    undo: str = ""
    """The deleted branches that can be brought back."""
    check: str = dataclasses.field(default="", repr=False)
    """The results of the newest check."""


class GetHandover(Request[Handover]):
    pass
