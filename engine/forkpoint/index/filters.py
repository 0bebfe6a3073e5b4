"""Reads a search, such as `status:failed,paused since:1d user_id:bob refund`, as filters and text.

Text has colons too, so what looks like a filter is only a candidate here. Each keeps its place in the search,
and `text_without` gives what is left once the index has said which of them it knows.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from forkpoint.history.spellings import folded
from forkpoint.index.times import moment

NAMES = (
    *("status", "since", "until", "node", "edge", "tool", "failed-tool"),
    *("error", "cause", "loop", "waits", "where", "sort"),
)
METADATA = "meta."
"""Before a metadata key. It can be left out where the key is a word and no filter's name."""
ANY = "*"

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ANY_QUOTED = rf"""(?:{_QUOTED}|'(?:[^'\\]|\\.)*'|“[^”]*”)"""
_WORD = r"[^\W\d][\w.-]*"
_VALUE = rf"(?:{_ANY_QUOTED}(?![^\s,])|[^\s,]+)"
_NEXT = rf"-?(?:{'|'.join(NAMES)}):"
_START = re.compile(
    rf"(?P<minus>-?)(?P<name>meta\.{_QUOTED}|{_WORD})(?P<colon>\s*:\s*)(?![:\\]|//)", re.I | re.S
)
_VALUES = re.compile(rf"(?:(?<=:)|(?!{_NEXT})){_VALUE}(?:\s*,\s*(?!{_NEXT}){_VALUE})*,?", re.I | re.S)
_CONDITION = re.compile(
    rf"{_ANY_QUOTED}(?!\S|\s+(?:in\s|not\s|[<>=!]))|(?:{_ANY_QUOTED}|(?!\s+-?(?:meta\.\"|{_WORD}:)).)+", re.S
)
_TIME = re.compile(r"(?:\d+\s+[a-z]+?s?(?:\s+ago)?|\d{4}-\d\d-\d\d\s+\d\d:\d\d\S*)(?!\S)", re.I)
"""One with a space in it, as in `2 days`."""
_EXCEPTION = re.compile(r"(?:\w+\.)*[A-Z]\w*(?:Error|Exception): ")
"""As pasted from a log. It is text, which can be found without an index."""
_WITH_EQUALS = re.compile(rf"(?<!\S)(-?(?:{'|'.join(NAMES)}))\s*==?\s*({_VALUE}\S*)", re.I | re.S)
_QUOTES = re.compile(rf"(?<!\S){_QUOTED}", re.S)
_TOKEN = re.compile(rf"{_QUOTED}(?!\S)|\S+", re.S)


class Term(NamedTuple):
    name: str
    """One of `NAMES`, or `METADATA` and a key."""
    values: tuple[str, ...]
    """One of them must hold. They are without their quotes."""
    is_negated: bool
    has_wildcard: bool
    """One of its values is `ANY`, with no quotes."""
    is_loose: bool
    """It has a space at its colon, as prose has."""
    span: tuple[int, int]

    @property
    def key(self) -> str:
        return self.name.removeprefix(METADATA)


class ErrorText(NamedTuple):
    """What an `error` filter asks of the errors that the index does not hold whole."""

    values: tuple[str, ...]

    @property
    def text(self) -> str:
        return f"error:{sorted(map(normal, self.values))}"

    def is_in(self, error: str) -> bool:
        return any(normal(value) in normal(error) for value in self.values)


def normal(text: str) -> str:
    """Equal for texts that differ only in letter case and spaces."""
    return storable(" ".join(folded(text.replace("\ufeff", "")).split()))


def digest(text: str) -> str:
    """What a condition is stored as, since it may quote a message."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


def storable(text: str) -> str:
    """SQLite refuses half of a surrogate pair."""
    return text.encode(errors="replace").decode()


def quoted(value: str) -> str:
    """The value as a filter takes it."""
    if re.fullmatch(r"\w[\w.:+@>-]*", value):
        return value
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'


def metadata_name(key: str) -> str:
    """What stands before the colon in a filter on this metadata key."""
    if not re.fullmatch(_WORD, key):
        return METADATA + '"' + re.sub(r'["\\]', r"\\\g<0>", key) + '"'
    return key if _name(key) == METADATA + normal(key) else METADATA + key


def _unquoted(text: str) -> str:
    if not re.fullmatch(_ANY_QUOTED, text, re.S):
        return text
    return re.sub(r"""\\(["'\\])""", r"\1", text[1:-1])


def _name(typed: str) -> str:
    if typed.lower().startswith(METADATA):
        return METADATA + normal(_unquoted(typed[len(METADATA) :]))
    name = typed.lower().replace("_", "-")
    return name if name in NAMES else METADATA + normal(typed)


def _term_at(search: str, position: int) -> Term | None:
    start = _START.match(search, position)
    if not start or _EXCEPTION.match(search, position):
        return None
    name, values = _name(start["name"]), list[str]()
    found = (_CONDITION if name == "where" else _VALUES).match(search, start.end())
    time = _TIME.match(search, start.end()) if name in ("since", "until") else None
    if time and moment(time[0]) is not None:
        found, values = time, [time[0]]
    elif found:
        values = [found[0]] if name == "where" else re.findall(_VALUE, found[0], re.S)
    return Term(
        name,
        tuple(map(_unquoted, values)),
        is_negated=bool(start["minus"]),
        has_wildcard=ANY in values,
        is_loose=start["colon"] != ":" or not values,
        span=(position, (found or start).end()),
    )


class Search:
    def __init__(self, typed: str) -> None:
        self.typed = typed.replace("\ufeff", "").strip()

    def candidates(self, keys: Iterable[str] | None = None) -> list[Term]:
        """After a word that is none of the metadata's `keys`, as in `Note: user_id:bob`, it reads on."""
        known = None if keys is None else {*NAMES, *(METADATA + normal(key) for key in keys)}
        found, position = [], 0
        while token := _TOKEN.search(self.typed, position):
            position = token.end()
            if term := _term_at(self.typed, token.start()):
                found.append(term)
                if known is None or term.name in known:
                    position = term.span[1]
        return found

    def misspelt(self) -> list[tuple[str, str]]:
        """What has `=` in place of a filter's colon, as it was typed and as it was probably meant."""
        parts = (_QUOTES.sub(" ", part) for part in self.around(self.candidates()))
        return [(each[0], f"{each[1]}:{each[2]}") for part in parts for each in _WITH_EQUALS.finditer(part)]

    def as_typed(self, term: Term) -> str:
        return self.typed[slice(*term.span)].strip()

    def around(self, terms: Iterable[Term]) -> list[str]:
        """What stands before each of them, and after the last."""
        ends = [0, *(end for span in sorted(term.span for term in terms) for end in span), len(self.typed)]
        return [self.typed[start:end].strip() for start, end in zip(ends[::2], ends[1::2], strict=True)]

    def text_without(self, terms: Iterable[Term]) -> str:
        """Quotes around all of it are dropped. They let text pass that would be read as a filter."""
        parts = self.around(terms)
        parts[1:-1] = [part for part in parts[1:-1] if part.lower() != "and"]
        text = " ".join(filter(None, parts))
        return (text.startswith('"') and _unquoted(text).strip()) or text
