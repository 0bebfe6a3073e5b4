"""A step's questions in a few words each, as the bar shows them."""

from forkpoint.service.records import Record


class QuestionBrief(Record):
    id: str
    node: str
    text: str
    answer: str = ""
    """Empty if it has none."""
    pending: bool = False
    stale: bool = False
    note: str = ""


class QuestionList(Record):
    shown: tuple[QuestionBrief, ...] = ()
    hidden: int = 0
