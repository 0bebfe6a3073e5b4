"""A text to look for: in any letter case, across line breaks, and inside JSON that escapes it."""

import json
import re
from collections.abc import Iterator

from forkpoint.history.spellings import CONSTANTS, NUMBER, folded, sieve_for
from forkpoint.values.plain import shorten

_ASCII = bytes(range(128))
_ESCAPES = re.compile(
    r'(?:\\(?:u(?i:(?!00(?:3\d|[46][1-9a-f]|[57][\da]|5f))[\da-f]{4})|["\\/bfnrt]))+', re.ASCII
)
"""But for those of ASCII letters, digits and `_`, which no encoder writes."""
_ESCAPE_OF_ASCII = re.compile(rb"\\u(?:00df|01[347f]|1e9|212a|fb0)")
"""Covers every character that folds to ASCII, as ß does."""
_LAYERS = 3
"""JSON often holds JSON."""
_BEFORE, _WIDTH = 30, 100


def readings(text: str) -> Iterator[str]:
    """The text, and then what it says with each layer of JSON's escapes undone."""
    yield text
    for _ in range(_LAYERS):
        text, count = _ESCAPES.subn(lambda run: json.loads(f'"{run[0]}"'), text)
        if not count:
            return
        yield text


class Needle:
    def __init__(self, text: str) -> None:
        words = folded(text).split()
        self.text = " ".join(words)
        self._pattern = re.compile(r"\s+".join(map(re.escape, words)))
        self._runs = [run.encode() for run in re.findall(r"[a-z\d]+", self.text, re.ASCII)]
        """No escape changes these, so stored bytes that hold the text hold them as they are."""
        self._is_number = bool(NUMBER.fullmatch(self.text))
        self._may_be_no_text = bool(re.fullmatch(r"[\da-f.+-]+", self.text)) or self.text in CONSTANTS
        """Numbers, ids and constants are not stored as text."""
        self.sieve = sieve_for(self.text)

    def is_in(self, text: str) -> bool:
        if "\\" not in text:
            return bool(self._pattern.search(folded(text)))
        return any(self._pattern.search(folded(reading)) for reading in readings(text))

    def equals(self, text: str) -> bool:
        return " ".join(folded(text).split()) == self.text

    def is_value(self, value: float | None) -> bool:
        """A number matches from its first digit: `12` finds 12, -12 and 12.5, but not 120 or 312."""
        text = str(value).lower()
        if not self._is_number:
            return text == self.text and text in CONSTANTS
        text = text if self.text.startswith("-") else text.removeprefix("-")
        if "e" in text:
            return False
        return text.startswith(self.text) if "." in self.text else text.partition(".")[0] == self.text

    def may_be_in(self, data: bytes) -> bool:
        """Whether these encoded bytes are worth decoding."""
        if self._may_be_no_text:
            return self.sieve.passes(data)
        # Folding bytes is much quicker than folding text, and rules out nearly all.
        lowered = data.lower()
        if not all(run in lowered for run in self._runs):
            others = data.translate(None, _ASCII).decode(errors="ignore").casefold()
            if not others.encode("ascii", "ignore") and not _ESCAPE_OF_ASCII.search(lowered):
                return False
        return self.is_in(data.decode(errors="ignore"))

    def excerpt(self, text: str) -> str:
        """One line around its first place in a text that holds it, with escapes undone."""
        for reading in reversed([*readings(text)]):
            if found := self._pattern.search(folded(reading)):
                start = max(found.start() - _BEFORE, 0)
                line = shorten(reading[start:], _WIDTH).encode(errors="replace").decode()
                return f"…{line}" if start else line
        return ""
