"""A thread's title, for an input that is a record and no message.

Such inputs share their keys, and often a schema or settings too, so only some values tell threads apart.
"""

from collections.abc import Iterator
from typing import Any

from forkpoint.history import summary
from forkpoint.values.codec import Codec
from forkpoint.values.plain import brief, shorten

_SUBJECTS = ("subject", "title", "topic", "question", "query", "task")
_DEPTH = 3
_MOST_FIELDS = 30

_Fields = list[tuple[str, Any]]


def _levels(record: dict[Any, Any], codec: Codec) -> Iterator[_Fields]:
    """Its fields, then those of the dicts in it, and so on."""
    records = [record]
    for _ in range(_DEPTH):
        fields = [(str(key), value) for each in records for key, value in each.items()][:_MOST_FIELDS]
        fields = [(key, codec.masked(codec.thaw(value), key)) for key, value in fields]
        yield fields
        records = [value for _, value in fields if type(value) is dict]


def _words(key: str, value: Any) -> str:
    return brief(value, 40) if type(value) is str else f"{key} = {brief(value)}"


def _is_plain(value: Any) -> bool:
    items = value if type(value) is list else [value]
    return bool(items) and all(
        type(item) in (str, int, float) and item != "" for item in items[:_MOST_FIELDS]
    )


def title_of(given: Any, codec: Codec) -> str:
    """Its subject, after any plain values that lie further out. Empty if it has messages, or neither."""
    given = codec.masked(codec.thaw(given))
    if type(given) is not dict or any(summary.of_messages(each, codec) for each in (given, *given.values())):
        return ""
    words: list[str] = []
    for fields in _levels(given, codec):
        plain = [(key, value) for key, value in fields if _is_plain(value)]
        if subjects := [value for key, value in plain if key.lower() in _SUBJECTS and type(value) is str]:
            words.append(brief(subjects[0], summary.WIDTH))
            break
        words = words or [_words(key, value) for key, value in plain]
    return shorten(", ".join(words), summary.WIDTH)
