"""Answers to `interrupt()`, past or pending, and failures that can be retried."""

import sys
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.func import entrypoint, task
from langgraph.types import Command, interrupt

import internals
from features import APPROVAL_MODES, HAS, approval_settings
from forkpoint import ForkpointError
from forkpoint.service.handlers.commands import situation_of
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.standing import ReadStanding
from forkpoint.travel.answers import Decision, answer_for, reviews
from graphs import CallsThenReports, before, build, logs, snapshots, texts


def asks(*questions):
    return lambda state: {"log": [interrupt(question) for question in questions]}


def test_a_past_interrupt_takes_a_different_answer(debug, app):
    graph = build("start>ask ask>b", {"ask": asks("ok?")}).compile()
    own = app(graph)
    own.run({"x": 0})
    own.run(Command(resume="old"))
    digest, end = own.digest(), debug(graph, own.path).thread("t").snapshot()
    past = before(end, "ask")
    assert [(q.value, q.answer, q.pending) for q in past.questions] == [("ok?", "old", False)]
    assert past.status.name == "past"
    assert past.answer("new").values["log"] == ["new", "b"]
    assert past.run().interrupts[0].value == "ok?"
    assert (end.values["log"], past.questions[0].answer, own.digest()) == (["old", "b"], "old", digest)


@pytest.mark.parametrize("value", [None, False, {}, 0, "", []])
def test_empty_looking_values_are_answers(started, value):
    assert started(build("start>ask", {"ask": asks("?")}).compile(), {"x": 0}).answer(value).values[
        "log"
    ] == [value]


def test_an_edit_between_two_questions_keeps_the_first_answer(started):
    first = started(build("start>ask", {"ask": asks("one", "two")}).compile(), {"x": 0})
    second = first.answer(1)
    assert [item.value for item in second.interrupts] == ["two"]
    edited = second.edit({"x": 9})
    assert edited.answer(2).values == {"x": 9, "log": [1, 2]}
    assert second.edit({"x": 8}).run().answer(3).values == {"x": 8, "log": [1, 3]}
    assert second.answer("other", second.questions[0].id).answer(2).values["log"] == ["other", 2]
    assert [item.value for item in first.interrupts] == ["one"]


def test_several_interrupts_at_once_are_answered_by_id(started):
    paused = started(build("start>a start>b", {"a": asks("A"), "b": asks("B")}).compile(), {"x": 0})
    a, b = (item.id for item in paused.interrupts)
    with pytest.raises(ForkpointError, match="Say which interrupt"):
        paused.answer(1)
    assert paused.answer(2, b).answer(1, a).values["log"] == [1, 2]
    assert paused.launch(answers={a: 3, b: 4}).wait().values["log"] == [3, 4]


def test_a_finished_sibling_is_not_run_again(started):
    calls = []
    paused = started(
        build("start>pay start>ask pay+ask>end", {"ask": asks("?")}, calls=calls).compile(), {"x": 0}
    )
    assert paused.values == {"x": 0, "log": []}
    assert paused.edit({"x": 1}).edit({"x": 2}).answer("y").values == {"x": 2, "log": ["y", "pay", "end"]}
    assert paused.act_as("ask", {"log": ["me"]}).run().values["log"] == ["me", "pay", "end"]
    assert paused.answer("y").values["log"] == ["y", "pay", "end"]
    assert paused.answer("n").values["log"] == ["n", "pay", "end"]
    assert paused.run().answer("m").values["log"] == ["m", "pay", "end"]
    assert calls.count("pay") == 1


@pytest.mark.needs("response_schema")
def test_an_answer_must_fit_its_schema(started):
    paused = started(
        build("start>a", {"a": lambda s: {"x": interrupt("n?", response_schema=int)}}).compile(), {"x": 0}
    )
    with pytest.raises(ForkpointError, match="not of type 'integer'"):
        paused.answer("many")
    assert paused.answer(3).values["x"] == 3


def guarded_agent(ran, **settings):
    def pay(amount: int):
        """Pay."""
        ran.append(amount)
        return f"paid {amount}"

    middleware = HumanInTheLoopMiddleware({"pay": True}, **settings)
    return create_agent(CallsThenReports(calls=[("pay", {"amount": 5})]), [pay], middleware=[middleware])


@pytest.mark.parametrize("mode", APPROVAL_MODES)
def test_middleware_decisions(started, mode):
    ran = []
    paused = started(guarded_agent(ran, **approval_settings(mode)), {"messages": ["go"]})
    (question,) = paused.questions
    assert [(review.name, review.args) for review in reviews(question)] == [("pay", {"amount": 5})]
    for malformed in ("yes", {"decisions": []}, {"type": "maybe"}, {"decisions": [{"type": "edit"}]}):
        with pytest.raises(ForkpointError, match="does not fit"):
            paused.answer(malformed)

    def decide(*decision):
        return texts(paused.answer(answer_for(question, [Decision(*decision)])))[-1]

    assert "paid 5" in decide("approve")
    assert "paid 7" in decide("edit", {"amount": 7})
    assert "too much" in decide("reject", None, "too much")
    if HAS["decision to respond"]:
        assert "ask later" in decide("respond", None, "ask later")
    assert ran == [5, 7]


def test_agent_inbox_decisions(started):
    request = {
        "action_request": {"action": "send", "args": {"to": "a"}},
        "config": {"allow_edit": True, "allow_accept": True},
    }
    paused = started(build("start>ask", {"ask": asks([request])}).compile(), {"x": 0})
    (question,) = paused.questions
    assert reviews(question)[0].choices == ("approve", "edit")
    edited = paused.answer(answer_for(question, [Decision("edit", {"to": "b"})]))
    assert edited.values["log"] == [[{"type": "edit", "args": {"action": "send", "args": {"to": "b"}}}]]
    with pytest.raises(ForkpointError, match="allows accept, edit"):
        paused.answer([{"type": "ignore", "args": None}])


@pytest.mark.parametrize(("flag", "is_approval"), [("allow_accept", True), ("allow_respond", False)])
def test_only_a_question_that_can_be_approved_speaks_of_approval(debug, flag, is_approval):
    request = {"action_request": {"action": "Question", "args": {}}, "config": {flag: True}}
    debugger = debug(build("start>ask", {"ask": asks([request])}).compile())
    paused = debugger.start({"x": 0})
    standing = internals.ask(debugger, ReadStanding(Place(paused.thread.id, paused.id), Folds()))
    assert standing.detail == ("for approval of Question" if is_approval else "for an answer to Question")
    assert standing.questions.shown[0].is_approval == is_approval
    assert situation_of(paused).questions[0].text == ("approve Question()?" if is_approval else "Question()")


def test_an_entrypoint_keeps_finished_tasks_and_takes_new_answers(started):
    calls = []

    @task
    def double(n):
        calls.append(n)
        return n * 2

    @task
    def confirm(n):
        return interrupt(n)

    @entrypoint()
    def flow(n: int):
        first = double(n).result()
        return [first, double(interrupt("more?")).result(), confirm(first).result()]

    paused = started(flow, 1)
    assert paused.answer(5).answer("ok").values == [2, 10, "ok"]
    assert paused.answer(6).answer("no").values == [2, 12, "no"]
    assert calls == [1, 5, 6]
    assert paused.edit({"__start__": 4}).run().answer(0).answer("x").values == [8, 0, "x"]


def test_a_failure_is_retried_edited_or_supplied_without_its_siblings(started):
    calls, fixed, paid = [], [], threading.Event()

    def pay(state):
        calls.append("pay")
        threading.Timer(0.05, paid.set).start()
        return {"log": ["pay"]}

    def flaky(state):
        paid.wait()
        return {"log": [1 / (state["x"] + len(fixed))]}

    failed = started(
        build("start>pay start>flaky pay+flaky>end", {"pay": pay, "flaky": flaky}).compile(), {"x": 0}
    )
    assert (failed.status.name, failed.error) == ("failed", "ZeroDivisionError('division by zero')")
    assert failed.edit({"x": 2}).run().values["log"] == [0.5, "pay", "end"]
    assert failed.act_as("flaky", {"log": ["me"]}).run().values["log"] == ["me", "pay", "end"]
    again = failed.run()
    assert "in flaky" in again.traceback
    fixed.append(1)
    assert again.run().values["log"] == [1.0, "pay", "end"]
    assert (calls, failed.error) == (["pay"], again.error)


def test_the_recursion_limit_is_a_stop_that_can_be_continued(debug):
    builder = build("start>a")
    builder.add_conditional_edges("a", lambda s: "a" if len(s["log"]) < 6 else "__end__")
    stopped = debug(builder.compile().with_config(recursion_limit=4)).start({"x": 0})
    assert (stopped.status.name, stopped.error) == ("limit", None)
    assert "recursion limit" in stopped.status.detail
    assert stopped.run().values["log"] == ["a"] * 6


def test_a_node_that_exits_fails_its_step_only(debug):
    debugger = debug(build("start>a", {"a": lambda s: sys.exit(3) if s["x"] else None}).compile())
    assert "sys.exit(3)" in debugger.start({"x": 1}).error
    assert debugger.start({"x": 0}).status.name == "done"


def test_a_hanging_node_can_be_stopped_and_continued(debug):
    entered, release = threading.Event(), threading.Event()
    hang = lambda s: (entered.set(), release.wait(), logs("hang")(s))[-1]  # noqa: E731
    run = debug(build("start>a a>hang", {"hang": hang}).compile()).launch({"x": 0})
    entered.wait()
    assert run.thread.status == "running"
    with pytest.raises(ForkpointError, match="under way"):
        run.thread.snapshot().run()
    run.stop()
    stopped = run.wait()
    release.set()
    assert (stopped.status.name, stopped.error) == ("stopped", None)
    assert stopped.run().values["log"] == ["a", "hang"]
    assert len(snapshots(run.thread)) == 4
