"""The statistics of a bisect: which step decided a bad outcome, and where a rerun would tell the most.

Steps are numbered from 0, and a rerun "at" a step starts just before it. If step k decided the outcome,
reruns that do k again end well at one rate, the rescue rate, and all others at a much lower one, the noise.
The posterior is over k and both rates, beside the hypothesis that there is only noise. An agent often has
more chances to recover the earlier it is rerun, so the rescue rate may also be higher some way before k.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

SURE = 0.95
AT_ONCE = 4

Reach: TypeAlias = tuple[tuple[int, int], ...]
"""The reruns that do a step again, as half-open ranges of steps."""

Reaches: TypeAlias = tuple[tuple[Reach, ...], ...]
"""For each step, the reaches that it may have. They are equally likely."""

_Rates: TypeAlias = tuple[tuple[float, float], ...]
"""Each rate with its prior. None is 0 or 1, so that one stray run rules nothing out."""

_RESCUE: _Rates = ((0.15, 0.1), (0.25, 0.2), (0.4, 0.2), (0.55, 0.2), (0.75, 0.2), (0.93, 0.1))
_HIGH: _Rates = ((0.55, 0.3), (0.75, 0.35), (0.93, 0.35))
_LOW: _Rates = ((0.2, 0.5), (0.35, 0.5))
_NOISE: _Rates = ((0.001, 0.7), (0.04, 0.22), (0.1, 0.08))
_NO_STEP = 0.15
_FALLS = 0.35
"""The prior that the rescue rate falls from high to low, at one of these distances before the step."""
_DISTANCES = (0, 1, 2, 3, 5, 8)


class Tally(NamedTuple):
    """The reruns at one step."""

    good: float = 0
    bad: float = 0
    untold: int = 0
    """They ended in a way that the condition cannot judge."""


class _Hypothesis(NamedTuple):
    weight: float
    """The logarithm of its prior times its likelihood."""
    rates: tuple[tuple[int, int, float], ...]
    """Ranges of steps, each with the posterior mean of its rate of good ends."""
    noise: float
    """The same for all other steps."""


def in_a_row(count: int) -> Reaches:
    """The reaches of steps that every earlier rerun does again."""
    return tuple((((0, step + 1),),) for step in range(count))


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


@functools.lru_cache(4096)
def _fit(rates: _Rates, good: float, bad: float) -> tuple[float, float]:
    """The log likelihood of runs that share one of these rates, and that rate's posterior mean."""
    logs = [math.log(prior) + good * math.log(rate) + bad * math.log(1 - rate) for rate, prior in rates]
    shares = _shares(logs)
    return max(logs) - math.log(max(shares)), sum(
        n * rate for n, (rate, _) in zip(shares, rates, strict=True)
    )


def _shares(logs: Sequence[float]) -> list[float]:
    top = max(logs)
    weights = [math.exp(each - top) for each in logs]
    total = sum(weights)
    return [each / total for each in weights]


def _within(reach: Reach, start: int, end: int) -> Reach:
    return tuple((max(a, start), min(b, end)) for a, b in reach if a < end and b > start)


_Shape: TypeAlias = tuple[float, tuple[tuple[Reach, _Rates], ...]]
"""A hypothesis before any run: the logarithm of its prior, and the steps that share each rate."""


def _shapes(step: int, reaches: Sequence[Reach], prior: float) -> Iterator[_Shape]:
    for reach in reaches:
        cuts = [step - distance for distance in _DISTANCES if step - distance > reach[0][0]]
        yield math.log(prior / len(reaches) * (1 - _FALLS * bool(cuts))), ((reach, _RESCUE),)
        for cut in cuts:
            parts = (_within(reach, 0, cut), _HIGH), (_within(reach, cut, step + 1), _LOW)
            yield math.log(prior / len(reaches) * _FALLS / len(cuts)), parts


@functools.lru_cache(4)
def _all_shapes(reaches: Reaches) -> list[list[_Shape]]:
    """Those of each step, and then that of no step."""
    prior = (1 - _NO_STEP) / len(reaches)
    return [*([*_shapes(step, own, prior)] for step, own in enumerate(reaches)), [(math.log(_NO_STEP), ())]]


class Belief:
    """The posterior after some reruns."""

    def __init__(self, reaches: Reaches, tallies: Sequence[Tally]) -> None:
        self._reaches, self._tallies = reaches, tallies
        self._goods = [0, *itertools.accumulate(tally.good for tally in tallies)]
        self._bads = [0, *itertools.accumulate(tally.bad for tally in tallies)]
        self._hypotheses = [[*map(self._weighed, own)] for own in _all_shapes(reaches)]
        shares = iter(_shares([each.weight for own in self._hypotheses for each in own]))
        *self.of_steps, self.of_none = (sum(itertools.islice(shares, len(own))) for own in self._hypotheses)

    def _weighed(self, shape: _Shape) -> _Hypothesis:
        (weight, parts), goods, bads = shape, self._goods, self._bads
        other_good, other_bad, found = goods[-1], bads[-1], []
        for reach, rates in parts:
            good = bad = 0.0
            for start, end in reach:
                good, bad = good + goods[end] - goods[start], bad + bads[end] - bads[start]
            likelihood, rate = _fit(rates, good, bad)
            weight, other_good, other_bad = weight + likelihood, other_good - good, other_bad - bad
            found += [(start, end, rate) for start, end in reach]
        likelihood, noise = _fit(_NOISE, other_good, other_bad)
        return _Hypothesis(weight + likelihood, tuple(found), noise)

    def of(self, step: int | None) -> float:
        return self.of_none if step is None else self.of_steps[step]

    @property
    def answer(self) -> int | None:
        """The likeliest step, or None. No step is named before some rerun has ended well."""
        step = max(range(len(self.of_steps)), key=self.of)
        return step if self.of(step) > self.of_none and any(tally.good for tally in self._tallies) else None

    @property
    def is_sure(self) -> bool:
        return self.of(self.answer) >= SURE

    def next_steps(self, most: int = AT_ONCE) -> list[int]:
        """Where to rerun next, side by side. Nowhere, once the answer is sure."""
        if self.is_sure:
            return []
        picked, tallies = list[int](), [*self._tallies]
        while len(picked) < most:
            step, rate = (Belief(self._reaches, [*tallies]) if picked else self)._most_telling()
            picked.append(step)
            # The next pick supposes that this run has come out as expected.
            good, bad, untold = tallies[step]
            tallies[step] = Tally(good + rate, bad + 1 - rate, untold)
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


@functools.lru_cache(16)
def belief(reaches: Reaches, tallies: tuple[Tally, ...]) -> Belief:
    """A bisect is read anew whenever its thread changes, and a long one takes a moment to weigh."""
    return Belief(reaches, tallies)


def _stretches(hypotheses: Sequence[_Hypothesis]) -> Iterator[tuple[int, float]]:
    """Given that one of these holds: each step at which the rate of good ends changes, with the new rate."""
    changes = defaultdict[int, float](float)
    for share, each in zip(_shares([each.weight for each in hypotheses]), hypotheses, strict=True):
        changes[0] += share * each.noise
        for start, end, rate in each.rates:
            changes[start] += share * (rate - each.noise)
            changes[end] -= share * (rate - each.noise)
    steps = sorted(changes)
    return zip(steps, itertools.accumulate(changes[step] for step in steps), strict=True)
