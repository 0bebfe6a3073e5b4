"""pdb in a node. The engine runs it, and the front passes on what is typed."""

from forkpoint.service.records import Record, Request


class DueTask(Record):
    node: str
    """As `outer:inner`."""
    about: str
    """Its tool calls or its `Send`'s argument, which tell it from others of its node."""
    snapshot: str
    index: int
    """Among the tasks of that snapshot."""
    is_outer: bool
    """It halted inside a subgraph, whose tasks are listed too."""


class ListDueTasks(Request[list[DueTask]]):
    """Refused if there are none."""

    thread: str
    snapshot: str | None


class PdbTurn(Record):
    handle: str
    text: str
    """What pdb has written. With no `outcome`, its last line is the prompt."""
    outcome: str = ""
    """`finished`, `failed`, `paused` or `quit`, once the session is over."""
    remarks: tuple[str, ...] = ()
    output: str = "null"
    """The node's update as JSON."""
    next: tuple[str, ...] = ()


class StartPdb(Request[PdbTurn]):
    """The engine is of no other use afterwards."""

    thread: str
    snapshot: str
    task: int
    """As `DueTask.index`."""
    allow: tuple[str, ...] = ()


class TypeInPdb(Request[PdbTurn]):
    handle: str
    line: str | None
    """None for the end of input."""
