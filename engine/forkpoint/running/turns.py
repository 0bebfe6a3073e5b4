"""Gives each tool call of a resumed `ToolNode` its own answers and its own subgraphs."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forkpoint.history import askers
from forkpoint.history.askers import Asker
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, answers_of, inner_heads, tasks_of
from forkpoint.pregel import layout, tool_counters
from forkpoint.sources.rows import Event


@dataclass(frozen=True)
class _Earlier:
    """What a task's calls had done before this run."""

    askers: Sequence[Asker] = ()
    may_ask: Sequence[str | None] = ()
    subgraphs: Mapping[int, str] = field(default_factory=dict)
    """The call that ran each subgraph, by the subgraph's number."""


def configurable(ledger: Ledger, start: Point | None) -> dict[str, Any]:
    """To be added to the `configurable` of a run that starts there."""
    earlier = dict(_resumed(start)) if start else {}

    def counters(checkpoint_id: str, task_id: str, answered: int) -> _Turns:
        def record(asker: Asker) -> None:
            event = Event(checkpoint_id, task_id, askers.EVENT, ledger.codec.dump([*asker]))
            ledger.workspace.record(ledger.thread, event)

        return _Turns(earlier.get(task_id, _Earlier()), answered, record)

    return tool_counters.configurable(counters)


def _resumed(point: Point) -> Iterator[tuple[str, _Earlier]]:
    for task in tasks_of(point):
        if not task.finished:
            heads, answered = inner_heads(point, task), len(answers_of(point, task))
            asked = askers.askers(point, task, answered) if answered else []
            may_ask = [call.id for call in askers.calls_that_may_ask(point, task)] if answered else []
            yield task.id, _Earlier(asked, may_ask, _callers(task, heads))
            for head in heads:
                yield from _resumed(head)


def _callers(task: Task, heads: Sequence[Point]) -> dict[int, str]:
    found = {}
    for head in heads:
        number = layout.call_number(task.ns, head.entry.ns)
        call_id = head.ledger.metadata(head.history.first_of_call(head.entry)).get(layout.TOOL_CALL_ID)
        if number is not None and call_id:
            found[number] = call_id
    return found


class _Turns:
    def __init__(self, earlier: _Earlier, answered: int, record: Callable[[Asker], None]) -> None:
        self._earlier, self._answered, self._record = earlier, answered, record
        self._unused = [*earlier.askers, *map(Asker, range(len(earlier.askers), answered))][:answered]
        self._waiting = dict(sorted(earlier.subgraphs.items()))
        self._free = (number for number in itertools.count() if number not in earlier.subgraphs)
        self._lock = threading.Lock()

    def answer_for(self, call_id: str, question: Any) -> int:
        text = askers.digest(question)
        # A question's text may change from run to run. That is no doubt if no other call can ask.
        is_alone = {*self._earlier.may_ask} <= {call_id}
        with self._lock:
            own = [each for each in self._unused if each.call_id == call_id]
            own += [e for e in self._unused if e.call_id is None and (is_alone or e.text in (None, text))]
            if own:
                self._unused.remove(own[0])
        position = own[0].position if own else self._answered
        self._record(Asker(position, call_id, text))
        return position

    def subgraph_for(self, call_id: str) -> int:
        with self._lock:
            number = next((number for number, caller in self._waiting.items() if caller == call_id), None)
            if number is None:
                return next(self._free)
            del self._waiting[number]
            return number
