"""The questions that nodes ask with `interrupt()`, and their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from forkpoint.api.thread import Snapshot
from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.history.point import Point
from forkpoint.history.questions import Asking, Question, askings, in_sequence
from forkpoint.service import boxes
from forkpoint.service.handlers.questions import question_brief
from forkpoint.service.handlers.runs import options_of, state_of
from forkpoint.service.handlers.values import value_tree
from forkpoint.service.records import Folds, Place
from forkpoint.service.requests.answering import (
    AnswerAndRun,
    AnswerFault,
    CheckAnswers,
    OfferQuestions,
    QuestionOffer,
    QuestionOffers,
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
from forkpoint.values.plain import parts_of

_QUESTIONS = 50
_LONGEST_DESCRIPTION = 2000
_TYPES: dict[str, list[type]] = {"text": [str], "integer": [int], "number": [int, float], "boolean": [bool]}


def _fitting(review: Review) -> dict[str, Any]:
    """The arguments without what the model gave in a wrong type, so that its box asks for the right one."""
    wanted = {field.name: _TYPES[field.kind] for field in review.fields if field.kind in _TYPES}
    optional = {field.name for field in review.fields if field.is_optional}
    return {
        name: value
        for name, value in review.args.items()
        if name not in wanted or type(value) in wanted[name] or (value is None and name in optional)
    }


def _reviews(question: Question) -> list[tuple[Review, Decision]]:
    """Each with its earlier decision, which is blank if there is none."""
    reviews = answers.reviews(question)
    return [*zip(reviews, answers.decisions_of(question) or [Decision("")] * len(reviews), strict=True)]


def _as_edited(review: Review, earlier: Decision) -> Review:
    return replace(review, args=earlier.args) if earlier.choice == "edit" else review


def _review_offer(folds: Folds, name: str, review: Review, earlier: Decision) -> ReviewOffer:
    edited = _as_edited(review, earlier)
    parts = boxes.named_boxes(_fitting(edited), review.fields) if isinstance(edited.args, dict) else ()
    return ReviewOffer(
        name=review.name,
        description=review.description[:_LONGEST_DESCRIPTION],
        shown=value_tree(folds, name, review.args),
        choices=review.choices,
        arguments=Boxes(boxes.json_box("arguments", edited.args), parts),
        choice=earlier.choice,
        message=earlier.message,
        takes_reason=review.takes_reason,
    )


def _earlier_parts(question: Question) -> dict[str, Any]:
    parts = parts_of(question.answer)
    return {**parts} if isinstance(parts, Mapping) else {}


def _offer(folds: Folds, asking: Asking, *, is_meant: bool) -> QuestionOffer:
    question = asking.question
    offer = QuestionOffer(question_brief(question), is_meant, is_asked_again=asking.is_answered_later)
    name, value = f"question {question.id}", question.value
    if reviews := _reviews(question):
        offers = (_review_offer(folds, f"{name} {n}", *pair) for n, pair in enumerate(reviews))
        return replace(offer, reviews=tuple(offers))
    if value is not NOTHING:
        offer = replace(
            offer, shown=value if type(value) is str else value_tree(folds, name, value, open_to=1)
        )
    schema = question.schema if isinstance(question.schema, dict) else {}
    if isinstance(schema.get("properties"), dict):
        earlier = _earlier_parts(question)
        parts = boxes.named_boxes(earlier, answers.fields_in(schema))
        return replace(offer, parts=parts, as_json=boxes.json_box("answer", earlier))
    offer = replace(offer, as_json=boxes.json_box("answer", question.answer))
    box = boxes.value_box("Answer", question.answer, answers.field_of("Answer", schema or {"type": "string"}))
    return replace(offer, answer=box, is_yes_or_no=schema.get("type") == "boolean")


def _by_id(point: Point) -> dict[str, Asking]:
    return {asking.question.id: asking for asking in askings(point)}


def _found(asked: Mapping[str, Asking], question_id: str) -> Asking:
    if question_id not in asked:
        raise ForkpointError("That question is no longer asked here. Open the step again.")
    return asked[question_id]


@handles
def offer_questions(service: Service, request: OfferQuestions) -> QuestionOffers:
    asked = _by_id(service.point(request.place))
    if request.meant:
        first = _found(asked, request.meant)
        left_open = [each for each in asked.values() if each.question.pending or each.is_answered_later]
        listed = [first, *(each for each in left_open if not in_sequence(first, each))]
        meant = [first]
    else:
        pending = [each for each in asked.values() if each.question.pending]
        listed = pending or [*asked.values()]
        meant = pending or listed[-1:]
    shown, ids = listed[: request.folds.window("answers", _QUESTIONS)], {each.question.id for each in meant}
    offers = (_offer(request.folds, each, is_meant=each.question.id in ids) for each in shown)
    return QuestionOffers(tuple(offers), len(listed) - len(shown))


def _decision(typed: TypedDecision, review: Review, earlier: Decision) -> Decision:
    if typed.choice not in review.choices:
        raise ForkpointError(f"The question allows no such decision about `{review.name}`.")
    review = _as_edited(review, earlier)
    arguments = boxes.read_parts(typed.arguments, _fitting(review) if typed.is_by_part else review.args)
    return Decision(typed.choice, arguments, typed.message, earlier.tool)


def _answer(typed: TypedAnswer, question: Question) -> Any:
    """What was not typed over stays as it was answered before."""
    if reviews := _reviews(question):
        pairs = zip(typed.decisions, reviews, strict=True)
        return answers.answer_for(question, [_decision(each, *review) for each, review in pairs])
    if typed.value is None:
        return question.answer
    if whole := typed.value.whole:
        return boxes.read_parts(typed.value, question.answer) if whole.text.strip() else NOTHING
    return boxes.read_parts(typed.value, _earlier_parts(question))


def _given(typed: TypedAnswer, question: Question) -> Any:
    if (value := _answer(typed, question)) is NOTHING:
        raise ForkpointError('Give an answer. For an empty one, answer in JSON with "" or null.')
    return value


def _answers(snapshot: Snapshot, typed: Sequence[TypedAnswer]) -> dict[str | None, Any]:
    if not typed:
        raise ForkpointError("Tick a question to answer.")
    asked = _by_id(snapshot._point)
    return {each.question: _given(each, _found(asked, each.question).question) for each in typed}


@handles
def check_answers(service: Service, request: CheckAnswers) -> AnswerFault | None:
    asked = _by_id(service.point(request.place))
    for typed in request.answers:
        question = _found(asked, typed.question).question
        try:
            answers.check(question, _given(typed, question))
        except ForkpointError as error:
            return AnswerFault(typed.question, str(error))
    return None


@handles
def answer_and_run(service: Service, request: AnswerAndRun) -> RunState:
    snapshot = service.snapshot(request.place)
    given = _answers(snapshot, request.answers)
    return state_of(service, snapshot.launch(None, options_of(request.setup), answers=given))


@handles
def save_answers(service: Service, request: SaveAnswers) -> Place:
    snapshot = service.snapshot(request.place)
    return Place(request.place.thread, snapshot._with_answers(_answers(snapshot, request.answers)).id)
