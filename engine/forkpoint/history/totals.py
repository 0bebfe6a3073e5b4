"""A thread's calls as rows, and their totals. None is unknown, and a total names what it lacks.

The agent's environment may lack pandas, so only the functions that give a DataFrame import it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from forkpoint.history import lanes, usage
from forkpoint.history.groups import Group
from forkpoint.history.point import History
from forkpoint.history.prices import Cost
from forkpoint.history.timeline import timeline
from forkpoint.history.usage import Call, CallKind

if TYPE_CHECKING:
    import pandas

By = Literal["node", "step", "subagent", "branch", "thread"]
WAYS: tuple[By, ...] = get_args(By)

MAIN_AGENT = "(main)"
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")
_OF_MODELS = (*_TOKENS, "cost")
_TYPES = {"calls": "int64", "seconds": "float64", "cost": "float64"} | dict.fromkeys(_TOKENS, "Int64")


class CallRow(NamedTuple):
    step: str
    """The root graph's step that it is part of."""
    node: str
    kind: CallKind
    name: str
    calls: int
    """Always 1, so that a sum of rows counts them."""
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    cost: float | None
    subagent: str


class Total(NamedTuple):
    """A figure is None if no call reports it."""

    calls: int
    input_tokens: int | None
    output_tokens: int | None
    seconds: float | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    cost: float | None
    model_calls: int
    partial: str
    """The figures that only some calls report, which are therefore too low. Commas part their names."""


@dataclass
class Sum:
    """Adds up rows. Tokens and dollars are asked only of models."""

    calls: int = 0
    model_calls: int = 0
    amounts: dict[str, float] = field(default_factory=dict)
    lacking: Counter[str] = field(default_factory=Counter)

    def add(self, row: CallRow) -> None:
        self.calls += 1
        self.model_calls += row.kind == "model"
        for name in ("seconds", *_OF_MODELS) if row.kind == "model" else ("seconds",):
            if (amount := getattr(row, name)) is None:
                self.lacking[name] += 1
            else:
                self.amounts[name] = self.amounts.get(name, 0) + amount

    def plus(self, rows: Iterable[CallRow]) -> "Sum":
        more = Sum(self.calls, self.model_calls, dict(self.amounts), self.lacking.copy())
        for row in rows:
            more.add(row)
        return more

    def _amount(self, name: str) -> float | None:
        """With no call at all it is unknown too, since an app may have made some and stored none."""
        return self.amounts.get(name, None if self.lacking[name] or not self.calls else 0.0)

    def _count(self, name: str) -> int | None:
        amount = self._amount(name)
        return None if amount is None else int(amount)

    @property
    def cost(self) -> Cost:
        return Cost(self._amount("cost") if self.calls else 0.0, self.lacking["cost"])

    @property
    def total(self) -> Total:
        return Total(
            calls=self.calls,
            input_tokens=self._count("input_tokens"),
            output_tokens=self._count("output_tokens"),
            seconds=self._amount("seconds"),
            cached_tokens=self._count("cached_tokens"),
            reasoning_tokens=self._count("reasoning_tokens"),
            cost=self._amount("cost"),
            model_calls=self.model_calls,
            partial=", ".join(name for name in Total._fields if self.lacking[name] and name in self.amounts),
        )

    @property
    def facts(self) -> list[str]:
        """Such as `1,200 tokens` and `$0.04`. Empty with no model call."""
        if not self.model_calls:
            return []
        read, written = self._count("input_tokens"), self._count("output_tokens")
        if read is None and written is None:
            return ["usage unknown"]
        bound = "at least " if self.lacking["input_tokens"] or self.lacking["output_tokens"] else ""
        tokens = f"{bound}{(read or 0) + (written or 0):,} tokens"
        return [tokens] if self.cost.dollars is None else [tokens, str(self.cost)]


def _row(call: Call, step_id: str = "", agents: tuple[str, ...] = ()) -> CallRow:
    tokens = call.tokens
    return CallRow(
        step=step_id,
        node=call.node,
        kind=call.kind,
        name=call.name,
        calls=1,
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        seconds=call.seconds,
        cached_tokens=tokens.cached_tokens,
        reasoning_tokens=tokens.reasoning_tokens,
        cost=call.cost,
        subagent=":".join(agents),
    )


def sum_of(calls: Iterable[Call]) -> Sum:
    return Sum().plus(map(_row, calls))


def of_group(history: History, group: Group) -> Sum:
    """Of one call of a subagent, with those inside it."""
    known: dict[str, Sum] = history.facts.setdefault("sums of groups", {})
    key = f"{group.steps[0].id} {group.steps[-1].id}"
    found = known.get(key) or sum_of(usage.calls_of_group(history, group))
    if group.outcome == "done":
        known[key] = found
    return found


def call_rows(history: History) -> list[CallRow]:
    """A row for each call of the thread."""
    history.refresh()
    return history.derived(
        "call rows",
        lambda: [_row(call, outer.id, step.agents) for call, step, outer in usage.calls_of_thread(history)],
    )


def rows_by(history: History, column: str) -> dict[str, list[CallRow]]:
    found: dict[str, list[CallRow]] = {}
    for row in call_rows(history):
        found.setdefault(getattr(row, column) or MAIN_AGENT, []).append(row)
    return found


def totals(history: History, by: By, branch_names: Callable[[], Mapping[str, str]]) -> dict[str, Total]:
    """Steps come in their order, nodes and subagents by name. `branch_names` goes by the id of each tip."""
    if by == "branch":
        return _branch_totals(history, branch_names())
    rows = {history.ledger.thread: call_rows(history)} if by == "thread" else rows_by(history, by)
    return {name: Sum().plus(rows[name]).total for name in (rows if by == "step" else sorted(rows))}


def _branch_totals(history: History, names: Mapping[str, str]) -> dict[str, Total]:
    """Each branch from the root to its tip, so steps that branches share count for each."""
    own = rows_by(history, "step")
    so_far: dict[str | None, Sum] = {}
    found = {}
    for row in lanes.rows(timeline(history)):
        step, before = row.step, so_far.get(row.step.parent_id) or Sum()
        so_far[step.id] = before.plus(own[step.id]) if step.id in own else before
        if row.is_tip:
            found[names[step.id]] = so_far[step.id].total
    return found


def calls_table(history: History) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(call_rows(history), columns=CallRow._fields).astype(_TYPES)


def totals_table(found: Mapping[str, Total], by: By) -> "pandas.DataFrame":
    import pandas

    table = pandas.DataFrame([*found.values()], pandas.Index([*found], name=by), Total._fields)
    return table.astype(_TYPES | {"model_calls": "int64"})
