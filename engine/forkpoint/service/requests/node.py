"""One node: its code and its steps."""

from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.timeline import TimelineStep


class NodeSource(Record):
    file: str
    line: int
    text: str


class NodeDetails(Record):
    sources: tuple[NodeSource, ...]
    steps: tuple[TimelineStep, ...] = ()
    """The first that it made in the thread."""
    count: int = 0


class DescribeNode(Request[NodeDetails]):
    place: Place
    node: str
    """One inside a subgraph goes by `outer:inner`."""
    limit: int
