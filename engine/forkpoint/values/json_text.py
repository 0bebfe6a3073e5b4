"""JSON in a text, read and written without loss: numbers keep their digits, and repeated keys all stay."""

import functools
import json
from collections.abc import Iterator
from typing import Any

from forkpoint.values.plain import DEEPEST, Thaw, parts_of, plain, text_of, untouched


class Literal:
    """A number, `true`, `false` or `null`, as it was written."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


class RepeatedKey(str):
    """Equal to no other key, so that a dict holds it beside the first."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


def _spelled(value: Any) -> Any:
    if type(value) is list:
        return [*map(_spelled, value)]
    return Literal(json.dumps(value)) if value is None or type(value) is bool else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        found[RepeatedKey(key) if key in found else key] = _spelled(value)
    return found


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=Literal, parse_float=Literal, parse_constant=Literal
)


@functools.lru_cache(32)
def _decoded(text: str) -> Any:
    try:
        return _spelled(_DECODER.decode(text))
    except (ValueError, RecursionError):
        return None


def read(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that the whole text is. It is shared, so it must never be changed."""
    return _decoded(text) if text[:200].lstrip().startswith(("{", "[")) else None


def written(value: Any, thaw: Thaw = untouched) -> str:
    """Any value as indented JSON."""

    def pieces(item: Any, depth: int) -> Iterator[str]:
        item = thaw(item)
        parts = parts_of(item)
        if isinstance(item, Literal):
            yield item.text
        elif not parts or depth >= DEEPEST:
            yield json.dumps(item if type(item) is float else plain(item, thaw, depth), ensure_ascii=False)
        else:
            is_list = isinstance(parts, list)
            for number, (key, inner) in enumerate(
                enumerate(parts) if isinstance(parts, list) else parts.items()
            ):
                yield ("," if number else "[" if is_list else "{") + "\n" + "  " * (depth + 1)
                if not is_list:
                    yield json.dumps(text_of(plain(key)), ensure_ascii=False) + ": "
                yield from pieces(inner, depth + 1)
            yield "\n" + "  " * depth + ("]" if is_list else "}")

    return "".join(pieces(value, 0))
