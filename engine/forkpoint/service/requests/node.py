"""One node or subagent of the diagram: its code, what is folded into it, and its steps."""

from forkpoint.service.records import Record, Request
from forkpoint.service.requests.timeline import TimelineStep


class NodeSource(Record):
    file: str
    line: int
    text: str


class NodeLink(Record):
    key: str
    title: str
    node: str
    """Its name for a breakpoint. Empty for a subagent."""


class NodeGroup(Record):
    heading: str
    links: tuple[NodeLink, ...]


class NodeDetails(Record):
    title: str
    node: str = ""
    """Its name for a breakpoint. Empty for a subagent."""
    shared_with: tuple[str, ...] = ()
    """The other subagents' nodes that go by that name."""
    groups: tuple[NodeGroup, ...] = ()
    """Its middleware, its subagents, and the nodes inside it."""
    sources: tuple[NodeSource, ...] = ()
    steps: tuple[TimelineStep, ...] = ()
    """The first that it made in the thread."""
    count: int = 0


class DescribeNode(Request[NodeDetails]):
    thread: str | None
    key: str
    """As in the diagram."""
    limit: int
