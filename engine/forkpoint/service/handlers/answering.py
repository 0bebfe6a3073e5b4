"""The questions that nodes ask with `interrupt()`, and their answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history.questions import Question
from forkpoint.service import boxes
from forkpoint.service.handlers.runs import options_of, state_of
from forkpoint.service.handlers.values import value_tree
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.answering import (
    AnswerAndRun,
    OfferQuestions,
    QuestionOffer,
    ReviewOffer,
    SaveAnswers,
    TypedAnswer,
    TypedDecision,
)
from forkpoint.service.requests.boxes import Boxes
from forkpoint.service.requests.runs import RunState
from forkpoint.service.service import Service, handles
from forkpoint.travel import answers
from forkpoint.travel.answers import Decision, Review
from forkpoint.values.plain import brief

_MOST_QUESTIONS = 50
_LONGEST_DESCRIPTION = 2000
_TYPES: dict[str, list[type]] = {"text": [str], "integer": [int], "number": [int, float], "boolean": [bool]}


def _fitting(review: Review) -> dict[str, Any]:
    """The arguments without what the model gave in a wrong type, so that its box asks for the right one."""
    wanted = {field.name: _TYPES[field.kind] for field in review.fields if field.kind in _TYPES}
    return {name: v for name, v in review.args.items() if name not in wanted or type(v) in wanted[name]}


def _review_offer(folds: Folds, name: str, review: Review) -> ReviewOffer:
    parts = boxes.named_boxes(_fitting(review), review.fields) if isinstance(review.args, dict) else ()
    return ReviewOffer(
        name=review.name,
        description=review.description[:_LONGEST_DESCRIPTION],
        shown=value_tree(folds, name, review.args),
        choices=review.choices,
        arguments=Boxes(boxes.json_box("arguments", review.args), parts),
    )


def _offer(folds: Folds, question: Question) -> QuestionOffer:
    earlier = "" if question.answer is NOTHING else brief(question.answer, 200)
    offer = QuestionOffer(question.id, question.node, question.pending, question.note, earlier)
    name, value = f"question {question.id}", question.value
    if reviews := answers.reviews(question):
        offers = (_review_offer(folds, f"{name} {n}", review) for n, review in enumerate(reviews))
        return replace(offer, reviews=tuple(offers))
    if value is NOTHING:
        value = "LangGraph kept no record of this question's text."
    offer = replace(offer, shown=value if type(value) is str else value_tree(folds, name, value, open_to=1))
    schema = question.schema if isinstance(question.schema, dict) else {}
    if isinstance(schema.get("properties"), dict):
        return replace(offer, parts=boxes.named_boxes({}, answers.fields_in(schema)))
    box = boxes.value_box("Answer", NOTHING, answers.field_of("Answer", schema or {"type": "string"}))
    return replace(offer, answer=box, is_yes_or_no=schema.get("type") == "boolean")


@handles
def offer_questions(service: Service, request: OfferQuestions) -> list[QuestionOffer]:
    questions = service.snapshot(request.place).questions
    pending = [question for question in questions if question.pending]
    return [_offer(request.folds, question) for question in (pending or questions)[:_MOST_QUESTIONS]]


def _decision(typed: TypedDecision, review: Review) -> Decision:
    arguments = boxes.read_parts(typed.arguments, _fitting(review) if typed.is_by_part else review.args)
    return Decision(typed.choice, arguments, typed.message)


def _answer(typed: TypedAnswer, question: Question | None) -> Any:
    if question is None:
        raise ForkpointError("That question is no longer asked here. Open the step again.")
    if reviews := answers.reviews(question):
        pairs = zip(typed.decisions, reviews, strict=True)
        return answers.answer_for(question, [_decision(*pair) for pair in pairs])
    return NOTHING if typed.value is None else boxes.read_parts(typed.value, {})


def _answers(snapshot: Snapshot, typed: Sequence[TypedAnswer]) -> dict[str | None, Any]:
    # Of two with one id, the pending one is the one that was offered.
    asked = {question.id: question for question in sorted(snapshot.questions, key=lambda q: q.pending)}
    found: dict[str | None, Any] = {each.question: _answer(each, asked.get(each.question)) for each in typed}
    if not found or any(value is NOTHING for value in found.values()):
        raise ForkpointError('Give an answer. For an empty one, answer in JSON with "" or null.')
    return found


@handles
def answer_and_run(service: Service, request: AnswerAndRun) -> RunState:
    snapshot = service.snapshot(request.place)
    given = _answers(snapshot, request.answers)
    return state_of(service, snapshot.launch(None, options_of(request.setup), answers=given))


@handles
def save_answers(service: Service, request: SaveAnswers) -> Place:
    snapshot = service.snapshot(request.place)
    return Place(request.place.thread, snapshot._with_answers(_answers(snapshot, request.answers)).id)
