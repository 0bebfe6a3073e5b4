"""What passes between a front and the engine.

A record holds text, numbers, booleans, None, times, lists, tuples, dicts with fixed or engine-made text keys,
and other records. A value of the user's crosses only as text, or as records that describe it.
"""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, dataclass_transform

Reply = TypeVar("Reply")

Progress = Callable[[int, int], None]
"""Hears how much of some long work is done, and how much there is, or 0 if that is not known."""

KINDS: dict[str, type["Record"]] = {}
"""Every kind of record that has been imported, by name."""

_finished: set[type] = set()
_finishing = threading.RLock()


def _finish(kind: type) -> None:
    with _finishing:
        if kind not in _finished:
            dataclasses.dataclass(frozen=True)(kind)
            _finished.add(kind)


class _FieldsToCome:
    """Lets `dataclasses.fields`, and the making of a subclass, meet a kind that has had no instance yet."""

    def __get__(self, record: object, kind: type) -> Any:
        _finish(kind)
        return vars(kind)["__dataclass_fields__"]


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Record:
    """Each subclass becomes a frozen dataclass when it is first used.

    Making one compiles six methods. There are hundreds of kinds, and a command uses about ten.
    """

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        if cls not in _finished:
            _finish(cls)
        return object.__new__(cls)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        setattr(cls, "__dataclass_fields__", _FieldsToCome())  # noqa: B010 (mypy has its own type for it)
        if KINDS.setdefault(cls.__name__, cls).__module__ != cls.__module__:
            raise TypeError(f"There are two kinds of record named {cls.__name__}.")


class Request(Record, Generic[Reply]):
    """A record that the engine answers with a `Reply`."""

    is_kept: ClassVar[bool] = False
    """It sets something that lives only in the engine's memory, so a new process is sent it again."""

    def replaces(self, earlier: "Request[Any]") -> bool:
        """Whether a kept request need not be sent again once this one is."""
        return earlier == self


class Engine(Protocol):
    def ask(self, request: Request[Reply], progress: Progress | None = None) -> Reply:
        """A refusal is raised as the `ForkpointError` that it was in the engine."""

    def close(self) -> None: ...


class Place(Record):
    """One snapshot."""

    thread: str
    snapshot: str = ""
    """Empty for the thread's newest."""
    preview: str = ""
    """The handle of an unsaved snapshot that the engine holds, which is then the one meant."""


class Folds(Record):
    """How much of each tree, list and text the user has asked to see. The engine sends no more."""

    flipped: tuple[str, ...] = ()
    """The parts that are open where they start out closed, or the reverse."""
    windows: tuple[tuple[str, int], ...] = ()
    """How often the user has asked for more of a part."""
    is_whole: bool = False
    """The reader cannot ask again, so closed rows bring their parts along, and only a huge value is cut."""

    def is_open(self, part: str, by_default: bool = False) -> bool:
        return by_default != (part in self.flipped)

    def window(self, part: str, size: int) -> int:
        """How many items of a long list to show. Each request for more triples it."""
        if self.is_whole:
            return size * 1000
        return int(size * 3 ** dict(self.windows).get(part, 0))
