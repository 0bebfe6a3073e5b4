"""The answer form's requests: each question is told apart, keeps its form, and starts from its answer."""

import pytest
from langgraph.func import entrypoint, task
from langgraph.types import Command, interrupt

from agents.catalog import REQUEST
from asking_graphs import asking, clerks, sending
from forkpoint import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.service.handlers.questions import question_list
from forkpoint.service.handlers.unattended import _in_its_format
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.answering import (
    AnswerAndRun,
    CheckAnswers,
    OfferQuestions,
    TypedAnswer,
    TypedDecision,
)
from forkpoint.service.requests.boxes import Typed, TypedParts
from forkpoint.service.requests.runs import Follow, RunSetup
from forkpoint.service.service import LocalEngine
from forkpoint.travel.answers import Decision, answer_for, field_of
from graphs import CallsThenReports, before, build, texts

APPROVE = {"type": "approve"}
CORRECTED = {
    "decisions": [
        {"type": "reject", "message": "not ours"},
        {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 6}}},
    ]
}


class Form:
    def __init__(self, debugger, snapshot, meant=""):
        self.ask, self.thread = LocalEngine(debugger).ask, snapshot.thread
        self.place = Place(snapshot.thread.id, snapshot.id)
        self.offers = self.ask(OfferQuestions(self.place, meant=meant)).shown

    def run(self, *answers):
        run = self.ask(AnswerAndRun(self.place, answers, RunSetup()))
        return self.thread.snapshot(self.ask(Follow(run.handle, 60)).head)


def text(question, typed):
    return TypedAnswer(question.id, TypedParts(whole=Typed("Answer", "text", typed)))


def test_earlier_questions_of_a_node_keep_their_text(debug):
    third = debug(asking("A", "B", "C")).start({"x": 0}).answer(1).edit({"x": 5}).answer(2)
    assert [(q.value, q.answer) for q in third.questions] == [("A", 1), ("B", 2), ("C", NOTHING)]


def test_so_do_those_of_a_task_function(debug):
    @task
    def ask():
        return [interrupt("A"), interrupt("B")]

    @entrypoint()
    def flow(n: int):
        return ask().result()

    assert [q.value for q in debug(flow).start(1).answer("a").questions] == ["A", "B"]


def test_a_text_that_the_app_lost_is_not_made_up(debug, app):
    own = app(asking("A", "B"))
    for each in ({"x": 0}, Command(resume="a")):
        own.run(each)
    debugger = debug(own.graph, own.path)
    paused = debugger.thread("t").snapshot()
    (offer,) = Form(debugger, paused, paused.questions[0].id).offers
    assert (offer.brief.text, offer.answer.text) == ("", "a")


def test_the_clicked_question_is_offered_though_a_later_one_waits(debug):
    debugger = debug(asking("A", "B", "C"))
    third = debugger.start({"x": 0}).answer("a").answer("b")
    first = third.questions[0]
    form = Form(debugger, third, first.id)
    assert [(offer.shown, offer.answer.text) for offer in form.offers] == [("A", "a")]
    assert form.run(text(first, "z")).answer("b").answer("c").values["log"] == ["z", "b", "c"]
    with pytest.raises(ForkpointError, match="Give an answer"):
        form.run(text(first, " "))
    with pytest.raises(ForkpointError, match="no longer asked"):
        Form(debugger, third, "gone")


@pytest.mark.parametrize("earlier", ["yes", 3, False, None, {"days": [1, 2]}])
def test_an_answer_that_is_not_typed_over_is_given_again(debug, earlier):
    debugger = debug(asking("A"))
    paused = debugger.start({"x": 0})
    paused.answer(earlier)
    (question,) = paused.questions
    assert Form(debugger, paused).run(TypedAnswer(question.id)).values["log"] == [earlier]


def test_sends_are_told_apart_by_what_differs(started):
    shared = {"notes": "n" * 500}
    paused = started(sending(*(shared | {"city": city} for city in ("Oslo", "Rome", "Rome"))), {"x": 0})
    assert [q.task for q in paused.questions] == [
        '{city: "Oslo"}',
        '{city: "Rome"}, task 2 of 3',
        '{city: "Rome"}, task 3 of 3',
    ]
    with pytest.raises(ForkpointError, match="Oslo"):
        paused.answer("which?")


def test_a_correction_goes_to_the_clicked_send_of_the_app(debug, app):
    own = app(sending({"city": "Oslo"}, {"city": "Rome"}))
    own.run(Command(resume={each.id: "yes" for each in own.run({"x": 0})["__interrupt__"]}))
    debugger = debug(own.graph, own.path)
    past = before(debugger.thread("t").snapshot(), "ask", "ask")
    oslo = past.questions[0]
    form = Form(debugger, past, oslo.id)
    assert [offer.brief.task for offer in form.offers] == ['{city: "Oslo"}']
    assert form.run(text(oslo, "no")).values["log"] == ["Oslo no", "Rome yes"]


def test_an_answer_that_a_new_branch_would_lack_is_offered_beside_the_clicked_one(debug):
    debugger = debug(sending({"city": "Oslo"}, {"city": "Rome"}))
    paused = debugger.start({"x": 0})
    oslo, rome = paused.questions
    paused.launch(answers={oslo.id: "yes", rome.id: "yes"}).wait()
    form = Form(debugger, paused, rome.id)
    assert [(o.brief.id, o.is_meant, o.is_asked_again) for o in form.offers] == [
        (rome.id, True, True),
        (oslo.id, False, True),
    ]
    assert form.run(text(rome, "no"), TypedAnswer(oslo.id)).values["log"] == ["Oslo yes", "Rome no"]


def test_no_question_that_waits_is_hidden_behind_answered_ones(debug):
    paused = debug(asking(*"ABCDEFGH")).start({"x": 0})
    for number in range(7):
        paused = paused.answer(number)
    listed = question_list(Folds(), paused.questions)
    assert (listed.shown[0].text, listed.shown[0].pending, listed.hidden) == ('"H"', True, 2)


def test_parallel_subagents_keep_their_questions_and_decisions(debug, effects):
    debugger = debug(clerks())
    paused = debugger.start(REQUEST)
    assert [(q.agent, q.task) for q in paused.questions] == [
        ("clerk", "settle for Ann"),
        ("clerk", "settle for Bob"),
    ]
    later = paused.answer(CORRECTED, paused.questions[1].id)
    anns, bobs, bobs_next = later.questions
    assert [(q.task[-3:], q.pending) for q in later.questions] == [
        ("Ann", True),
        ("Bob", False),
        ("Bob", True),
    ]

    form = Form(debugger, later, bobs.id)
    assert [(offer.brief.id, offer.is_meant) for offer in form.offers] == [(bobs.id, True), (anns.id, False)]
    assert form.offers[0].brief.answer == 'reject refund ("not ours"), edit to pay({amount: 6})'
    refund, pay = form.offers[0].reviews
    assert (refund.choice, refund.message) == ("reject", "not ours")
    assert (pay.choice, pay.arguments.parts[0].text) == ("edit", "6")

    effects.clear()
    again = form.run(TypedAnswer(bobs.id, decisions=(TypedDecision("approve"), TypedDecision("edit"))))
    assert sorted(effects) == ["pay 6", "refund 77"]
    assert [q.task[-3:] for q in again.questions if not q.pending] == ["Bob"]
    with pytest.raises(ForkpointError, match="one after the other"):
        later.launch(answers={bobs.id: CORRECTED, bobs_next.id: {"decisions": [APPROVE]}})


def test_a_correction_goes_to_the_clicked_subagent_of_the_app(debug, app, effects):
    own = app(clerks())
    result = own.run(REQUEST)
    for count in (2, 1):
        answers = {each.id: {"decisions": [APPROVE] * count} for each in result["__interrupt__"]}
        result = own.run(Command(resume=answers))
    debugger = debug(own.graph, own.path)
    past = before(debugger.thread("t").snapshot(), "tools", "tools")
    assert [q.task[-3:] for q in past.questions] == ["Ann", "Ann", "Bob", "Bob"]
    anns_last = past.questions[1]
    form = Form(debugger, past, anns_last.id)
    end = form.run(TypedAnswer(anns_last.id, decisions=(TypedDecision("reject", message="enough"),)))
    assert ["enough" in each for each in texts(end)[2:4]] == [True, False]


@pytest.mark.parametrize("first", [APPROVE, CORRECTED["decisions"][1]], ids=["approved", "edited"])
def test_approved_calls_run_although_the_agents_give_their_calls_equal_ids(debug, first):
    from deepagents import create_deep_agent

    paid = []

    def pay(amount: int):
        """Pay an amount."""
        paid.append(amount)
        return "paid"

    def clerk(name, amount):
        settings = {"tools": [pay], "interrupt_on": {"pay": True}, "description": name, "system_prompt": name}
        return {"name": name, "model": CallsThenReports(calls=[("pay", {"amount": amount})]), **settings}

    lead = CallsThenReports(calls=[("task", {"description": "Pay", "subagent_type": name}) for name in "ab"])
    debugger = debug(create_deep_agent(lead, subagents=[clerk("a", 1), clerk("b", 2)]))
    paused = debugger.start(REQUEST)
    a, b = paused.questions
    paused.launch(answers={a.id: {"decisions": [first]}, b.id: {"decisions": [APPROVE]}}).wait()
    assert set(paid) == {1 if first is APPROVE else 6, 2}


def test_agent_inbox_takes_no_reason_and_says_so(debug):
    debugger = debug(asking([{"action_request": {"action": "send", "args": {"to": "a"}}}]))
    paused = debugger.start({"x": 0})
    with pytest.raises(ForkpointError, match="no reason"):
        answer_for(paused.questions[0], [Decision("reject", message="lost")])
    paused.answer([{"type": "response", "args": "not now"}])
    (review,) = Form(debugger, paused).offers[0].reviews
    assert (review.takes_reason, review.choice, review.message) == (False, "respond", "not now")


@pytest.mark.needs("response_schema")
def test_an_earlier_question_keeps_its_schema_and_its_untyped_parts(debug):
    schema = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
    node = lambda state: {"log": [interrupt("Trip?", response_schema=schema), interrupt("Sure?")]}  # noqa: E731
    debugger = debug(build("start>ask", {"ask": node}).compile())
    second = debugger.start({"x": 0}).answer({"city": "Oslo", "days": 2})
    form = Form(debugger, second, second.questions[0].id)
    assert [(box.name, box.text) for box in form.offers[0].parts] == [("city", "Oslo"), ("days", "2")]
    changed = TypedAnswer(second.questions[0].id, TypedParts((Typed("days", "integer", "3"),)))
    assert form.run(changed).answer("y").values["log"] == [{"city": "Oslo", "days": 3}, "y"]


def test_a_refusal_names_the_question_that_it_is_about(debug):
    debugger = debug(sending({"city": "Oslo"}, {"city": "Rome"}))
    paused = debugger.start({"x": 0})
    form, (oslo, rome) = Form(debugger, paused), paused.questions
    assert form.ask(CheckAnswers(form.place, (text(oslo, "yes"), TypedAnswer(rome.id)))).question == rome.id
    assert form.ask(CheckAnswers(form.place, (text(oslo, "yes"),))) is None


def test_a_nullable_part_can_be_none():
    field = field_of("days", {"anyOf": [{"type": "integer"}, {"type": "null"}]})
    assert (field.kind, field.is_optional) == ("integer", True)


def test_a_word_that_is_no_decision_is_told_those_that_the_question_allows(debug):
    config = {"allow_ignore": True, "allow_respond": True}
    paused = debug(asking([{"action_request": {"action": "notify"}, "config": config}])).start({"x": 0})
    with pytest.raises(ForkpointError, match="takes `reject` or `respond: TEXT` or its own format"):
        _in_its_format("Thanks", paused.questions[0])
