"""The statistics of bisect, on outcomes drawn from known rates."""

import random
import statistics

import pytest

from forkpoint.history.bisect_search import AT_ONCE, Belief, Tally, in_a_row, interval, usual_runs


def searched(steps, rate, seed, budget=100):
    dice, tallies, runs = random.Random(seed), [Tally()] * steps, 0
    while picked := (belief := Belief(in_a_row(steps), tallies)).next_steps(min(AT_ONCE, budget - runs)):
        for step in picked:
            is_good = dice.random() < rate(step)
            tallies[step] = Tally(tallies[step].good + is_good, tallies[step].bad + (not is_good))
        runs += len(picked)
    return belief, runs


def planted(step, rescue=0.5):
    return lambda at: rescue * (at <= step)


def test_it_is_right_in_nine_of_ten_cases_in_forty_runs():
    cases = [searched(20, planted(seed % 20), seed) for seed in range(40)]
    assert sum(belief.answer == seed % 20 for seed, (belief, _) in enumerate(cases)) >= 36
    mean = statistics.mean(runs for _, runs in cases)
    assert mean <= 40
    assert usual_runs(20) == pytest.approx(mean, rel=0.25)


def test_the_confidence_of_a_search_cut_short_does_not_overstate_how_often_it_is_right():
    dice = random.Random("rates")
    rates = [planted(seed % 20, dice.uniform(0.15, 0.9)) for seed in range(100)]
    beliefs = [searched(20, rate, seed, budget=16)[0] for seed, rate in enumerate(rates)]
    named = [(belief, seed % 20) for seed, belief in enumerate(beliefs) if belief.answer is not None]
    claimed = statistics.mean(belief.of(belief.answer) for belief, _ in named)
    assert 0.3 < claimed < 0.8
    right = statistics.mean(belief.answer == step for belief, step in named)
    # It allows for noise, and these cases have none.
    assert claimed - 0.05 < right < claimed + 0.2


def test_a_long_run_takes_few_more_runs():
    belief, runs = searched(200, planted(171), 0)
    assert (belief.answer, belief.is_sure) == (171, True)
    assert runs < 80


def test_no_step_is_named_if_none_helps():
    belief, _ = searched(20, lambda step: 0, 0)
    assert (belief.answer, belief.is_sure) == (None, True)


def test_rare_good_runs_at_every_step_are_chance():
    belief = Belief(in_a_row(10), [Tally(good=2, bad=48)] * 10)
    assert (belief.answer, belief.is_sure) == (None, True)


def test_the_interval_is_wilsons():
    assert interval(5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert interval(4, 4) == pytest.approx((0.5101, 1), abs=1e-4)
