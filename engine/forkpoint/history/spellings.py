"""The bytes that a text or a number can be stored as, so that a store can look for it without decoding."""

import functools
import itertools
import json
import math
import re
import struct
import unicodedata

import ormsgpack

from forkpoint.sources.sieve import Sieve

NUMBER = re.compile(r"-?\d{1,20}(\.\d{1,20})?", re.ASCII)
CONSTANTS = {"true": True, "false": False, "none": None}

_MOST_PIECES, _MOST_SPELLINGS = 3, 8
_FOLDING_TO_ASCII = "ßẞﬀﬁﬂﬃﬄﬅﬆİŉǰẖẗẘẙẚ\N{LATIN SMALL LETTER LONG S}\N{KELVIN SIGN}"
_ARRAY = b"\x94\xa3<"
"""How a stored NumPy array begins. Its numbers are not msgpack's."""
_WITH_CASE = range(0x80, 0x2200)
"""Beyond these, `str.upper` gives every other form of a letter."""


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _escaped(letter: str) -> bytes:
    return json.dumps(letter)[1:7].encode()


@functools.cache
def _unfolded() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for letter in map(chr, _WITH_CASE):
        found.setdefault(folded(letter), []).append(letter)
    return found


def _forms(letter: str) -> set[str]:
    cases = {each for each in (letter, letter.upper(), *_unfolded().get(letter, ())) if len(each) == 1}
    return cases | {unicodedata.normalize("NFD", each) for each in cases}


def _overlap(one: str, other: str) -> bool:
    ends = [(one[-n:], other[:n]) for n in range(1, len(other))]
    starts = [(one[:n], other[-n:]) for n in range(1, len(other))]
    return one in other or other in one or any(a == b for a, b in ends + starts)


def _of_ascii(run: str) -> set[bytes]:
    joined = [each for each in _FOLDING_TO_ASCII if _overlap(run, folded(each))]
    return {run.encode(), *map(_encoded, joined), *map(_escaped, joined)}


def _of_other(run: str) -> set[bytes]:
    """Those of as much of the run's start as has few enough."""
    forms = [_forms(run[0])]
    for letter in run[1:]:
        if math.prod(map(len, [*forms, _forms(letter)])) > _MOST_SPELLINGS:
            break
        forms.append(_forms(letter))
    escapes = {_escaped(next(itertools.filterfalse(str.isascii, form))) for form in forms[0]}
    return {_encoded("".join(each)) for each in itertools.product(*forms)} | escapes


def _float_start(low: float, beyond: float) -> bytes:
    """What the bytes of all floats from `low` up to `beyond` begin with."""
    first, last = (struct.pack(">Bd", 0xCB, end) for end in (low, math.nextafter(beyond, low)))
    return first[: next((n for n in range(len(first)) if first[n] != last[n]), None)]


def _of_number(text: str) -> set[bytes]:
    whole, _, decimals = text.lstrip("-").partition(".")
    size, step = abs(float(text)), 10.0 ** -len(decimals)
    found = {text.encode(), _ARRAY}
    for sign in (-1,) if text.startswith("-") else (1, -1):
        found.add(_float_start(sign * size, sign * (size + step)))
        if not decimals and -(2**63) <= sign * int(whole) < 2**64:
            found.add(ormsgpack.packb(sign * int(whole)))
    return found


def sieve_for(text: str) -> Sieve:
    """`text` is folded."""
    if NUMBER.fullmatch(text):
        return Sieve.of([_of_number(text)])
    if text in CONSTANTS:
        return Sieve.of([{*_of_ascii(text), ormsgpack.packb(CONSTANTS[text])}])
    # Folding can part a letter from its mark, as it does İ.
    marked = [n for n, letter in enumerate(text) if unicodedata.combining(letter)]
    apart = {*marked, *(n - 1 for n in marked)}
    letters = "".join(" " if n in apart else letter for n, letter in enumerate(text))
    runs = re.findall(r"[a-z0-9_]+|[^\x00-\x7f]+", letters)
    longest = sorted(dict.fromkeys(runs), key=lambda run: len(_encoded(run)), reverse=True)[:_MOST_PIECES]
    return Sieve.of([_of_ascii(run) if run.isascii() else _of_other(run) for run in longest])
