"""The bisects of a thread, read from the workspace: what was asked, how each rerun ended, what follows.

A bisect leaves its plan on the bad run's last snapshot. Each rerun leaves an event where it begins, and
another when it has been judged. Their task id is the bisect's id. The finding is never stored.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from forkpoint.errors import ForkpointError
from forkpoint.history import bisect_search
from forkpoint.history.bisect_search import SURE, Belief, Tally
from forkpoint.history.bisect_steps import Suspect
from forkpoint.history.lines import counted
from forkpoint.history.point import History
from forkpoint.history.timeline import Step, step_of
from forkpoint.sources.rows import Event

_PLAN, _RERUN = "bisect", "bisect run"
_UNTOLD_AT_MOST = 12
"""Once this many reruns cannot be judged, and they are half of all, more would be wasted."""

Result = Literal["running", "good", "bad", "waits", "broke"]
"""The last two are ends that the condition cannot judge. A run that waits might still end well."""

Verdict = Literal["found", "always bad", "chance", "blocked", "out of budget", "unfinished"]


awaiting: set[str] = set()
"""The first snapshots of the reruns that this process has yet to judge."""


class Plan(NamedTuple):
    condition: str
    budget: int
    allow: tuple[str, ...]
    suspects: tuple[Suspect, ...]


class Rerun(NamedTuple):
    position: int
    """Among the plan's suspects."""
    first_id: str
    end_id: str = ""
    result: Result = "running"
    reason: str = ""
    """Why it stopped short, if it did."""
    needs: tuple[str, ...] = ()
    """The tools at whose calls it stopped."""


@dataclass(frozen=True)
class Bisect:
    id: str
    end_id: str
    """The bad run's last snapshot."""
    plan: Plan
    reruns: tuple[Rerun, ...]

    def _tallies(self, *, hopeful: bool) -> list[Tally]:
        """`hopeful` takes each run that waits for one that would have ended well."""
        counts = Counter((run.position, run.result) for run in self.reruns)
        return [
            Tally(
                good=counts[n, "good"] + counts[n, "waits"] * hopeful,
                bad=counts[n, "bad"],
                untold=counts[n, "broke"] + counts[n, "waits"] * (not hopeful),
            )
            for n in range(len(self.plan.suspects))
        ]

    def _belief(self, *, hopeful: bool) -> Belief:
        return bisect_search.belief(
            tuple(each.reaches for each in self.plan.suspects), tuple(self._tallies(hopeful=hopeful))
        )

    @cached_property
    def belief(self) -> Belief:
        return self._belief(hopeful=False)

    @cached_property
    def confidence(self) -> float:
        """Runs that stop at a new tool call are often the good ones, so the answer must hold either way."""
        beliefs = [self.belief]
        if any(run.result == "waits" for run in self.reruns):
            beliefs.append(self._belief(hopeful=True))
        answer = self.belief.answer
        no_step = [None, *(n for n, each in enumerate(self.plan.suspects) if not each.id)]
        return min(sum(map(each.of, no_step if answer in no_step else [answer])) for each in beliefs)

    @property
    def step_id(self) -> str:
        """The likeliest deciding step, or nothing."""
        answer = self.belief.answer
        return "" if answer is None else self.plan.suspects[answer].id

    @property
    def untold(self) -> list[Rerun]:
        return [run for run in self.reruns if run.result in ("waits", "broke")]

    @property
    def _is_futile(self) -> bool:
        return len(self.untold) >= max(_UNTOLD_AT_MOST, len(self.reruns) / 2)

    def next_positions(self, most: int) -> list[int]:
        """Where to rerun next. Nowhere, if it is over."""
        return (
            [] if self._is_futile else self.belief.next_steps(min(most, self.plan.budget - len(self.reruns)))
        )

    @cached_property
    def verdict(self) -> Verdict:
        is_spent = len(self.reruns) >= self.plan.budget
        is_over = is_spent or self._is_futile or self.belief.is_sure
        if any(run.result == "running" for run in self.reruns) or not is_over:
            return "unfinished"
        if self.confidence < SURE:
            return "out of budget" if is_spent and not self._is_futile else "blocked"
        if self.step_id:
            return "found"
        return "chance" if any(run.result == "good" for run in self.reruns) else "always bad"

    @property
    def good_id(self) -> str:
        """The end of the good rerun that began nearest to the answer, or nothing."""
        good = [run for run in self.reruns if run.result == "good"]
        near = min(good, key=lambda run: abs(run.position - (self.belief.answer or 0)), default=None)
        return near.end_id if near else ""

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tool for run in self.untold for tool in run.needs))


def record_plan(history: History, bisect_id: str, end_id: str, plan: Plan) -> None:
    """A later plan of one bisect replaces the earlier."""
    _record(history, Event(end_id, bisect_id, _PLAN, history.codec.dump(_as_lists(plan))))


def record_rerun(history: History, bisect_id: str, rerun: Rerun) -> None:
    _record(history, Event(rerun.first_id, bisect_id, _RERUN, history.codec.dump(_as_lists(rerun))))


def _record(history: History, event: Event) -> None:
    history.ledger.workspace.record(history.ledger.thread, event)


def _as_lists(value: Any) -> Any:
    return [*map(_as_lists, value)] if isinstance(value, tuple) else value


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value


def bisects(history: History) -> list[Bisect]:
    """Oldest first."""
    history.refresh()
    return history.derived("bisects", lambda: _read(history))


def named(history: History, bisect_id: str) -> Bisect:
    for each in bisects(history):
        if each.id == bisect_id:
            return each
    raise ForkpointError("The runs of that bisect have been deleted. Bisect again.")


def _read(history: History) -> list[Bisect]:
    ledger = history.ledger
    plans: dict[str, tuple[str, Plan]] = {}
    reruns: dict[str, dict[str, Rerun]] = {}
    for event in ledger.layers[0].events(ledger.thread, [_PLAN, _RERUN]):
        fields = _as_tuples(history.codec.fresh(event.blob))
        if event.checkpoint_id not in ledger.entries() or not isinstance(fields, tuple):
            continue
        if event.kind == _PLAN:
            plan = Plan(*fields)
            plan = plan._replace(suspects=tuple(Suspect(*each) for each in plan.suspects))
            plans[event.task_id] = event.checkpoint_id, plan
        else:
            reruns.setdefault(event.task_id, {})[event.checkpoint_id] = Rerun(*fields)
    going = {run.start_id for run in ledger.runs() if run.status == "running"} if plans else set()

    def as_it_stands(rerun: Rerun) -> Rerun:
        """Nobody will judge a run whose process has died."""
        is_lost = rerun.result == "running" and rerun.first_id not in going | awaiting
        return rerun._replace(result="broke", reason="stopped") if is_lost else rerun

    return [
        Bisect(key, end_id, plan, tuple(map(as_it_stands, reruns[key].values())))
        for key, (end_id, plan) in plans.items()
        if key in reruns
    ]


def step_at(history: History, step_id: str) -> Step | None:
    """None if it is gone, as when the source has pruned it."""
    try:
        return step_of(history.at(history.entry(step_id))) if step_id else None
    except ForkpointError:
        return None


def name_of(history: History, suspects: Sequence[Suspect], position: int) -> str:
    """Its number among the suspects, its subagents and its nodes."""
    if not suspects[position].id:
        return "after the last step"
    step = step_at(history, suspects[position].id)
    if step is None:
        return f"step {position + 1}"
    return f"step {position + 1}, {' › '.join((*step.agents, ' + '.join(step.nodes)))}"


def finding(history: History, bisect: Bisect) -> str:
    """What it came to, in a few words."""
    match bisect.verdict:
        case "found":
            return f"decided at {name_of(history, bisect.plan.suspects, bisect.belief.answer or 0)}"
        case "always bad" | "chance":
            return "no step decides it"
        case "blocked":
            return f"{counted(len(bisect.untold), 'run')} could not be judged"
        case other:
            return other
