"""The paths that a comparison leaves out, such as `messages[*].content` or `**.updated_at`."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from forkpoint.checking.outputs import NEXT, Output
from forkpoint.errors import ForkpointError
from forkpoint.values import paths

ANY, ANY_DEPTH = "*", "**"
_LEFT_OUT = "(ignored)"
"""Keeps the place of a list's item."""
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ONE_PATH = re.compile(rf"(?:{_QUOTED}|[^,\r\n])+")
_ANY_ITEM = re.compile(rf"({_QUOTED})|\[\s*\*?\s*\]")


class _Rest(NamedTuple):
    """What is still to be matched of a path."""

    path: str
    segments: tuple[Any, ...]


def _parsed(path: str) -> _Rest:
    try:
        segments = paths.parse(_ANY_ITEM.sub(lambda found: found[1] or f'["{ANY}"]', path))
    except ForkpointError:
        segments = ("",)
    if "" in segments:
        raise ForkpointError(
            f"`{path}` is not a path to ignore. Write one like order.time, messages[*].content or **.time."
        )
    if {*segments} <= {ANY, ANY_DEPTH} and (len(segments) == 1 or ANY_DEPTH in segments):
        raise ForkpointError(f"`{path}` would ignore everything, so that nothing could differ. Name a key.")
    return _Rest(path, segments)


def _fits(segment: Any, key: str | int, size: int) -> bool:
    if isinstance(key, int):
        return segment in (ANY, key, key - size, str(key))
    pattern = ".*".join(map(re.escape, str(segment).casefold().split(ANY)))
    return re.fullmatch(pattern, key.strip().casefold(), re.DOTALL) is not None


def _past(rests: Iterable[_Rest], key: str | int, size: int) -> set[_Rest]:
    found = set()
    for rest in rests:
        path, (first, *others) = rest
        if first == ANY_DEPTH and others:
            found |= {rest, *_past([_Rest(path, (*others,))], key, size)}
        elif first == ANY_DEPTH or _fits(first, key, size):
            found.add(_Rest(path, (*others,)))
    return found


class Ignored:
    def __init__(self, given: str | Iterable[str] = ()) -> None:
        """Each text may hold several paths, with commas or line breaks between."""
        texts = [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
        if wrong := [text for text in texts if not isinstance(text, str)]:
            raise ForkpointError(f"Give the paths to ignore as text. {wrong[0]!r} is none.")
        found = (path.strip() for text in texts for path in _ONE_PATH.findall(text.replace("\ufeff", "")))
        self.paths = tuple(dict.fromkeys(filter(None, found)))
        self._whole, self._matched = [*map(_parsed, self.paths)], set[str]()

    @property
    def unmatched(self) -> list[str]:
        """Those that no output has had so far."""
        return [path for path in self.paths if path not in self._matched]

    def without(self, output: Output) -> Output:
        """A `Send`'s argument is the next node's state, so the paths count from there too."""
        if not self.paths:
            return output
        route = [
            each | {"arg": self._stripped(each["arg"], self._whole)}
            if isinstance(each, dict) and "arg" in each
            else each
            for each in output.get(NEXT, ())
        ]
        found: Output = self._stripped(output | {NEXT: route} if route else output, self._whole)
        return found

    def _stripped(self, value: Any, rests: Sequence[_Rest]) -> Any:
        if not (rests and isinstance(value, dict | list)):
            return value
        kept: dict[Any, Any] = {}
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            inner = _past(rests, key, len(value))
            if ended := {rest.path for rest in inner if not rest.segments}:
                self._matched |= ended
                # Another path may end inside it, and has then matched too.
                self._stripped(item, [rest for rest in inner if rest.segments])
            else:
                kept[key] = self._stripped(item, [*inner])
        if isinstance(value, dict):
            return kept
        return [kept.get(position, _LEFT_OUT) for position in range(max(kept, default=-1) + 1)]


def for_every_item(segments: Sequence[Any]) -> str:
    """A change's path as it is to be ignored, wherever it lies in its lists."""
    text = ""
    for segment in segments:
        part = f"[{ANY}]" if isinstance(segment, int) else paths.write([segment])
        text += f".{part}" if text and not part.startswith("[") else part
    return text
