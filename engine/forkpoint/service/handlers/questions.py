"""A step's questions in a few words each, as the bar shows them."""

from collections.abc import Sequence

from forkpoint.graphs.schema import NOTHING
from forkpoint.history.questions import Question
from forkpoint.service.records import Folds
from forkpoint.service.requests.questions import QuestionBrief, QuestionList
from forkpoint.travel.answers import reviews
from forkpoint.values.plain import brief

_QUESTIONS = 6


def _brief(question: Question) -> QuestionBrief:
    text = ", ".join(f"{review.name}({brief(review.args, 80)})" for review in reviews(question))
    return QuestionBrief(
        question.id,
        question.node,
        text or ("an earlier question" if question.value is NOTHING else brief(question.value, 300)),
        answer="" if question.answer is NOTHING else brief(question.answer, 120),
        pending=question.pending,
        stale=question.stale,
        note=question.note,
    )


def question_list(folds: Folds, asked: Sequence[Question]) -> QuestionList:
    shown = asked[: folds.window("questions", _QUESTIONS)]
    return QuestionList(tuple(map(_brief, shown)), len(asked) - len(shown))
