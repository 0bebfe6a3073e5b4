"""A step's questions in a few words each, as the bar shows them."""

from collections.abc import Sequence

from forkpoint.graphs.schema import NOTHING
from forkpoint.history.questions import Question
from forkpoint.service.records import Folds
from forkpoint.service.requests.questions import QuestionBrief, QuestionList
from forkpoint.travel.answers import Decision, Review, can_approve, decisions_of, reviews
from forkpoint.values.plain import brief

_QUESTIONS = 6


def _decided(decision: Decision, review: Review) -> str:
    if decision.choice == "edit":
        return f"edit to {decision.tool or review.name}({brief(decision.args, 80)})"
    said = f" ({brief(decision.message, 80)})" if decision.message else ""
    return f"{decision.choice} {review.name}{said}"


def _answer(question: Question) -> str:
    if decisions := decisions_of(question):
        return ", ".join(map(_decided, decisions, reviews(question)))
    return "" if question.answer is NOTHING else brief(question.answer, 120)


def question_brief(question: Question) -> QuestionBrief:
    asked = reviews(question)
    text = ", ".join(f"{review.name}({brief(review.args, 80)})" for review in asked)
    return QuestionBrief(
        question.id,
        question.node,
        text or ("" if question.value is NOTHING else brief(question.value, 300)),
        answer=_answer(question),
        pending=question.pending,
        stale=question.stale,
        note=question.note,
        agent=question.agent,
        task=question.task,
        is_review=bool(text),
        is_approval=can_approve(asked),
    )


def question_list(folds: Folds, asked: Sequence[Question]) -> QuestionList:
    """Those that wait come first, so that answered ones never push them out of view."""
    shown = sorted(asked, key=lambda question: not question.pending)[: folds.window("questions", _QUESTIONS)]
    return QuestionList(tuple(map(question_brief, shown)), len(asked) - len(shown))
