"""The parts of what one browser tab remembers, each for one region of the page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from forkpoint.service.records import Folds
from forkpoint.service.requests.runs import RunState

T = TypeVar("T")


@dataclass
class Selection:
    thread: str | None = None
    snapshot: str = ""
    moves: int = 0
    """Counts selections made here rather than in the browser, so that the browser follows them."""


@dataclass
class Inspecting:
    tab: str = "changes"
    view: tuple[str, ...] = ()
    """A passing tab, such as a search or a blame, with its arguments."""
    query: tuple[str, ...] = ()
    """A search's kind and text."""
    baseline: str = ""
    model_call: tuple[str, int] = ("", 0)
    """A snapshot, and which of its step's model calls was chosen."""
    folds: Folds = field(default_factory=Folds)

    def flip(self, part: str) -> None:
        self.folds = Folds(tuple(sorted({*self.folds.flipped} ^ {part})), self.folds.windows)

    def show_more(self, part: str) -> None:
        windows = dict(self.folds.windows)
        windows[part] = windows.get(part, 0) + 1
        self.folds = Folds(self.folds.flipped, tuple(windows.items()))

    def close_view(self) -> None:
        self.view, self.query, self.baseline = (), (), ""

    def leave_thread(self) -> None:
        self.close_view()
        self.folds = Folds(self.folds.flipped)


@dataclass
class Browsing:
    """The list of threads and the timeline."""

    page: int = 0
    search: str = ""
    """Of all threads: text and filters."""
    offers_filters: bool = False
    overview_rows: int = 5
    folds: dict[str, bool] = field(default_factory=dict)
    """Whether each fold of the timeline is open, where that was chosen. Keys hold snapshot ids."""
    shows_all: bool = False
    """No middleware or no-change step is folded."""
    revealed: object = None
    """The selection and search whose folds were last opened, so that they can be closed again."""
    boxes: dict[str, bool] = field(default_factory=dict)
    """The diagram's subgraphs that the user has opened or closed."""
    pins: list[str] = field(default_factory=list)

    def search_for(self, text: str) -> None:
        self.search, self.page = text, 0


@dataclass(frozen=True)
class Breakpoints:
    """What the workspace held when the page was last drawn."""

    before: set[str] = field(default_factory=set)
    after: set[str] = field(default_factory=set)
    recorded: set[str] = field(default_factory=set)
    when: str = ""


@dataclass
class Running:
    following: RunState | None = None
    """The run that the selection follows, as it last stood."""
    unsent: str = ""
    """A chat message that was refused, to be put back in its box."""
    streams: bool | None = None
    """Whether models are made to stream. None until the user chooses."""


@dataclass
class Mirror:
    """What a widget shows, and how often it has been replaced to show something else."""

    value: Any
    edition: int = 0


@dataclass
class Drawing:
    """How far the browser is up to date."""

    handled: float = 0
    """The number of the last event."""
    is_drawn: bool = False
    """The whole page is up to date, so that a selection need only redraw the inspector."""
    count: int = 0
    """How often the whole page has been drawn."""
    mirrors: dict[str, Mirror] = field(default_factory=dict)
    _memos: dict[str, tuple[object, Any]] = field(default_factory=dict)

    def memo(self, slot: str, key: object, work: Callable[[], T]) -> T:
        """The result of `work`, kept for as long as this slot is asked with the same key."""
        if slot not in self._memos or self._memos[slot][0] != key:
            self._memos[slot] = key, work()
        result: T = self._memos[slot][1]
        return result
