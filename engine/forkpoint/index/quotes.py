"""Takes out of an error what it quotes of the thread's messages, which the index must not hold.

Many do quote: a validation error shows its input, and a router names the reply that it did not understand.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from forkpoint.history.needles import readings
from forkpoint.history.point import History
from forkpoint.history.spellings import folded
from forkpoint.history.timeline import Step
from forkpoint.index.tool_use import brought
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.values.codec import Codec
from forkpoint.values.plain import DEEPEST, parts_of

_WORD = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\ua4cf]+|\w")
"""In a script without spaces, each letter is one."""
_ANYWHERE, _AT_AN_END = 5, 3
"""So many words in a row are a quote. Fewer are shared by chance, but a long value is often cut short."""
_SHORTEST_MESSAGE = 4
"""In letters, so that a `no` stays in `no answer`."""
_CUT = re.compile(r"#\W?\w*\.\.\.\w*\W?#")
"""What is left of a quote that was cut in its middle."""


def _words(text: str) -> list[str]:
    return [*map(folded, _WORD.findall([*readings(text)][-1]))]


def _texts(value: Any, codec: Codec, *, is_said: bool, depth: int = 0) -> Iterator[str]:
    """Outside a message only what `is_said` counts, and no lone word, which is more likely a name."""
    value = codec.thaw(value)
    if message := chat.read(value):
        # A failed result is an error's text itself, and the same error may come again.
        if not message.failed:
            yield from (message.text, *(part.text for part in message.parts if part.kind != "image"))
            yield from _texts([call.args for call in message.calls], codec, is_said=True, depth=depth + 1)
    elif isinstance(value, str):
        if is_said and len(value.split(maxsplit=1)) > 1:
            yield value
    elif depth < DEEPEST and (parts := parts_of(value)):
        for part in parts if isinstance(parts, list) else parts.values():
            yield from _texts(part, codec, is_said=is_said, depth=depth + 1)


def said_in(history: History, steps: Iterable[Step]) -> set[str]:
    """The texts of the messages, tool arguments and inputs that these steps brought."""
    return {
        text
        for step in steps
        if step.kind != "input"
        for value in brought(history, step)
        for text in _texts(value, history.codec, is_said=step.nodes == (layout.START,))
    }


def _runs(words: list[str]) -> Iterator[list[str]]:
    """Those that would be a quote of these words."""
    if len(words) >= _AT_AN_END:
        yield from (words[:_AT_AN_END], words[-_AT_AN_END:])
        yield from (words[: _AT_AN_END + 1], words[-_AT_AN_END - 1 :])
        yield from (words[n : n + _ANYWHERE] for n in range(len(words) - _ANYWHERE + 1))
    elif sum(map(len, words)) >= _SHORTEST_MESSAGE:
        yield words


def without_quotes(error: str, said: Iterable[str]) -> str:
    """Each quote becomes `#`."""
    text = [*readings(error)][-1]
    found = [*_WORD.finditer(text)]
    words, places = [folded(each[0]) for each in found], dict[tuple[str, ...], set[int]]()
    for start, size in itertools.product(range(len(words)), range(1, _ANYWHERE + 1)):
        run = tuple(words[start : start + size])
        places.setdefault(run, set()).update(range(start, start + len(run)))
    quoted = {n for each in said for run in _runs(_words(each)) for n in places.get(tuple(run), ())}
    if not quoted:
        return error
    for is_quote, group in itertools.groupby(reversed(range(len(words))), quoted.__contains__):
        if is_quote:
            numbers = [*group]
            text = f"{text[: found[numbers[-1]].start()]}#{text[found[numbers[0]].end() :]}"
    return _CUT.sub("#", text)
