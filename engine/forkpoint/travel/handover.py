"""Hands what a snapshot's tasks have done so far on to the same tasks of its child.

Task ids come from the checkpoint's id, so results, answers, questions and subgraph namespaces all move to
new ids here.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.types import Interrupt

from forkpoint.errors import ForkpointError
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, answers_of, asked_by, runs_in
from forkpoint.pregel import compat, layout
from forkpoint.sources.rows import Stored, Write
from forkpoint.travel import pairing, subgraphs
from forkpoint.travel.draft import Draft
from forkpoint.travel.fork_request import Redo, Request
from forkpoint.values.codec import Codec

MakeChild = Callable[[Point, str, dict[str, str], Mapping[str, Any]], str]
"""Forks a subgraph's snapshot, given its new namespace, its new parents and the edit that reaches it."""

_TASK_ID = re.compile(r"(?<=:)[^|]+")
_ANSWERS = WRITES_IDX_MAP[layout.RESUME]


class Handover:
    def __init__(
        self,
        request: Request,
        targets: Sequence[Point],
        codec: Codec,
        rows: Sequence[Stored],
        child: MakeChild,
    ) -> None:
        """`targets` are the snapshots that the action takes place in. `child` adds to `rows`."""
        self._request, self._codec, self._rows, self._child = request, codec, rows, child
        self._chosen = {each.entry.id: each for target in targets for each in target.nesting}
        self._answers = {asking.task.id: (asking, value) for asking, value in request.answers}
        self._task_ids: dict[str, str] = {}
        self.interrupt_ids: dict[str, str] = {}
        """Each new id by the old one."""
        self.redone: list[str] = []
        """The finished tasks that are to run again."""

    def _redo_of(self, task: Task) -> Redo | None:
        redo = self._request.redo
        return redo if redo and redo.task_id == task.id else None

    def leads_on(self, point: Point, task: Task) -> bool:
        """Whether the action takes place in this task, its calls or its subgraphs."""
        if self._redo_of(task):
            return True
        if task.id in self._answers or any(self.leads_on(point, call) for call in task.calls):
            return True
        inner = [p for p in self._chosen.values() if p.enclosing and p.enclosing.entry.id == point.entry.id]
        return any(runs_in(task, each.entry.ns) for each in inner)

    def task(
        self,
        draft: Draft,
        old: Task,
        new: Task,
        parents: dict[str, str],
        edit: Mapping[str, Any],
        *,
        carrying: bool,
    ) -> list[Write]:
        """The writes that `new` begins with. Its subgraphs under way get their children meanwhile."""
        point = draft.point
        leads_on = self.leads_on(point, old)
        if not carrying and not leads_on:
            return []
        answers = answers_of(point, old)
        if redo := self._redo_of(old):
            self.redone += [old.id] if old.finished else []
            blob = self._codec.dump(answers[: redo.answers], tuples=True)
            resume = Write(draft.checkpoint["id"], new.id, new.path, _ANSWERS, layout.RESUME, blob)
            return [resume] if answers[: redo.answers] else []
        asking, value = self._answers.get(old.id, (None, None))
        asked = asked_by(point, old)
        own_ids = [layout.interrupt_id(old.ns, position) for position in range(len(answers) + 1)]
        if asking:
            went_on = old.finished or (asking.position is not None and asking.position < len(answers))
        else:
            went_on = leads_on and (old.finished or any(item.id == own_ids[-1] for item in asked))
        self._task_ids[old.id] = new.id
        # What a task did after the place of the action must be done again.
        if went_on and old.finished:
            self.redone.append(old.id)
        if old.unnamed_calls and carrying and (leads_on or not old.finished):
            raise ForkpointError(
                f"`{old.node}` has finished {old.unnamed_calls} @task calls whose names its code does not "
                'spell out, so their results cannot be handed on. To run them again, use "Replay all" '
                "(replay_all=True)."
            )
        self.interrupt_ids |= {
            key: layout.interrupt_id(new.ns, position) for position, key in enumerate(own_ids)
        }
        writes = self._calls(draft, old, new, parents, went_on=went_on, carrying=carrying)
        if not layout.call_of(old.path):
            self._subgraphs(draft, old, parents, pairing.reaching(old, edit), went_on=went_on)
        kept: list[tuple[str, Any]] = []
        if asking and asking.position is None:
            blob = self._codec.dump(value, tuples=True)
            writes.append(Write(draft.checkpoint["id"], layout.NULL_TASK, "", _ANSWERS, layout.RESUME, blob))
        elif asking or (answers and not went_on):
            kept.append((layout.RESUME, [*answers[: asking.position], value] if asking else answers))
        if not went_on and (still := self._still_asked(asked, leads_on)):
            kept.append((layout.INTERRUPT, still))
        place = draft.checkpoint["id"], new.id, new.path
        writes += [
            Write(*place, WRITES_IDX_MAP[name], name, self._codec.dump(item, tuples=True))
            for name, item in kept
        ]
        results = () if leads_on else old.output
        return writes + [
            Write(*place, idx, write.channel, self._own(write)) for idx, write in enumerate(results)
        ]

    def _own(self, write: Write) -> Any:
        """The write in the workspace's own encoding, which an old source's may not be."""
        return self._codec.dump(self._codec.packed(write.blob), tuples=True)

    def _still_asked(self, asked: list[Interrupt], leads_on: bool) -> list[Interrupt]:
        answered = {asking.question.id for asking, _ in self._request.answers}
        inner = {key for row in self._rows for key in self._asked_in(row)} if leads_on else None
        renamed = [
            compat.interrupt(
                item.value, self.interrupt_ids.get(item.id, item.id), compat.response_schema(item)
            )
            for item in asked
            if item.id not in answered
        ]
        return [item for item in renamed if inner is None or item.id in inner]

    def _asked_in(self, row: Stored) -> list[str]:
        return [
            item.id
            for w in row.writes
            if w.channel == layout.INTERRUPT
            for item in self._codec.packed(w.blob)
        ]

    def _calls(
        self, draft: Draft, old: Task, new: Task, parents: dict[str, str], *, went_on: bool, carrying: bool
    ) -> list[Write]:
        calls = sorted(old.calls, key=lambda call: call.path)
        if went_on:
            end = max((n + 1 for n, call in enumerate(calls) if self.leads_on(draft.point, call)), default=0)
            self.redone += [call.id for call in calls[end:]]
            calls = calls[:end]
        writes = []
        for call in calls:
            path = layout.call_path(new.path, (layout.call_of(call.path) or ("", 0))[1])
            task_id = layout.call_id(draft.checkpoint, new.ns, draft.step, call.node, path)
            moved = Task(task_id, call.node, layout.task_ns(new.ns, call.node, task_id), path)
            writes += self.task(draft, call, moved, parents, {}, carrying=carrying)
        return writes

    def _subgraphs(
        self, draft: Draft, old: Task, parents: dict[str, str], edit: Mapping[str, Any], *, went_on: bool
    ) -> None:
        point = draft.point
        enclosed = point.ledger.enclosed(point.entry, old.ns) if len(point.ledger.namespaces()) > 1 else {}
        picked = {
            e.ns: self._chosen[e.id] for inside in enclosed.values() for e in inside if e.id in self._chosen
        }
        order = subgraphs.in_call_order(old, enclosed)
        for ns in subgraphs.surviving(point, order, enclosed, picked, went_on=went_on):
            moved = _TASK_ID.sub(lambda found: self._task_ids.get(found[0], found[0]), ns)
            inner = picked.get(ns) or point.history.at(enclosed[ns][-1])
            self._child(inner, moved, parents, edit if ns == order[-1] else {})
