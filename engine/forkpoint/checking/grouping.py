"""Counts like verdicts together, so that a thousand of them read as a few lines."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from forkpoint.checking.verdict import Verdict

OUTCOMES = ("different", "failed", "skipped", "same")


@dataclass(frozen=True)
class Group:
    outcome: str
    kind: str
    node: str
    label: str
    verdicts: Sequence[Verdict] = field(repr=False)

    @property
    def threads(self) -> list[str]:
        return [*dict.fromkeys(verdict.thread_id for verdict in self.verdicts)]

    def __str__(self) -> str:
        return f"{len(self.verdicts):,} × {self.label}"


def grouped(verdicts: Iterable[Verdict]) -> list[Group]:
    """Differences first, and the largest first among them."""
    alike: dict[tuple[str, str, str, str], list[Verdict]] = {}
    for each in verdicts:
        alike.setdefault((each.outcome, each.kind, each.node, each.label), []).append(each)
    groups = (Group(*key, verdicts=own) for key, own in alike.items())
    return sorted(groups, key=lambda group: (OUTCOMES.index(group.outcome), -len(group.verdicts)))


def summary(verdicts: Iterable[Verdict]) -> str:
    """Such as `60 different, 320 same`."""
    counts = Counter(verdict.outcome for verdict in verdicts)
    return ", ".join(f"{counts[each]:,} {each}" for each in OUTCOMES if counts[each]) or "nothing checked"
