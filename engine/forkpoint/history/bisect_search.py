"""The statistics of a bisect: which step decided a bad outcome, and where a rerun would tell the most.

Steps are numbered from 0, and a rerun "at" a step starts just before it. If step k decided the outcome,
reruns that do k again end well at one rate, the rescue rate, and all others at a much lower one, the noise.
The posterior is over k and both rates, beside the hypothesis that there is only noise.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

SURE = 0.95
AT_ONCE = 4

Reach: TypeAlias = tuple[tuple[int, int], ...]
"""The reruns that do a step again, as half-open ranges of steps."""

_RESCUE = {0.15: 0.1, 0.25: 0.2, 0.4: 0.2, 0.55: 0.2, 0.75: 0.2, 0.93: 0.1}
_NOISE = {0.001: 0.7, 0.04: 0.2, 0.1: 0.1}
"""Each rate with its prior. None is 0, so that one stray run rules nothing out."""
_RATES = [(p, q, a * b) for p, a in _RESCUE.items() for q, b in _NOISE.items() if p >= 2.5 * q]
_NO_STEP = 0.15
_CONFIRMING_RUNS = 8
"""At the step after the answer. A high rescue rate would otherwise hide a later, slimmer chance."""


class Tally(NamedTuple):
    """The reruns at one step."""

    good: float = 0
    bad: float = 0
    untold: int = 0
    """They ended in a way that the condition cannot judge."""


class _Hypothesis(NamedTuple):
    weight: float
    reach: Reach
    rescue: float
    """Like `noise`, a posterior mean."""
    noise: float


def in_a_row(count: int) -> list[list[Reach]]:
    """The reaches of steps that every earlier rerun does again."""
    return [[((0, step + 1),)] for step in range(count)]


def usual_runs(steps: int) -> int:
    """About how many runs it takes at a rescue rate of one half."""
    return round(12 + 4.5 * math.log2(steps))


def interval(hits: int, runs: int) -> tuple[float, float]:
    """Wilson's 95% interval for a rate."""
    z2 = 1.96**2
    spread = math.sqrt(z2 * (hits * (runs - hits) / runs + z2 / 4))
    return max((hits + z2 / 2 - spread) / (runs + z2), 0), min((hits + z2 / 2 + spread) / (runs + z2), 1)


def _entropy(rate: float) -> float:
    return -rate * math.log(rate) - (1 - rate) * math.log(1 - rate) if 0 < rate < 1 else 0


class Belief:
    """The posterior after some reruns. A step that has several possible reaches has each as likely."""

    def __init__(self, reaches: Sequence[Sequence[Reach]], tallies: Sequence[Tally]) -> None:
        self._reaches, self._tallies = reaches, tallies
        self._hypotheses = self._weighed()
        total = sum(each.weight for own in self._hypotheses for each in own)
        *steps, none = (sum(each.weight for each in own) / total for own in self._hypotheses)
        self.of_steps, self.of_none = steps, none

    def _weighed(self) -> list[list[_Hypothesis]]:
        """Those of each step, and then those of no step."""
        goods = [0, *itertools.accumulate(tally.good for tally in self._tallies)]
        bads = [0, *itertools.accumulate(tally.bad for tally in self._tallies)]
        # Every likelihood is taken relative to a bound on all of them, which keeps it from underflowing.
        best = -sum((t.good + t.bad) * _entropy(t.good / (t.good + t.bad)) for t in self._tallies if t.good)
        known: dict[tuple[float, float, bool], tuple[float, float, float]] = {}

        def summed(
            good: float, bad: float, rates: Sequence[tuple[float, float, float]]
        ) -> tuple[float, float, float]:
            weight = rescue = noise = 0.0
            for p, q, prior in rates:
                fit = good * math.log(p) + bad * math.log(1 - p)
                fit += (goods[-1] - good) * math.log(q) + (bads[-1] - bad) * math.log(1 - q)
                share = prior * math.exp(max(fit - best, -600))
                weight, rescue, noise = weight + share, rescue + share * p, noise + share * q
            return weight / sum(prior for *_, prior in rates), rescue / weight, noise / weight

        def weighed(reach: Reach, prior: float) -> _Hypothesis:
            good, bad = (sum(sums[end] - sums[start] for start, end in reach) for sums in (goods, bads))
            if (key := (good, bad, bool(reach))) not in known:
                known[key] = summed(good, bad, _RATES if reach else [(q, q, b) for q, b in _NOISE.items()])
            likelihood, rescue, noise = known[key]
            return _Hypothesis(prior * likelihood, reach, rescue, noise)

        prior = (1 - _NO_STEP) / len(self._reaches)
        steps = [[weighed(reach, prior / len(own)) for reach in own] for own in self._reaches]
        return [*steps, [weighed((), _NO_STEP)]]

    def of(self, step: int | None) -> float:
        return self.of_none if step is None else self.of_steps[step]

    @property
    def answer(self) -> int | None:
        """The likeliest step, or None. No step is named before some rerun has ended well."""
        step = max(range(len(self.of_steps)), key=self.of)
        return step if self.of(step) > self.of_none and any(tally.good for tally in self._tallies) else None

    def next_steps(self, most: int = AT_ONCE) -> list[int]:
        """Where to rerun next, side by side. Nowhere, once the answer is sure."""
        answer = self.answer
        if self.of(answer) >= SURE:
            if answer is None or answer + 1 == len(self._tallies):
                return []
            return [answer + 1] * min(most, _CONFIRMING_RUNS - round(sum(self._tallies[answer + 1])))
        picked, belief, tallies = list[int](), self, [*self._tallies]
        for _ in range(most):
            step, rate = belief._most_telling()
            picked.append(step)
            # The next pick supposes that this run has come out as expected.
            good, bad, untold = tallies[step]
            tallies[step] = Tally(good + rate, bad + 1 - rate, untold)
            belief = Belief(self._reaches, [*tallies])
        return picked

    def _most_telling(self) -> tuple[int, float]:
        """The step whose rerun has the most mutual information with the answer, and its rate of good ends."""
        rates, doubts = defaultdict[int, float](float), defaultdict[int, float](float)
        for chance, own in zip([*self.of_steps, self.of_none], self._hypotheses, strict=True):
            last_rate = last_doubt = 0.0
            for start, rate in _stretches(own):
                rates[start] += chance * (rate - last_rate)
                doubts[start] += chance * (_entropy(rate) - last_doubt)
                last_rate, last_doubt = rate, _entropy(rate)
        steps = range(len(self._tallies))
        expected = [*itertools.accumulate(rates[step] for step in steps)]
        left = [*itertools.accumulate(doubts[step] for step in steps)]

        def worth(step: int) -> float:
            tally = self._tallies[step]
            return (_entropy(expected[step]) - left[step]) * (1 - tally.untold / (1 + sum(tally)))

        best = max(steps, key=worth)
        return best, expected[best]


def _stretches(hypotheses: Iterable[_Hypothesis]) -> Iterator[tuple[int, float]]:
    """Given that one of these holds: each step at which the rate of good ends changes, with the new rate."""
    own = [*hypotheses]
    total = sum(each.weight for each in own)
    for cut in sorted({0, *(edge for each in own for span in each.reach for edge in span)}):
        rates = (each.rescue if any(a <= cut < b for a, b in each.reach) else each.noise for each in own)
        yield cut, sum(each.weight * rate for each, rate in zip(own, rates, strict=True)) / total
