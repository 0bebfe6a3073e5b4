"""Names what each reply of a model decided, so that replies can be counted: `14 refund, 6 lookup`."""

import json
from collections import Counter
from collections.abc import Sequence

from langchain_core.messages import AIMessage

from forkpoint.history import outcomes
from forkpoint.history.outcomes import Outcome
from forkpoint.messages import chat, flaws
from forkpoint.values.plain import shorten

FAILED = "failed"
_WIDTH = 40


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


def _quoted(said: Sequence[Outcome]) -> list[str]:
    """The start of each text, or where it parts from the others if some start alike."""
    starts = [shorten(each.reply, _WIDTH) for each in said]
    excerpts = starts if len({*starts}) == len(starts) else outcomes.labels(said, _WIDTH)
    return [
        text if each.reply.startswith(("{", "[")) else f"“{text}”" if each.reply else "empty reply"
        for each, text in zip(said, excerpts, strict=True)
    ]


def named(replies: Sequence[AIMessage | None]) -> list[str]:
    """The tools that each reply calls. Where all call the same, its arguments; where none does, its text."""
    found = [each._replace(reply="") if each.calls else each for each in map(outcome_of, replies)]
    distinct = sorted({each for each in found if each.status != FAILED})
    labels = [*map(_tools, distinct)]
    if not any(each.calls for each in distinct):
        labels = _quoted(distinct)
    elif len({*labels}) == 1 < len(distinct):
        labels = outcomes.labels(distinct)
    names = dict(zip(distinct, labels, strict=True))
    return [names.get(each, FAILED) + _ending(reply) for each, reply in zip(found, replies, strict=True)]


def _ending(reply: AIMessage | None) -> str:
    return " (cut off)" if any(flaw.kind == "cut off" for flaw in flaws.of_message(reply)) else ""


def summary(decisions: Sequence[str]) -> str:
    sizes = Counter(decisions)
    failed = sizes.pop(FAILED, 0)
    parts = [f"{len(sizes)} different"] if 2 < len(sizes) == sizes.total() else outcomes.tally(sizes)
    return ", ".join([*parts, f"{failed} {FAILED}"] if failed else parts)
