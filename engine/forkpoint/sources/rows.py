"""The plain records that every store hands out. Values stay encoded until someone asks."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

Blob = tuple[str, bytes]
"""LangGraph's serialized form: a type tag and the bytes."""

Load = Callable[[Blob], Any]

Decode = Callable[[Load], Any]
"""Gives one checkpoint as that `Load` decodes it, or None if the store does not have it."""

Keys = Collection[str] | None
"""The keys of the state that a reader needs, or None for all."""

Progress = Callable[[int, int], None]
"""Hears how much of some long work is done, and how much there is."""

Action = Literal["replay", "answer", "edit", "act_as", "goto", "inside"]
"""What made a fork. `inside` is a change in one of its subgraphs."""

StepKind = Literal["input", "loop", "update", "fork"] | Action
"""LangGraph's own `source` of a checkpoint, or the action that made it here."""

RunStatus = Literal["running", "done", "paused", "failed", "stopped", "limit"]


class Write(NamedTuple):
    """One value that a task wrote while running from a checkpoint."""

    checkpoint_id: str
    task_id: str
    task_path: str
    idx: int
    channel: str
    blob: Blob


class Changes(NamedTuple):
    threads: frozenset[str] | None
    """Those that have gained a checkpoint or a write, or None if the store cannot tell."""
    mark: str
    """Stands for this moment in the next question."""


@dataclass(frozen=True)
class Origin:
    """How a checkpoint came to be, for those that LangGraph's own rows cannot explain."""

    action: StepKind
    """One of `FORKS`; or LangGraph's own `source` for a row kept from the source."""
    nodes: tuple[str, ...] = ()
    summary: str = ""
    parent_ns: str | None = None
    """Set when the parent lies in another namespace: the first child inside a forked subgraph."""
    carried: bool = False
    """The parent's finished tasks and answers were handed on to this child."""
    merged: bool = False
    """The parent's finished tasks became part of this child's values."""
    fresh: tuple[str, ...] = ()
    """Pending nodes that the action itself brought in, so no pause before them was passed yet."""
    memory: dict[str, str] = field(default_factory=dict, hash=False)
    """The checkpoint that each `checkpointer=True` subgraph had reached on this branch."""

    @classmethod
    def of(cls, stored: Any) -> "Origin":
        """From its stored fields. Raises `TypeError` if they are damaged."""
        origin = cls(**stored)
        if not isinstance(origin.memory, dict):
            raise TypeError("a fork's memory is no dict")
        texts = [origin.action, origin.summary, origin.parent_ns or "", *origin.nodes, *origin.fresh]
        if not all(isinstance(text, str) for text in (*texts, *origin.memory, *origin.memory.values())):
            raise TypeError("a fork's record has something else where it needs text")
        return replace(origin, nodes=tuple(origin.nodes), fresh=tuple(origin.fresh))


PLAIN_FORKS: frozenset[Action] = frozenset({"replay", "answer"})
"""Actions whose child has its parent's values and pending work."""

FORKS: frozenset[Action] = frozenset(get_args(Action))
"""Actions that write a clean child instead of running a step."""


@dataclass(frozen=True)
class Stored:
    """A checkpoint on its way into the workspace or an export."""

    ns: str
    id: str
    parent_id: str | None
    metadata: dict[str, Any]
    state: Blob | None
    """None for an ancestor of which only the timeline row is kept."""
    origin: Origin | None = None
    plan: Blob | None = None
    """A `ForkRecord`, as `history/plans.py` encodes it."""
    hidden: bool = False
    kept: bool = False
    """A copy of a source row, used only when the source no longer has it."""
    writes: tuple[Write, ...] = ()


class Event(NamedTuple):
    """Something a run made here recorded about one task."""

    checkpoint_id: str
    task_id: str
    kind: str
    """`model`, `tool`, `traceback` or `recorded`."""
    blob: Blob


class RunRecord(NamedTuple):
    id: int
    start_id: str
    stop_id: str | None
    status: RunStatus
    reason: str
    traceback: str


def metadata_of(data: bytes | None) -> dict[str, Any]:
    """From the JSON that SQLite holds."""
    try:
        value = json.loads(data or b"{}")
    except (ValueError, TypeError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
