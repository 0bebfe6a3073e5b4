"""Finds the result that a tool call gave earlier in the thread.

A result is numbered among the equal calls on its own branch, so that the second equal call of a replay gets
the second result. A step's tasks are read only when a call asks for a result that the step may hold.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from forkpoint.errors import DamagedError
from forkpoint.history import lineage
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import History, Point
from forkpoint.history.tree import Entry
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.running import results
from forkpoint.running.results import Caller, Result
from forkpoint.sources.rows import Event, Write

_OF_SOURCE = "calls of the source"
_WALKS_KEPT = 16
"""Each is as long as its branch, and a thread may have hundreds of repeats."""
_RESULT_WORDS = (b"tool_call_id", b"FunctionMessage")


class _Numbered(NamedTuple):
    result: Result
    root: Entry
    turn: int
    turn_in_lane: int


class Recording:
    """The thread as it stood when this was made."""

    def __init__(self, history: History) -> None:
        self._history, ledger = history, history.ledger
        self._events: dict[str, list[Event]] = {}
        for event in ledger.layers[0].events(ledger.thread, [results.EVENT]):
            self._events.setdefault(event.checkpoint_id, []).append(event)
        self._read: dict[str, list[Result]] = {}
        self._numbered: dict[tuple[str, Caller], list[_Numbered]] = {}
        self._ranks = {entry.id: rank for rank, entry in enumerate(ledger.ordered())}
        self._walk = functools.lru_cache(_WALKS_KEPT)(functools.partial(_places, self._ranks))
        self._holders: dict[str, list[Entry]] = {}
        for ns in ledger.namespaces():
            for entry, signatures in self._calls_in(ledger.entries(ns)):
                for signature in signatures:
                    self._holders.setdefault(signature, []).append(entry)

    @staticmethod
    def of(history: History) -> "Recording":
        return history.derived("recording", lambda: Recording(history))

    def _calls_in(self, entries: dict[str, Entry]) -> Iterator[tuple[Entry, set[str]]]:
        """Every run makes a recording, so the source's steps are read once for as long as it is unchanged."""
        ledger, known = self._history.ledger, _known_of_source(self._history)
        unread = {key for key in entries if key not in known or key in self._events}
        parents = {entries[key].parent_id for key in unread}
        writes = ledger.writes_of(entry for key, entry in entries.items() if key in unread or key in parents)
        for key, entry in entries.items():
            if key not in unread:
                yield entry, known[key]
                continue
            signatures = self._signatures(entry, writes) if key in writes or key in self._events else set()
            if entry.reader is ledger.source and key not in self._events:
                known[key] = signatures
            yield entry, signatures

    def _signatures(self, entry: Entry, writes: dict[str, list[Write]]) -> set[str]:
        """The calls that the step from here may have made."""
        facts, own = self._history.facts, writes.get(entry.id, [])
        fact = f"calls {entry.id} {len(own)} {len(self._events.get(entry.id, ()))}"
        if fact not in facts:
            try:
                found = None if entry.id in self._events else self._asked_by_parent(entry, writes)
            except DamagedError:
                found = set()
            facts[fact] = {result.signature for result in self._at(entry)} if found is None else found
        signatures: set[str] = facts[fact]
        return signatures

    def _asked_by_parent(self, entry: Entry, writes: dict[str, list[Write]]) -> set[str] | None:
        """Most results answer the message that the step before wrote, which spares reading the state."""
        ledger, shared = self._history.ledger, self._history.codec.shared
        likely = [w for w in writes.get(entry.id, ()) if _may_hold_results(w)]
        read = calls.messages_in(shared(write.blob) for write in likely)
        answered = {message.call_id for message, _ in read if message.role == "tool"}
        if not answered:
            return set()
        parent = ledger.parent(entry)
        earlier = writes.get(parent.id, []) if parent and ledger.kind(entry) == "loop" else []
        if not parent or len(ledger.children(parent)) > 1 or any(w.channel == calls.EDITS for w in earlier):
            return None
        values = {write.channel: shared(write.blob) for write in earlier if layout.is_state(write.channel)}
        lists = {key: value if isinstance(value, list) else [value] for key, value in values.items()}
        asked = {each.call.id: each.call for each in calls.latest(lists)}
        return {calls.signature(asked[key]) for key in answered} if answered <= asked.keys() else None

    def _at(self, entry: Entry) -> list[Result]:
        """Each run of a repeat asks for the results of those before it, so an ended step's are remembered."""
        events = self._events.get(entry.id, ())
        made = [child.id for child in self._history.ledger.children(entry) if not child.is_fork]
        known = self._history.facts if entry.ours and made else self._read
        key = f"results {entry.id} {made} {len(events)}"
        if key not in known:
            try:
                known[key] = results.results_at(Point(self._history, entry), events)
            except DamagedError:
                known[key] = []
        found: list[Result] = known[key]
        return found

    def _made(self, signature: str, caller: Caller) -> Iterator[tuple[Entry, Result]]:
        for entry in self._holders.get(signature, ()):
            for result in self._at(entry):
                if result.signature == signature and result.caller.is_same_agent(caller):
                    yield entry, result

    def _first_rank(self, signature: str) -> int:
        """That of the oldest root checkpoint whose step may have made this call."""
        roots = (_root_of(self._history.ledger, entry) for entry in self._holders.get(signature, ()))
        return min((self._ranks.get(root.id, 0) for root in roots), default=0)

    def has(self, signature: str) -> bool:
        """Whether any agent made this call."""
        entries = self._holders.get(signature, ())
        return any(result.signature == signature for entry in entries for result in self._at(entry))

    def before(self, point: Point, signature: str, caller: Caller, *, own_step: bool) -> list[Result]:
        """The equal calls that a run from this snapshot comes after."""
        made = [*self._made(signature, caller)]
        if not made:
            return []
        on_branch: set[str] = set()
        since = self._first_rank(signature)
        for each in point.nesting:
            on_branch |= self._walk(
                point.ledger, each.entry, since, own_step=own_step and each is point
            ).keys()
        return [result for entry, result in made if result.is_kept and entry.id in on_branch]

    def _candidates(self, signature: str, caller: Caller) -> list[_Numbered]:
        key, ledger = (signature, caller._replace(lane=())), self._history.ledger
        if key not in self._numbered:
            made = [(entry, _root_of(ledger, entry), result) for entry, result in self._made(*key)]
            numbered: dict[int, _Numbered] = {}
            since = self._first_rank(signature)
            for _, head, last in sorted(made, key=lambda each: each[1].id, reverse=True):
                places = {} if id(last) in numbered else self._walk(ledger, head, since, own_step=True)
                branch = [e for e in made if e[0].id in places and (e[2].is_kept or e[1].id == head.id)]
                lanes: list[tuple[str, ...]] = []
                for _, root, result in sorted(branch, key=lambda each: places[each[0].id]):
                    lane = result.caller.lane
                    numbered.setdefault(id(result), _Numbered(result, root, len(lanes), lanes.count(lane)))
                    lanes.append(lane)
            self._numbered[key] = sorted(numbered.values(), key=lambda each: each.root.id)
        return self._numbered[key]

    def next_result(
        self,
        start: Point,
        call: ToolCall,
        caller: Caller,
        earlier: Sequence[tuple[str, ...]],
        answers: Sequence[Any],
    ) -> Result | None:
        """For a call of a run from `start`. `earlier` has the lane of each equal call on its branch."""
        same = [
            each
            for each in self._candidates(calls.signature(call), caller)
            if not (answers and each.result.answers) or [*answers] == start.codec.copy([*each.result.answers])
        ]
        in_turn = self._nearest(start, call, [each for each in same if each.turn == len(earlier)])
        if in_turn is None:
            return None
        # Tasks of one step come in no fixed order, so each takes what the task in its place got.
        own = [
            each
            for each in same
            if each.root.id == in_turn.root.id
            and (each.result.caller.lane, each.turn_in_lane) == (caller.lane, earlier.count(caller.lane))
        ]
        return (own[0] if own else in_turn).result

    def _nearest(self, start: Point, call: ToolCall, rivals: list[_Numbered]) -> _Numbered | None:
        """Of results on several branches: that of the very call, then that of the closest branch."""
        if len(rivals) < 2:
            return next(iter(rivals), None)
        behind = {entry.id: n for n, entry in enumerate(start.ledger.ancestry(start.nesting[0].entry))}

        def distance(rival: _Numbered) -> tuple[bool, int]:
            shared = (behind[e.id] for e in self._history.ledger.ancestry(rival.root) if e.id in behind)
            return rival.result.call_id != call.id, next(shared, len(behind))

        return min(rivals, key=distance)


def _places(
    ranks: Mapping[str, int], ledger: Ledger, head: Entry, since: int, *, own_step: bool
) -> dict[str, int]:
    """The checkpoints whose steps are part of the branch from that rank on, each with its place."""
    every = lineage.steps(ledger, head, own_step=own_step)
    steps = [*itertools.takewhile(lambda step: ranks.get(step[0].id, since) >= since, every)]
    # A fork holds copies of the results that it took over.
    copied = {e.parent_id for e, _ in steps if e.origin and e.origin.carried and not e.origin.merged}
    counted = [entry.id for entry, counts in reversed(steps) if counts and entry.id not in copied]
    return {entry_id: place for place, entry_id in enumerate(counted)}


def _known_of_source(history: History) -> dict[str, set[str]]:
    """The calls of the source's steps by checkpoint id, as far as they have been read since it changed."""
    stamp = history.ledger.stamps[0]
    read_at, known = history.facts.get(_OF_SOURCE, (None, {}))
    if stamp is None or stamp != read_at:
        known = {}
        history.facts[_OF_SOURCE] = stamp, known
    return cast(dict[str, set[str]], known)


def _may_hold_results(write: Write) -> bool:
    """Encrypted bytes may hold anything."""
    return "+" in write.blob[0] or any(word in write.blob[1] for word in _RESULT_WORDS)


def _root_of(ledger: Ledger, entry: Entry) -> Entry:
    outer = ledger.enclosing(entry) if entry.ns else None
    return _root_of(ledger, outer) if outer else entry
