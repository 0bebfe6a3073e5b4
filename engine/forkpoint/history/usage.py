"""The model and tool calls of each step, and their totals.

The agent's environment may lack pandas, so only the functions that give a DataFrame import it.
"""

import csv
import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.history import lanes
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step, timeline
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout
from forkpoint.sources.rows import Write

if TYPE_CHECKING:
    import pandas

CallKind = Literal["model", "tool"]

_KINDS = ["model", "tool"]
_TYPES = {"calls": "int64", "input_tokens": "Int64", "output_tokens": "Int64", "seconds": "float64"}


@dataclass(frozen=True)
class Call:
    kind: CallKind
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
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    base_url: str = ""
    provider: str = ""
    made: bool = True


class CallRow(NamedTuple):
    step: str
    node: str
    kind: CallKind
    name: str
    calls: int
    """Always 1, so that a sum of rows counts them."""
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None


class Total(NamedTuple):
    """Of what is known: a call that reports no tokens or time adds none."""

    calls: int
    input_tokens: int
    output_tokens: int
    seconds: float


_NONE = Total(calls=0, input_tokens=0, output_tokens=0, seconds=0.0)


def started_from(history: History, entry: Entry) -> list[Entry]:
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
    for start in started_from(point.history, point.entry):
        root = point.history.at(start).nesting[0].entry
        calls = [Call(**codec.fresh(e.blob)) for e in ledger.layers[0].events(ledger.thread, _KINDS, root.id)]
        found += [call for call in calls if not start.ns or call.inner_id == start.id]
        if not calls and start is not point.entry and step.kind == "loop" and step.nodes != (layout.START,):
            found += [
                Call(**codec.copy(vars(c)))
                for c in _from_messages(point.history, ledger.writes(start), step, set())
            ]
    return found


def call_rows(history: History) -> list[CallRow]:
    """A row for each call of the thread. Steps made elsewhere count by the usage in their messages."""
    history.refresh()
    return history.derived("call rows", lambda: [*_call_rows(history)])


def _call_rows(history: History) -> Iterator[CallRow]:
    ledger, steps = history.ledger, timeline(history)
    recorded: dict[str, list[Call]] = {}
    for event in ledger.layers[0].events(ledger.thread, _KINDS):
        recorded.setdefault(event.checkpoint_id, []).append(Call(**history.codec.packed(event.blob)))
    writes = ledger.all_writes("")
    seen: set[Any] = set()
    for step in steps:
        for start in started_from(history, ledger.entries()[step.id]):
            ran = start.id != step.id and step.kind == "loop"
            try:
                told = [*_from_messages(history, writes.get(start.id, ()), step, seen)] if ran else []
            except DamagedError:
                told = []
            if step.nodes == (layout.START,):
                # The input's messages are replies to calls made before this thread.
                told = []
            for call in recorded.pop(start.id, None) or told:
                yield CallRow(
                    step=step.id,
                    node=call.node,
                    kind=call.kind,
                    name=call.name,
                    calls=1,
                    input_tokens=_whole(call.input_tokens),
                    output_tokens=_whole(call.output_tokens),
                    seconds=call.seconds,
                )


def _whole(tokens: Any) -> int | None:
    return None if tokens is None else int(tokens)


def _added(total: Total, more: CallRow | Total) -> Total:
    return Total(
        calls=total.calls + more.calls,
        input_tokens=total.input_tokens + (more.input_tokens or 0),
        output_tokens=total.output_tokens + (more.output_tokens or 0),
        seconds=total.seconds + (more.seconds or 0),
    )


def _totals(history: History, key: Callable[[CallRow], str]) -> dict[str, Total]:
    found: dict[str, Total] = {}
    for row in call_rows(history):
        found[key(row)] = _added(found.get(key(row), _NONE), row)
    return found


def node_totals(history: History) -> dict[str, Total]:
    """In the order of the nodes' names."""
    return dict(sorted(_totals(history, lambda row: row.node).items()))


def branch_totals(history: History, names: Mapping[str, str]) -> dict[str, Total]:
    """Each branch from the root to its tip, so steps that branches share count for each.

    `names` has each branch's name by the id of its tip.
    """
    own = _totals(history, lambda row: row.step)
    so_far: dict[str | None, Total] = {}
    totals = {}
    for row in lanes.rows(timeline(history)):
        step = row.step
        so_far[step.id] = _added(so_far.get(step.parent_id, _NONE), own.get(step.id, _NONE))
        if row.is_tip:
            totals[names[step.id]] = so_far[step.id]
    return totals


def table(history: History) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(call_rows(history), columns=CallRow._fields).astype(_TYPES)


def node_table(history: History) -> "pandas.DataFrame":
    return _totals_table(node_totals(history), "node").astype(_TYPES)


def branch_table(history: History, names: Mapping[str, str]) -> "pandas.DataFrame":
    whole = {"input_tokens": "int64", "output_tokens": "int64"}
    return _totals_table(branch_totals(history, names), "branch").astype(_TYPES | whole)


def _totals_table(totals: Mapping[str, Total], by: str) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame([*totals.values()], pandas.Index([*totals], name=by), Total._fields)


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in ("\t", "\r"))
    return f"'{cell}" if is_formula else cell


def csv_of(columns: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which no text can be taken for a spreadsheet formula. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator=os.linesep).writerows(map(_inert, row) for row in (columns, *rows))
    return text.getvalue()
