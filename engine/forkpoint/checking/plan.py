"""The tasks of a check, and what running them is likely to take."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from forkpoint.checking.comparing import Comparison
from forkpoint.checking.forecast import Likely, Use
from forkpoint.checking.recorded import Planned
from forkpoint.checking.runner import Check
from forkpoint.checking.variant import Carried
from forkpoint.checking.verdict import Result
from forkpoint.history.lines import counted
from forkpoint.history.prices import Cost, cost_of, price
from forkpoint.opening.opened import Opened
from forkpoint.service.requests.checking import AT_ONCE, EVERYTHING

_UNTOLD = Likely(is_untold=True)


@dataclass(frozen=True, eq=False, repr=False)
class CheckPlan:
    opened: Opened
    tasks: Sequence[Planned]
    allowed: frozenset[str]
    """The tools that may run."""
    unchecked: Sequence[Result] = ()
    """One for each thread or step that cannot be checked."""
    likely: Mapping[Planned, Likely] = field(default_factory=dict)
    variant: Carried | None = None
    notes: Sequence[str] = ()
    """Sentences on what is left out, and on what a variant changes."""

    def __repr__(self) -> str:
        return f"{self.summary}. {self.likely_cost}"

    def likely_of(self, task: Planned) -> Likely:
        return self.likely.get(task, _UNTOLD)

    @property
    def threads(self) -> list[str]:
        """Those that have a task to run."""
        return [*dict.fromkeys(task.thread for task in self.tasks)]

    @cached_property
    def _uses(self) -> list[Use]:
        return [use for task in self.tasks for use in self.likely_of(task).uses]

    @cached_property
    def _untold(self) -> int:
        return sum(self.likely_of(task).is_untold for task in self.tasks)

    @property
    def model_calls(self) -> int | None:
        """As many as the recording holds. None if it holds none, although some task has a model."""
        return len(self._uses) or (None if self._untold else 0)

    @property
    def tokens(self) -> int | None:
        """Of the calls whose tokens are recorded. None if there may be calls and that is none of them."""
        known = sum((use.tokens.input_tokens or 0) + (use.tokens.output_tokens or 0) for use in self._uses)
        return known or (None if self._uses or self._untold else 0)

    @cached_property
    def cost(self) -> Cost:
        """At today's list prices."""
        prices = {
            use: price(use.model, use.tokens, base_url=use.base_url, provider=use.provider)
            for use in {*self._uses}
        }
        return cost_of([*(prices[use] for use in self._uses), *[None] * self._untold])

    @property
    def likely_cost(self) -> str:
        """Such as `Likely cost: about $0.06`. A task may call a model that its thread shows no sign of."""
        return self.cost.as_forecast if self._uses or self._untold else "Likely cost: none is recorded"

    @property
    def needs(self) -> list[str]:
        """The tools that are not allowed, so that their tasks will be skipped. The commonest is first."""
        counts = Counter(tool for task in self.tasks for tool in self.likely_of(task).needs)
        return [tool for tool, _ in counts.most_common()]

    @property
    def summary(self) -> str:
        """Such as `200 threads, 380 tasks, 380 model calls, about 389,000 tokens`."""
        parts = [counted(len(self.threads), "thread"), counted(len(self.tasks), "task")]
        if self.model_calls is None:
            return ", ".join([*parts, "an unknown number of model calls"])
        if not self.model_calls:
            return ", ".join([*parts, "no recorded model call"])
        parts.append(f"{'at least ' if self._untold else ''}{counted(self.model_calls, 'model call')}")
        if self.tokens is None:
            return ", ".join([*parts, "tokens unknown"])
        is_partial = self._untold or any(use.tokens.input_tokens is None for use in self._uses)
        rounded = self.tokens if is_partial else int(float(f"{self.tokens:.3g}"))
        return ", ".join([*parts, f"{'at least' if is_partial else 'about'} {counted(rounded, 'token')}"])

    def run(
        self, compare: str = EVERYTHING, ignore: str | Iterable[str] = (), at_once: int = AT_ONCE
    ) -> Check:
        """The tasks begin when the check is iterated over, waited for or started."""
        return Check(self, Comparison(compare, ignore), at_once)
