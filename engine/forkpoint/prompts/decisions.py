"""Names what each reply of a model decided, so that replies can be counted: `14 refund, 6 lookup`."""

import json
from collections import Counter
from collections.abc import Sequence

from langchain_core.messages import AIMessage

from forkpoint.history import outcomes
from forkpoint.history.outcomes import Outcome
from forkpoint.messages import chat

FAILED = "failed"


def outcome_of(reply: AIMessage | None) -> Outcome:
    """Equal for replies that say the same. None stands for a sample that failed."""
    message = chat.read(reply)
    if message is None:
        return Outcome(FAILED)
    return Outcome(calls=tuple(outcomes.calls_of(message)), reply=_text(message.text))


def _text(text: str) -> str:
    """Structured output is the same in any order of its keys."""
    try:
        return outcomes.whole(json.loads(text)) if text.lstrip().startswith(("{", "[")) else text.strip()
    except (ValueError, RecursionError):
        return text.strip()


def _tools(outcome: Outcome) -> str:
    return " + ".join(dict.fromkeys(name for name, _ in outcome.calls)) or "no call"


def named(replies: Sequence[AIMessage | None]) -> list[str]:
    """The tools that each reply calls. Where all call the same, its arguments; where none does, its text."""
    found = [each._replace(reply="") if each.calls else each for each in map(outcome_of, replies)]
    distinct = sorted({each for each in found if each.status != FAILED})
    labels = [*map(_tools, distinct)]
    if len({*labels}) == 1 and (len(distinct) > 1 or not distinct[0].calls):
        told = zip(distinct, outcomes.labels(distinct), strict=True)
        labels = [label if each.calls or each.reply else "empty reply" for each, label in told]
    names = dict(zip(distinct, labels, strict=True))
    return [names.get(each, FAILED) for each in found]


def summary(decisions: Sequence[str]) -> str:
    sizes = Counter(decisions)
    failed = sizes.pop(FAILED, 0)
    parts = [f"{len(sizes)} different"] if 2 < len(sizes) == sizes.total() else outcomes.tally(sizes)
    return ", ".join([*parts, f"{failed} {FAILED}"] if failed else parts)
