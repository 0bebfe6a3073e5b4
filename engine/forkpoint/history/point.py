"""A thread's history as one graph sees it, and one checkpoint in it. Both only cache what they read."""

import functools
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Graph, Program
from forkpoint.history import joins
from forkpoint.history.authors import Author, author_of, first_of_call
from forkpoint.history.ledger import Ledger
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, compat, layout, triggers
from forkpoint.sources.rows import Decode, Keys, Load, Write

T = TypeVar("T")

POINTS_IN_MEMORY = 6
_RECENT_SECONDS = 0.25


class History:
    def __init__(self, ledger: Ledger, program: Program | None, keys: Keys = None) -> None:
        self.ledger, self.program, self.codec = ledger, program, ledger.codec
        self.keys = keys
        """Its points may lack the state's other keys."""
        self.facts: dict[str, Any] = {}
        """What the timeline has worked out about each step. A step never changes."""
        self._revision = self._commits = -1
        self._asked_at = 0.0
        self._derived: dict[Hashable, Any] = {}
        self._points: Callable[[Entry], Point] = self._point

    def _point(self, entry: Entry) -> "Point":
        return Point(self, entry)

    def refresh(self, *, unless_recent: bool = False) -> int:
        """`unless_recent` spares a remote source a question for each property that is read."""
        is_recent = unless_recent and time.monotonic() - self._asked_at < _RECENT_SECONDS
        if is_recent and self.ledger.workspace.database.commits == self._commits:
            return self._revision
        self._commits = self.ledger.workspace.database.commits
        revision = self.ledger.refresh()
        self._asked_at = time.monotonic()
        if revision != self._revision:
            self._points = functools.lru_cache(POINTS_IN_MEMORY)(self._point)
            self._derived, self._revision = {}, revision
        return revision

    def scratch(self) -> "History":
        over = History(self.ledger.scratch(), self.program)
        over.facts = dict(self.facts)
        over.refresh()
        return over

    def for_a_run(self) -> "History":
        """The same thread for use on the event loop. It has points of its own, and shares the facts."""
        own = History(self.ledger.detached(), self.program)
        own.facts = self.facts
        return own

    def without_state(self) -> "History":
        """Enough to tell what is pending. In a graph of plain channels, the state's own keys start nodes."""
        nodes = self.program.graph.nodes.values() if self.program else ()
        keys = {layout.state_key(channel) for node in nodes for channel in node.triggers}
        return History(self.ledger, self.program, keys)

    def derived(self, name: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, kept until the thread changes."""
        derived = self._derived
        if name not in derived:
            derived[name] = work()
        result: T = derived[name]
        return result

    def at(self, entry: Entry) -> "Point":
        return self._points(entry)

    def entry(self, checkpoint_id: str, ns: str | None = None) -> Entry:
        ledger = self.ledger
        if entry := ledger.find(checkpoint_id) if ns is None else ledger.entries(ns).get(checkpoint_id):
            return entry
        raise ForkpointError(
            f"Thread `{self.ledger.thread}` has no snapshot `{checkpoint_id}`. Pick one from its timeline."
        )

    def first_of_call(self, entry: Entry) -> Entry:
        return first_of_call(self.ledger, entry, self.derived("first of call", dict))

    def author(self, entry: Entry) -> Author:
        program = self.program
        if program is None or not entry.ns:
            return Author(program.graph) if program else Author(None, "The graph is not open.")
        first = self.first_of_call(entry)
        outer = self.ledger.enclosing(first)
        return self.derived(
            ("author", first.id),
            lambda: author_of(program, self.ledger, first, self.author(outer).graph if outer else None),
        )

    def is_hidden(self, entry: Entry) -> bool:
        """A child that only serves the mechanism stays out of sight once something has run from it."""
        return entry.hidden and bool(self.ledger.children(entry))

    def shown_parent(self, entry: Entry) -> Entry | None:
        parent = self.ledger.parent(entry)
        while parent and self.is_hidden(parent):
            parent = self.ledger.parent(parent)
        return parent


class _Once(Generic[T]):
    """`functools.cached_property` without its lock, which Python 3.11 shares among all instances.

    A thread that held it while waiting for the workspace could deadlock with one that was writing.
    """

    def __init__(self, work: Callable[[Any], T]) -> None:
        self._work = work

    def __get__(self, point: Any, owner: Any = None) -> T:
        value = vars(point)[self._work.__name__] = self._work(point)
        return value


class Point:
    def __init__(self, history: History, entry: Entry, decode: Decode | None = None) -> None:
        """`decode` is the entry's own, where its checkpoint is read along with others."""
        self.history, self.entry = history, entry
        self._given = decode
        self.ledger, self.codec = history.ledger, history.codec
        self.cache: dict[str, Any] = {}

    @_Once
    def _decode(self) -> Decode:
        return self._given or next(self.ledger.checkpoints([self.entry], self.history.keys))

    @_Once
    def checkpoint(self) -> dict[str, Any]:
        """With its objects still packed. Never to be changed."""
        return self.load(self.codec.packed)

    @_Once
    def author(self) -> Author:
        return self.history.author(self.entry)

    @property
    def graph(self) -> Graph | None:
        """The graph that wrote this checkpoint, if that is certain."""
        return self.author.graph

    def load(self, load: Load) -> dict[str, Any]:
        """A checkpoint of the caller's own, in today's layout if the graph is known."""
        checkpoint: dict[str, Any] = self._decode(load)
        self._put_right(checkpoint)
        return checkpoint

    @property
    def is_outdated(self) -> bool:
        """Whether LangGraph would misread the checkpoint as it is stored, so that a run needs a child."""
        return self._put_right(self._decode(self.codec.packed))

    def _put_right(self, checkpoint: dict[str, Any]) -> bool:
        graph = self.graph
        if graph and checkpoints.format_of(checkpoint) < 4:
            compat.migrate(graph, checkpoint)
        had_early_arrivals = joins.drop_early_arrivals(checkpoint, self.ledger, self.entry)
        was_refitted = graph is not None and triggers.refit(checkpoint, graph.channels)
        return had_early_arrivals or was_refitted

    @_Once
    def writes(self) -> list[Write]:
        return self.ledger.writes(self.entry)

    @property
    def step(self) -> int:
        return self.ledger.step(self.entry)

    @property
    def parent(self) -> "Point | None":
        parent = self.ledger.parent(self.entry)
        return parent and self.history.at(parent)

    @_Once
    def enclosing(self) -> "Point | None":
        """The snapshot whose step ran the subgraph that this one belongs to."""
        outer = self.ledger.enclosing(self.entry)
        return outer and self.history.at(outer)

    @property
    def nesting(self) -> "list[Point]":
        """This snapshot and those that enclose it, outermost first."""
        return [*self.enclosing.nesting, self] if self.enclosing else [self]

    @property
    def started_a_run(self) -> bool:
        return any(run.start_id == self.entry.id for run in self.ledger.runs())

    @property
    def path(self) -> tuple[str, ...]:
        return layout.node_path(self.entry.ns)
