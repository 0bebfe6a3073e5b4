"""One of a server's snapshots and its tasks, on their way to being a checkpoint and its writes."""

from dataclasses import dataclass, field
from typing import Any

from forkpoint.pregel import checkpoints, layout
from forkpoint.sources.agent_server.history import Json
from forkpoint.sources.agent_server.routes import Route


@dataclass(eq=False)
class Task:
    id: str
    node: str
    send_index: int | None = None
    told: Json = field(default_factory=dict)
    """The server's own record. It is empty for a task that the server left out."""
    updates: list[tuple[str, Any]] | None = None
    """Its writes to the state. None if it has not finished."""
    routes: list[Route] = field(default_factory=list)
    is_inferred: bool = False
    """Some of its writes were worked out from what followed, and the real ones may have differed."""

    @property
    def path(self) -> str:
        return layout.pull_path(self.node) if self.send_index is None else layout.send_path(self.send_index)


@dataclass(eq=False)
class Step:
    told: Json
    parent: "Step | None"
    json: dict[str, Any]
    """The state by channel, as the server gave it."""
    checkpoint: dict[str, Any]
    tasks: list[Task] = field(default_factory=list)
    """Those that run from here, in the order that LangGraph applies their writes."""
    child: "Step | None" = None
    """What those tasks made."""
    lacks_tasks: bool = False
    gaps: list[str] = field(default_factory=list)
    """What the server does not tell of the work that those tasks have done."""

    @property
    def id(self) -> str:
        return str(self.checkpoint["id"])

    @property
    def metadata(self) -> Json:
        return self.told["metadata"] or {}

    @property
    def number(self) -> int:
        return int(self.metadata.get("step", -1))

    @property
    def values(self) -> dict[str, Any]:
        return checkpoints.values(self.checkpoint)

    @property
    def state(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if layout.is_state(name)}
