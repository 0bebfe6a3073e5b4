"""What has finished in a failed or paused step is never run again, unless the user asks for that."""

import functools
import threading

import pytest
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

import internals
from forkpoint import ForkpointError
from graphs import build, snapshots


@pytest.fixture
def failed(started):
    """A step whose `bad` failed after `a` and `b` had finished, and the nodes that run from now on."""
    calls, broken, finished = [], [True], threading.Semaphore(0)

    def works(name):
        def node(state):
            calls.append(name)
            threading.Timer(0.05, finished.release).start()
            return {"log": [name]}

        return node

    def bad(state):
        if broken and broken.pop() and finished.acquire() and finished.acquire():
            raise ValueError("down")
        return {"log": ["good"]}

    nodes = {"a": works("a"), "b": works("b"), "bad": bad}
    snapshot = started(build("start>a start>b start>bad", nodes).compile(), {"x": 0})
    calls.clear()
    return snapshot, calls


def test_a_failed_step_keeps_its_finished_tasks_after_a_good_retry(failed):
    failed, calls = failed
    assert failed.run().values["log"] == ["a", "b", "good"]
    assert failed.status.name == "failed"
    assert failed.act_as("bad", {"log": ["me"]}).run().values["log"] == ["a", "b", "me"]
    assert failed.edit({"x": 1}).run().values["log"] == failed.run().values["log"] == ["a", "b", "good"]
    assert calls == []


def test_replay_all_runs_the_finished_tasks_again(failed):
    failed, calls = failed
    assert failed.kept == ["a", "b"]
    end = failed.edit({"x": 1}).run(replay_all=True)
    assert (end.values, sorted(calls), end.kept) == ({"x": 1, "log": ["a", "b", "good"]}, ["a", "b"], [])
    failed.run(replay_all=True)
    assert sorted(calls) == ["a", "a", "b", "b"]


def test_running_from_inside_a_subgraph_keeps_its_finished_sibling(started):
    calls = []
    sub = build("start>i i>j", calls=calls).compile()
    end = started(build("start>pay start>sub", {"sub": sub}, calls=calls).compile(), {"x": 0})
    step = next(each for each in snapshots(end.thread) if "sub" in each.next)
    inside = step.inner("sub")
    calls.clear()
    assert (inside[2].run().values, calls) == (end.values, ["j"])
    assert (inside[2].edit({"log": ["me"]}).run().values["log"], calls) == (["pay", "me", "j"], ["j", "j"])
    assert step.inner("sub") == inside
    assert (inside[2].kept, step.kept) == (["pay"], [])
    step.run()
    assert calls.count("pay") == 1
    edited = inside[2].edit({"log": ["me"]})
    for each in (edited, internals.outermost(edited)):
        assert each.run(replay_all=True).values["log"] == ["pay", "me", "j"]
    assert calls.count("pay") == 3


def inline(calls):
    @entrypoint()
    def flow(n: int):
        @task
        def pay(amount):
            calls.append(amount)
            return amount

        return [pay(n).result(), interrupt("ok?")]

    return flow


def renamed(calls):
    @entrypoint()
    def flow(n: int):
        return [task(name="make a payment")(lambda: calls.append(n) or n)().result(), interrupt("ok?")]

    return flow


def wrapped(calls):
    def pay(amount):
        calls.append(amount)
        return amount

    step = functools.partial(pay)

    @entrypoint()
    def flow(n: int):
        return [task(step)(n).result(), interrupt("ok?")]

    return flow


def nested(calls):
    @entrypoint()
    def flow(n: int):
        @task
        def order():
            @task
            def pay():
                calls.append(n)
                return n

            return [pay().result(), interrupt("ok?")]

        return order().result()

    return flow


@pytest.mark.parametrize("flow", [inline, renamed, wrapped, nested])
def test_an_answer_keeps_a_task_made_inside_its_entrypoint(started, flow):
    calls = []
    paused = started(flow(calls), 5)
    assert len(paused.kept) == 1
    assert (paused.answer("y").values, paused.answer("n").values, calls) == ([5, "y"], [5, "n"], [5])


def test_a_task_whose_name_is_computed_is_not_repeated_unasked(started):
    calls = []

    @entrypoint()
    def flow(n: int):
        return [task(name=f"pay {n}")(lambda: calls.append(n))().result(), interrupt("ok?")]

    paused = started(flow, 5)
    with pytest.raises(ForkpointError, match="Replay all"):
        paused.answer("y")
    assert calls == [5]
    assert (paused.answer("y", replay_all=True).values, calls) == ([None, "y"], [5, 5])


def subgraphs_in_tasks(inner):
    @task
    def work(n):
        return inner.invoke({"x": n})["log"]

    @entrypoint()
    def flow(n: int):
        return [future.result() for future in [*map(work, range(n))]]

    return flow


def test_answering_one_of_two_subgraphs_in_tasks_keeps_the_others_progress(started):
    calls, both = [], threading.Barrier(2, timeout=20)

    def pay(state):
        calls.append(state["x"])
        both.wait()

    nodes = {"pay": pay, "ask": lambda s: {"log": [interrupt(s["x"])]}}
    paused = started(subgraphs_in_tasks(build("start>pay pay>ask", nodes).compile()), 2)
    ids = {question.value: question.id for question in paused.questions}
    assert (paused.answer("a", ids[0]).answer("b", ids[1]).values, sorted(calls)) == ([["a"], ["b"]], [0, 1])


def test_an_edit_in_a_subgraph_whose_task_has_written_nothing_yet(started):
    calls = []
    paused = started(subgraphs_in_tasks(build("start>a a>b", calls=calls).compile(interrupt_before=["b"])), 1)
    assert (paused.inner("flow")[-1].edit({"log": ["me"]}).run().values, calls) == ([["me", "b"]], ["a", "b"])


def test_a_second_run_of_a_change_still_keeps_what_was_handed_on(failed):
    failed, calls = failed
    edited = failed.edit({"x": 1})
    assert edited.run().values == edited.run().values == {"x": 1, "log": ["a", "b", "good"]}
    assert (edited.edit({"x": 2}).run().values["x"], calls) == (2, [])
