"""Bisect beside a full sweep, on planted 20-step cases.

The search is the real one. A rerun's outcome is drawn from the case's rates, and no graph runs,
except in the row that says so. The sweep gets the better of two readings of its runs: the last step with
a good run, or the same posterior as bisect.
"""

import math
import random
import statistics
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from forkpoint import Debugger
from forkpoint.history.bisect_search import AT_ONCE, SURE, Belief, Tally, in_a_row
from forkpoint.service.requests.bisect import BUDGET
from planted import WRONG, Dice, chain
from table import heading, row

STEPS, SWEEP = 20, 16


class Kind(NamedTuple):
    text: str
    rate: Callable[[int, int], float]
    """Of good ends, for a rerun at a step and the planted step."""
    is_planted: bool = True


KINDS = [
    Kind("rescue 1/2", lambda step, planted: 0.5 * (step <= planted)),
    Kind("rescue 1/4", lambda step, planted: 0.25 * (step <= planted)),
    Kind("rescue 1/2, then 1/20", lambda step, planted: 0.5 if step <= planted else 0.05),
    Kind(
        "rescue 9/10, falling to 3/10 halfway to the step",
        lambda step, planted: 0.9 if step < planted / 2 else 0.3 * (step <= planted),
    ),
    Kind("no step: always bad", lambda step, planted: 0, is_planted=False),
]


class Result(NamedTuple):
    step: int | None
    runs: int
    confidence: float = math.nan


def bisect(ends_well):
    tallies, runs = [Tally()] * STEPS, 0
    while True:
        belief = Belief(in_a_row(STEPS), tallies)
        steps = belief.next_steps(min(AT_ONCE, BUDGET - runs))
        if not steps:
            return Result(belief.answer, runs, belief.of(belief.answer))
        for step in steps:
            is_good = ends_well(step)
            tallies[step] = Tally(tallies[step].good + is_good, tallies[step].bad + (not is_good))
        runs += len(steps)


def _swept(ends_well):
    return [sum(ends_well(step) for _ in range(SWEEP)) for step in range(STEPS)]


def sweep_by_posterior(ends_well):
    tallies = [Tally(good, SWEEP - good) for good in _swept(ends_well)]
    return Result(Belief(in_a_row(STEPS), tallies).answer, STEPS * SWEEP)


def sweep_by_last_rescue(ends_well):
    rescued = [step for step, good in enumerate(_swept(ends_well)) if good]
    return Result(max(rescued, default=None), STEPS * SWEEP)


def on_a_graph(seed):
    planted = random.Random(seed).randrange(STEPS)
    with tempfile.TemporaryDirectory() as folder:
        graph = chain(STEPS, planted, Dice(0.5, f"dice {seed}"))
        with Debugger(graph, workspace=folder) as debugger:
            found = debugger.start({"log": []}).bisect(WRONG, budget=BUDGET)
            is_right = found.step is not None and found.step.step.nodes == (f"n{planted}",)
    return is_right, Result(None, found.runs, found.confidence)


def simulated(method, kind, seeds):
    """For each case, whether the method was right, and its result."""
    for seed in seeds:
        dice = random.Random(seed)
        planted = dice.randrange(STEPS)
        result = method(lambda step, dice=dice, planted=planted: dice.random() < kind.rate(step, planted))
        yield result.step == (planted if kind.is_planted else None), result


def _cells(found):
    return (
        f"{sum(right for right, _ in found)} of {len(found)}",
        f"{statistics.mean(r.runs for _, r in found):.0f}",
    )


def _row(text, outcomes, ours, theirs):
    confidence = statistics.mean(result.confidence for _, result in ours)
    unsure = sum(result.confidence < SURE for _, result in ours)
    row(
        text,
        outcomes,
        *_cells(ours),
        f"{confidence:.0%}",
        str(unsure),
        *(_cells(theirs) if theirs else ("", "")),
    )


def main(stage):
    columns = ["Bisect: right", "Runs", "Mean confidence", "Out of budget", "Sweep: right", "Runs"]
    heading("Planted case", "Outcomes", *columns)
    seeds = [f"bench {n}" for n in range(stage.sizes.planted_cases)]
    for kind in KINDS:
        sweeps = ([*simulated(method, kind, seeds)] for method in (sweep_by_posterior, sweep_by_last_rescue))
        better = max(sweeps, key=lambda found: sum(right for right, _ in found))
        _row(kind.text, "simulated", [*simulated(bisect, kind, seeds)], better)
    _row(KINDS[0].text, "real graph runs", [*map(on_a_graph, seeds[: max(len(seeds) // 10, 1)])], None)
