"""The questions that nodes ask with `interrupt()`, and their answers."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.boxes import Box, Boxes, TypedParts
from forkpoint.service.requests.runs import RunSetup, RunState
from forkpoint.service.requests.values import ValueTree


class ReviewOffer(Record):
    """One action that waits for a decision."""

    name: str
    description: str
    shown: ValueTree
    choices: tuple[str, ...]
    arguments: Boxes


class QuestionOffer(Record):
    id: str
    node: str
    is_pending: bool
    note: str = ""
    earlier_answer: str = ""
    reviews: tuple[ReviewOffer, ...] = ()
    """For a question of a known format, which then has none of the following."""
    shown: str | ValueTree = ""
    answer: Box | None = None
    parts: tuple[Box, ...] = ()
    """In place of `answer`, where that has named parts."""
    is_yes_or_no: bool = False


class OfferQuestions(Request[list[QuestionOffer]]):
    """The pending questions, or else the past ones."""

    place: Place
    folds: Folds = Folds()


class TypedDecision(Record):
    choice: str
    arguments: TypedParts = TypedParts()
    message: str = ""
    is_by_part: bool = False
    """The arguments were offered one by one, without any that have the wrong type."""


class TypedAnswer(Record):
    question: str
    value: TypedParts | None = None
    """None for a blank answer, and for a question that takes decisions."""
    decisions: tuple[TypedDecision, ...] = ()


class AnswerAndRun(Request[RunState]):
    place: Place
    answers: tuple[TypedAnswer, ...]
    setup: RunSetup


class SaveAnswers(Request[Place]):
    place: Place
    answers: tuple[TypedAnswer, ...]
