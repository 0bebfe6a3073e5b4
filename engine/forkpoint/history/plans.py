"""What a fork records beside its checkpoint: why its tasks are pending, and what the user asked for.

This is the only place that knows how that is stored. Workspaces and exports of format 1 hold it so.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, get_args

from langgraph.types import Send

from forkpoint.errors import DamagedError
from forkpoint.history.ledger import Ledger
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.sources.rows import Blob, Load
from forkpoint.values.codec import Codec

Reason = Literal["edge", "join", "router", "command", "goto", "earlier", "unsure"]
"""`unsure` is a router or a command, which LangGraph stores alike."""
_REASONS = get_args(Reason)


@dataclass(frozen=True)
class Work:
    """A write that makes a node pending, and why it was made."""

    channel: str
    value: Any
    by: str
    reason: Reason
    held: bool = False
    """It waits until the other tasks of its step have finished."""

    @property
    def node(self) -> str:
        return self.value.node if isinstance(self.value, Send) else layout.target(self.channel) or ""


@dataclass(frozen=True)
class Plan:
    makers: tuple[str, ...]
    """The nodes whose routers decide again after an edit."""
    work: tuple[Work, ...]
    done: tuple[tuple[str, Send | None], ...] = ()
    """Tasks of this step that were acted as, so that they do not run."""

    @property
    def after_held(self) -> list[str]:
        """The nodes that become pending when the step's other tasks have finished."""
        return [work.node for work in self.work if work.held and work.reason != "join"]


class Requested(TypedDict, total=False):
    """The action's arguments, on the child of the snapshot acted on; the rest on the outermost child."""

    node: str
    """The node that was acted as."""
    update: Any
    """What it gave."""
    goto: Any
    """The node that was gone to, or the `goto` of the `Command` that was acted."""
    answers: dict[str, Any]
    """By interrupt id."""
    renamed: dict[str, str]
    """Each interrupt's id here, by the ids that it had before."""
    inside: list[str]
    """The subgraph checkpoints that the user changed, which survive a replay."""
    redone: list[str]
    """The finished tasks that run again."""
    source: str
    """How the source's thread stood. Apply to source tells by this whether it has moved on."""


@dataclass(frozen=True)
class ForkRecord:
    request: Requested = field(default_factory=Requested)
    plan: Plan | None = None
    """None where the pending work is the parent's own."""
    held: tuple[str, ...] = ()
    """The paths of the tasks in `plan.done`."""


def encode(record: ForkRecord, codec: Codec) -> Blob:
    stored: dict[str, Any] = {"request": record.request}
    if plan := record.plan:
        stored |= {
            "makers": plan.makers,
            "work": [[work.channel, work.value, work.by, work.reason, work.held] for work in plan.work],
            "done": plan.done,
            "held": [*record.held],
            "after_held": plan.after_held,
        }
    return codec.dump(stored, tuples=True)


def decode(blob: Blob, load: Load) -> ForkRecord:
    stored = load(blob)
    try:
        record = _named(stored)
        if _is_sound(record):
            return record
    except (LookupError, TypeError, ValueError):
        pass
    raise DamagedError("The record of how this snapshot was made is damaged. Pick another snapshot.")


def _is_sound(record: ForkRecord) -> bool:
    plan = record.plan or Plan((), ())
    names = [*record.held, *plan.makers, *(node for node, _ in plan.done)]
    names += [name for work in plan.work for name in (work.channel, work.by)]
    return (
        isinstance(record.request, dict)
        and all(isinstance(name, str) for name in names)
        and all(work.reason in _REASONS for work in plan.work)
    )


def _named(stored: Any) -> ForkRecord:
    if "work" not in stored:
        return ForkRecord(stored["request"])
    plan = Plan(
        makers=tuple(stored["makers"]),
        work=tuple(
            Work(channel=channel, value=value, by=by, reason=reason, held=held)
            for channel, value, by, reason, held in stored["work"]
        ),
        done=tuple((node, send) for node, send in stored["done"]),
    )
    return ForkRecord(stored["request"], plan, tuple(stored["held"]))


def record_of(ledger: Ledger, entry: Entry, load: Load | None = None) -> ForkRecord:
    """Empty for a checkpoint that is no fork. With no `load`, its objects stay packed."""
    blob = ledger.plan(entry) if entry.is_fork else None
    return decode(blob, load or ledger.codec.packed) if blob else ForkRecord()
