"""The model and tool calls of each step, and their totals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forkpoint.errors import DamagedError
from forkpoint.history import lanes
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step, timeline
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.sources.rows import Write

if TYPE_CHECKING:
    import pandas

NUMBERS = ["calls", "input_tokens", "output_tokens", "seconds"]
_KINDS = ["model", "tool"]


@dataclass(frozen=True)
class Call:
    kind: str
    """`model` or `tool`."""
    name: str
    node: str
    input: Any = None
    """The whole prompt, or the tool's arguments. None if only a message tells of the call."""
    parameters: Any = None
    output: Any = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    inner_id: str = ""
    """The checkpoint, in its own graph, that the calling task ran from."""


def _started_from(history: History, entry: Entry) -> list[Entry]:
    """The checkpoints whose tasks count for this step: its parent, and itself if they made no step."""
    ledger = history.ledger
    parent = ledger.parent(entry) if not entry.is_fork else None
    made_none = all(child.is_fork for child in ledger.children(entry))
    return [*filter(None, [parent]), *[entry] * made_none]


def _from_messages(history: History, writes: Sequence[Write], step: Step, seen: set[Any]) -> Iterator[Call]:
    for write in writes:
        if layout.is_state(write.channel) and (b"_tokens" in write.blob[1] or "+" in write.blob[0]):
            value = history.codec.shared(write.blob)
            for message in value if isinstance(value, list) else [value]:
                about = getattr(message, "response_metadata", None) or {}
                used = getattr(message, "usage_metadata", None) or about.get("token_usage")
                if isinstance(used, dict) and (message.id or id(message)) not in seen:
                    seen.add(message.id or id(message))
                    yield Call(
                        "model",
                        str(about.get("model_name") or about.get("model") or "model"),
                        layout.pulled_node(write.task_path) or ", ".join(step.nodes),
                        output=message,
                        input_tokens=used.get("input_tokens", used.get("prompt_tokens")),
                        output_tokens=used.get("output_tokens", used.get("completion_tokens")),
                    )


def calls_at(point: Point, step: Step) -> list[Call]:
    ledger, codec, found = point.ledger, point.codec, []
    for start in _started_from(point.history, point.entry):
        root = point.history.at(start).nesting[0].entry
        calls = [Call(**codec.fresh(e.blob)) for e in ledger.layers[0].events(ledger.thread, _KINDS, root.id)]
        found += [call for call in calls if not start.ns or call.inner_id == start.id]
        if not calls and start is not point.entry and step.kind == "loop" and step.nodes != (layout.START,):
            found += [
                Call(**codec.copy(vars(c)))
                for c in _from_messages(point.history, ledger.writes(start), step, set())
            ]
    return found


def table(history: History) -> "pandas.DataFrame":
    """A row for each call of the thread. Steps made elsewhere count by the usage in their messages."""
    import pandas

    ledger, steps = history.ledger, timeline(history)
    recorded: dict[str, list[Call]] = {}
    for event in ledger.layers[0].events(ledger.thread, _KINDS):
        recorded.setdefault(event.checkpoint_id, []).append(Call(**history.codec.packed(event.blob)))
    writes, rows = ledger.all_writes(""), []
    seen: set[Any] = set()
    for step in steps:
        for start in _started_from(history, ledger.entries()[step.id]):
            ran = start.id != step.id and step.kind == "loop"
            try:
                told = [*_from_messages(history, writes.get(start.id, ()), step, seen)] if ran else []
            except DamagedError:
                told = []
            for call in recorded.pop(start.id, None) or told * (step.nodes != (layout.START,)):
                rows.append(
                    (
                        step.id,
                        call.node,
                        call.kind,
                        call.name,
                        1,
                        call.input_tokens,
                        call.output_tokens,
                        call.seconds,
                    )
                )
    frame = pandas.DataFrame(rows, columns=["step", "node", "kind", "name", *NUMBERS])
    return frame.astype(
        {"calls": "int64", "input_tokens": "Int64", "output_tokens": "Int64", "seconds": "float64"}
    )


def by_node(calls: "pandas.DataFrame") -> "pandas.DataFrame":
    return calls.groupby("node")[NUMBERS].sum()


def by_branch(history: History, calls: "pandas.DataFrame", names: dict[str, str]) -> "pandas.DataFrame":
    """Each branch from the root to its tip, so steps that branches share count for each."""
    import pandas

    sums = calls.groupby("step")[NUMBERS].sum()
    own = dict(zip(sums.index, sums.astype(float).to_numpy().tolist(), strict=True))
    so_far: dict[str | None, list[float]] = {}
    totals, nothing = {}, [0.0] * len(NUMBERS)
    for row in lanes.rows(timeline(history)):
        parts = zip(so_far.get(row.step.parent_id, nothing), own.get(row.step.id, nothing), strict=True)
        so_far[row.step.id] = [before + now for before, now in parts]
        if row.is_tip:
            totals[names[row.step.id]] = so_far[row.step.id]
    frame = pandas.DataFrame.from_dict(totals, orient="index", columns=NUMBERS).rename_axis("branch")
    return frame.astype(dict.fromkeys(NUMBERS[:3], "int64"))


def to_csv(frame: "pandas.DataFrame") -> str:
    """CSV in which no text can be taken for a spreadsheet formula."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and (
            cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in ("\t", "\r")
        )
        return f"'{cell}" if is_formula else cell

    flat = frame.reset_index() if frame.index.name else frame
    return flat.astype(object).map(inert).rename(columns=inert).to_csv(index=False)
