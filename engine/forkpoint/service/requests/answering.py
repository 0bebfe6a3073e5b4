"""The questions that nodes ask with `interrupt()`, and their answers."""

from forkpoint.service.records import Folds, Place, Record, Request
from forkpoint.service.requests.boxes import Box, Boxes, TypedParts
from forkpoint.service.requests.questions import QuestionBrief
from forkpoint.service.requests.runs import RunSetup, RunState
from forkpoint.service.requests.values import ValueTree


class ReviewOffer(Record):
    """One action that waits for a decision."""

    name: str
    description: str
    shown: ValueTree
    choices: tuple[str, ...]
    arguments: Boxes
    """As they were edited before, or else as they are asked."""
    choice: str = ""
    """What was decided before, if anything was."""
    message: str = ""
    takes_reason: bool = True


class QuestionOffer(Record):
    """Its boxes hold the earlier answer, if it has one."""

    brief: QuestionBrief
    is_meant: bool
    """It is one that the user came to answer."""
    is_asked_again: bool = False
    """It has an answer, which a new branch from here does not get unless it is given again."""
    reviews: tuple[ReviewOffer, ...] = ()
    """For a question of a known format, which then has none of the following."""
    shown: str | ValueTree = ""
    answer: Box | None = None
    parts: tuple[Box, ...] = ()
    """In place of `answer`, where that has named parts."""
    as_json: Box = Box("answer", "json")
    is_yes_or_no: bool = False


class QuestionOffers(Record):
    shown: tuple[QuestionOffer, ...]
    hidden: int = 0


class OfferQuestions(Request[QuestionOffers]):
    """The pending questions, or else the past ones."""

    place: Place
    folds: Folds = Folds()
    meant: str = ""
    """The id of one question. It comes first, and then those that an answer to it alone leaves open."""


class TypedDecision(Record):
    choice: str
    arguments: TypedParts = TypedParts()
    message: str = ""
    is_by_part: bool = False
    """The arguments were offered one by one, without any that have the wrong type."""


class TypedAnswer(Record):
    question: str
    value: TypedParts | None = None
    """None if nothing was typed, and for a question that takes decisions."""
    decisions: tuple[TypedDecision, ...] = ()


class AnswerFault(Record):
    question: str
    text: str


class CheckAnswers(Request[AnswerFault | None]):
    """The first answer that would be refused, so that a form can show the refusal at that question."""

    place: Place
    answers: tuple[TypedAnswer, ...]


class AnswerAndRun(Request[RunState]):
    place: Place
    answers: tuple[TypedAnswer, ...]
    setup: RunSetup


class SaveAnswers(Request[Place]):
    place: Place
    answers: tuple[TypedAnswer, ...]
