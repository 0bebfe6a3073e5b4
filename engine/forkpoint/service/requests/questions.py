"""A step's questions in a few words each, as the bar shows them."""

from forkpoint.service.records import Record


class QuestionBrief(Record):
    id: str
    node: str
    text: str
    """Empty if it was not kept."""
    answer: str = ""
    """Empty if it has none."""
    pending: bool = False
    stale: bool = False
    note: str = ""
    agent: str = ""
    task: str = ""
    is_review: bool = False
    """Its text is the calls that wait for a decision."""
    is_approval: bool = False
    """One of those decisions is to approve."""


class QuestionList(Record):
    shown: tuple[QuestionBrief, ...] = ()
    hidden: int = 0
