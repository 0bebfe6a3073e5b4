"""Makes the edits between two texts in a third, such as a system prompt that holds another user's name."""

import difflib
import re
from collections.abc import Sequence

from forkpoint.values.diff import matched

_SHORTEST_PHRASE = 5
"""In words, spaces and marks."""


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\s+|.", text, re.DOTALL)


def _edits(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, Sequence[str]]]:
    """Each span of `old` that is replaced, and by what."""
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=len(old) > 2000).get_opcodes()
    return [(start, end, new[first:last]) for tag, start, end, first, last in blocks if tag != "equal"]


def patched(original: str, edited: str, other: str) -> str | None:
    """None where `other` lacks words that an edit changes, or the words on both sides of an insertion."""
    if original in (edited, other):
        return edited if original == other else other
    if edited.startswith(original):
        # A system prompt that is added where there was none follows the other's own as a new paragraph.
        gap = "" if original else "\n\n"
        return other + gap + edited.removeprefix(original)
    if edited.endswith(original):
        return edited.removesuffix(original) + other
    old, own = _words(original), _words(other)
    places = {each.old: each.new for each in matched(old, own) if None not in each}
    made, done = list[str](), 0
    for start, end, words in _edits(old, _words(edited)):
        span = _span(old, places, start, end) or _only_place(old[start:end], own)
        if span is None or span.start < done:
            return None
        made += [*own[done : span.start], *words]
        done = span.stop
    return "".join([*made, *own[done:]])


def _only_place(phrase: list[str], words: list[str]) -> slice | None:
    """Of a phrase that is too long to be there by chance."""
    places = range(len(words)) if len(phrase) >= _SHORTEST_PHRASE else ()
    found = [slice(at, at + len(phrase)) for at in places if words[at : at + len(phrase)] == phrase]
    return found[0] if len(found) == 1 else None


def _span(old: Sequence[str], places: dict[int | None, int | None], start: int, end: int) -> slice | None:
    """Where the other text has these words. White space alone is no sign of a place."""
    solid = [n for n in range(len(old)) if not old[n].isspace()]
    if any(start <= n < end for n in solid):
        reaches = [(start, end)]
    else:
        before, after = [n for n in solid if n < start][-1:], [n for n in solid if n >= end][:1]
        reaches = [*((n, end) for n in before), *((start, n + 1) for n in after)]
    for first, last in reaches:
        at = places.get(first)
        if at is not None and all(places.get(n) == at + n - first for n in range(first, last)):
            return slice(at + start - first, at + end - first)
    return None
