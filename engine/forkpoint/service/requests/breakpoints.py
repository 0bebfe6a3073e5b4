"""The breakpoints and recorded nodes that the workspace keeps for the graph."""

from typing import Literal

from forkpoint.service.records import Record, Request

NodeSwitch = Literal["before", "after", "recorded"]


class BreakpointList(Record):
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    recorded: tuple[str, ...] = ()
    when: str = ""


class ListBreakpoints(Request[BreakpointList]):
    """Cheap enough to poll."""


class SwitchBreakpoint(Request[None]):
    """It holds for the runs under way too, from their next step."""

    kind: NodeSwitch
    node: str
    is_on: bool = True


class PauseWhen(Request[None]):
    expression: str
    """Empty for no condition."""
    thread: str | None = None
    """Its states show the keys of subgraphs that the code does not reveal."""
