"""Makes a clean child of a snapshot, of each snapshot that encloses it, and of each subgraph under way.

Task ids come from the checkpoint's id, so all that is handed on (results, answers, questions,
subgraph namespaces) moves to new ids here.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.types import Interrupt

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import qualified
from forkpoint.history import lineage, questions, summary
from forkpoint.history.plans import ForkRecord, Requested, encode
from forkpoint.history.point import Point
from forkpoint.history.questions import Asking
from forkpoint.history.tasks import Task, answers_of, asked_by, is_open, runs_in, tasks_of
from forkpoint.history.timeline import step_of
from forkpoint.pregel import checkpoints, compat, layout
from forkpoint.sources.rows import PLAIN_FORKS, Action, Origin, Stored, Write
from forkpoint.travel import changes, pairing, routing, server_gaps, subgraphs
from forkpoint.travel.draft import Draft
from forkpoint.travel.settings import Settings, recorded_configurable
from forkpoint.values import diff
from forkpoint.values.secrets import secrets_in

_TASK_ID = re.compile(r"(?<=:)[^|]+")


@dataclass(frozen=True)
class Redo:
    """One task runs again from its beginning, and the others of its step keep their results."""

    task_id: str
    answers: int
    """How many of its questions keep their answers."""
    summary: str


@dataclass(frozen=True)
class Request:
    action: Action
    change: Callable[[Draft], tuple[Requested, str]] | None = None
    """Changes the snapshot's own child. Gives what it did, and a summary unless the diff is to be one."""
    answers: Sequence[tuple[Asking, Any]] = ()
    carries: bool = True
    """Whether an unfinished step's results so far are handed on."""
    replays_all: bool = False
    """Finished tasks run again. Unlike without `carries`, what the user changed in a subgraph stays."""
    hidden: bool = False
    redo: Redo | None = None


@dataclass
class Fork:
    """The checkpoints that one action adds. Nothing is stored yet."""

    base: Point
    rows: list[Stored] = field(default_factory=list)
    id: str = ""
    """The child of `base` itself."""
    root_id: str = ""
    secrets: list[str] = field(default_factory=list, repr=False)
    """To be masked in what is kept of the source."""


def fork(point: Point, request: Request, settings: Settings) -> Fork:
    return _Forking(point, request, settings).made


def unpassed(root: Point) -> tuple[str, ...]:
    """The nodes that an action made pending, if no run has stopped before them since."""
    origin = root.entry.origin
    return origin.fresh if origin and not root.started_a_run else ()


class _Forking:
    def __init__(self, point: Point, request: Request, settings: Settings) -> None:
        self.point, self.request, self.settings = point, request, settings
        self.codec, self.ledger = point.codec, point.ledger
        self.made = Fork(point, secrets=[*secrets_in(settings.context), *secrets_in(settings.configurable)])
        root = point.nesting[0]
        if root.entry.ns:
            raise ForkpointError(
                "The snapshot that ran this subgraph is gone, so this one can only be inspected."
            )
        targets = [point, *(asking.point for asking, _ in request.answers)]
        self.given = {p.entry.id for p in point.nesting[1:]} if request.change else set()
        """Subgraph snapshots that are part of what the user asked for, and so survive any replay."""
        if len(targets) == 1 and request.carries and (request.replays_all or not is_open(point)):
            targets += self._given_inside(point)
        self.chosen = {each.entry.id: each for target in targets for each in target.nesting}
        self.answers = {asking.task.id: (asking, value) for asking, value in request.answers}
        self.task_ids: dict[str, str] = {}
        self.interrupt_ids: dict[str, str] = {}
        self.inside: list[str] = []
        self.redone: list[str] = []
        self.fresh: list[str] = []
        self.said = Requested()
        self.summary = request.redo.summary if request.redo else ""
        self.made.root_id = self._child(root, "", {}, {})

    def _given_inside(self, point: Point) -> list[Point]:
        ids = questions.request_of(point.nesting[0]).get("inside", ())
        found = [point.history.at(point.history.entry(key)) for key in ids]
        found = [
            each for each in found if any(outer.entry.id == point.entry.id for outer in each.nesting[:-1])
        ]
        self.given |= {each.entry.id for each in found}
        return found

    def _child(self, point: Point, ns: str, parents: dict[str, str], outer_edit: Mapping[str, Any]) -> str:
        draft = Draft(point, ns)
        child_id, is_target = str(draft.checkpoint["id"]), point.entry.id == self.point.entry.id
        if is_target and self.request.change:
            self.said, text = self.request.change(draft)
            self.summary = text or self._describe(draft)
        elif outer_edit:
            self._hand_down(draft, outer_edit)
        carrying = not draft.restarts and self._keeps_results(point)
        server_gaps.close(draft, self.settings, keeps_results=carrying, is_target=is_target)
        plan, tasks = draft.plan or routing.stored_plan(point), draft.tasks()
        writes, held = pairing.held_writes(draft, tasks, plan)
        edit = {name: (old, draft.value(name)) for name, old in draft.edited.items()}
        for old, new in () if draft.completed or draft.restarts else pairing.pairs(draft, tasks):
            if new.path not in held:
                writes += self._task(draft, old, new, {**parents, ns: child_id}, edit, carrying=carrying)
        self._note_fresh(draft, tasks)
        if point.entry.id in self.given or self._was_given(point):
            self.inside.append(child_id)
        if is_target:
            self.made.id = child_id
        record = ForkRecord(self._requested(point, is_target), plan, tuple(held))
        origin = self._origin(draft, is_target, carried=carrying and not draft.completed)
        metadata = recorded_configurable(self.ledger.metadata(point.entry))
        metadata |= {k: v for k, v in self.ledger.metadata(point.entry).items() if k.startswith("lc_")}
        metadata |= {"source": "fork" if origin.action in PLAIN_FORKS else "update"}
        metadata |= {"step": draft.step, "parents": parents, "forkpoint": origin.action}
        if not point.graph and (counters := self.ledger.metadata(point.entry).get(layout.DELTA_COUNTERS)):
            metadata[layout.DELTA_COUNTERS] = counters
        is_redone = is_target and self.request.redo is not None
        row = Stored(
            ns=ns,
            id=child_id,
            parent_id=point.entry.id,
            metadata=metadata,
            state=self.codec.dump(draft.checkpoint, tuples=True),
            origin=origin,
            plan=encode(record, self.codec),
            hidden=self.request.hidden or (bool(ns) and origin.action == "replay" and not is_redone),
            writes=tuple(writes),
        )
        self.made.rows.append(row)
        return child_id

    def _keeps_results(self, point: Point) -> bool:
        """A completed step is run again as a whole, unless the action lies inside one of its tasks."""
        if not self.request.carries or self.request.replays_all:
            return False
        return (
            bool(self.answers) or is_open(point) or any(map(partial(self._leads_on, point), tasks_of(point)))
        )

    def _was_given(self, point: Point) -> bool:
        return bool(point.entry.ns) and point.entry.id in questions.request_of(point.nesting[0]).get(
            "inside", ()
        )

    def _requested(self, point: Point, is_target: bool) -> Requested:
        record = self.said.copy() if is_target else Requested()
        if not point.entry.ns:
            known = questions.request_of(point).get("renamed", {})
            renamed = {
                old: self.interrupt_ids[now] for old, now in known.items() if now in self.interrupt_ids
            }
            record |= Requested(
                renamed=renamed | self.interrupt_ids,
                inside=self.inside,
                redone=self.redone,
                source=repr(self.ledger.stamps[0]),
                answers={asking.question.id: value for asking, value in self.request.answers},
            )
        return record

    def _describe(self, draft: Draft) -> str:
        old, new = (
            {layout.state_key(n): v for n, v in side}
            for side in (draft.edited.items(), draft.state().items())
        )
        return summary.of_changes(diff.changes(old, {key: new[key] for key in old if key in new}, self.codec))

    def _origin(self, draft: Draft, is_target: bool, *, carried: bool) -> Origin:
        point, request = draft.point, self.request
        is_changed = request.change or request.redo
        encloses = is_changed and not is_target and any(point is outer for outer in self.point.nesting)
        action = request.action if is_target or (request.answers and not point.entry.ns) else "replay"
        text = self.summary
        if encloses:
            action, text = (
                "inside",
                f"in {' › '.join(step_of(self.point).agents[len(point.nesting) - 1 :])}: {text}",
            )
        elif draft.edited and not is_target:
            action, text = "edit", self._describe(draft)
        elif action == "answer":
            text = "answered " + ", ".join(
                summary.of_input(value, self.codec) for _, value in request.answers
            )
        elif action == "replay" and not (is_target and request.redo):
            text = "continued" if carried and is_open(point) else "replayed"
        is_root = not point.entry.ns
        memory = lineage.memory(self.ledger, [point.entry], own_step=draft.completed) if is_root else {}
        return Origin(
            action=action,
            nodes=(self.said["node"],) if action == "act_as" else step_of(point).nodes,
            summary=text,
            parent_ns=None if draft.ns == point.entry.ns else point.entry.ns,
            carried=carried,
            merged=draft.completed and is_open(point),
            fresh=tuple(dict.fromkeys(self.fresh)) if is_root else (),
            memory=memory,
        )

    def _note_fresh(self, draft: Draft, tasks: list[Task]) -> None:
        point = draft.point
        before = set() if draft.completed else {qualified(point.path, task.node) for task in tasks_of(point)}
        before -= {*unpassed(point.nesting[0])}
        self.fresh += [name for task in tasks if (name := qualified(point.path, task.node)) not in before]

    def _hand_down(self, draft: Draft, edit: Mapping[str, Any]) -> None:
        """A subgraph under way has its own copy of the edited keys, and would hand the old values back."""
        if draft.point.graph is None:
            if shared := edit.keys() & checkpoints.versions(draft.checkpoint).keys():
                raise ForkpointError(
                    f"A subgraph is under way with its own copy of `{layout.state_key(min(shared))}`, which "
                    f'cannot be edited. {draft.point.author.doubt} Use "go to" to start it again first.'
                )
            return
        for name, (old, new) in edit.items():
            if name in draft.graph.channels and name in draft.values:
                if diff.differ(draft.value(name), old, self.codec):
                    inner = ":".join(draft.point.path)
                    raise ForkpointError(
                        f"The subgraph `{inner}` is under way and has changed "
                        f"`{layout.state_key(name)}` itself. "
                        f'Edit it inside the subgraph, or "go to" `{inner}` to start that again.'
                    )
                draft.put(name, new)
        if draft.edited:
            changes.decide_again(draft, self.settings)

    def _redo_of(self, task: Task) -> Redo | None:
        redo = self.request.redo
        return redo if redo and redo.task_id == task.id else None

    def _leads_on(self, point: Point, task: Task) -> bool:
        """Whether the action takes place in this task, its calls or its subgraphs."""
        if self._redo_of(task):
            return True
        if task.id in self.answers or any(self._leads_on(point, call) for call in task.calls):
            return True
        inner = [p for p in self.chosen.values() if p.enclosing and p.enclosing.entry.id == point.entry.id]
        return any(runs_in(task, each.entry.ns) for each in inner)

    def _task(
        self,
        draft: Draft,
        old: Task,
        new: Task,
        parents: dict[str, str],
        edit: Mapping[str, Any],
        *,
        carrying: bool,
    ) -> list[Write]:
        point = draft.point
        leads_on = self._leads_on(point, old)
        if not carrying and not leads_on:
            return []
        answers = answers_of(point, old)
        if redo := self._redo_of(old):
            self.redone += [old.id] if old.finished else []
            blob = self.codec.dump(answers[: redo.answers], tuples=True)
            resume = Write(draft.checkpoint["id"], new.id, new.path, -4, layout.RESUME, blob)
            return [resume] if answers[: redo.answers] else []
        asking, value = self.answers.get(old.id, (None, None))
        asked = asked_by(point, old)
        own_ids = [layout.interrupt_id(old.ns, position) for position in range(len(answers) + 1)]
        if asking:
            went_on = old.finished or (asking.position is not None and asking.position < len(answers))
        else:
            went_on = leads_on and (old.finished or any(item.id == own_ids[-1] for item in asked))
        self.task_ids[old.id] = new.id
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
            blob = self.codec.dump(value, tuples=True)
            writes.append(Write(draft.checkpoint["id"], layout.NULL_TASK, "", -4, layout.RESUME, blob))
        elif asking or (answers and not went_on):
            kept.append((layout.RESUME, [*answers[: asking.position], value] if asking else answers))
        if not went_on and (still := self._still_asked(asked, leads_on)):
            kept.append((layout.INTERRUPT, still))
        place = draft.checkpoint["id"], new.id, new.path
        writes += [
            Write(*place, WRITES_IDX_MAP[name], name, self.codec.dump(item, tuples=True))
            for name, item in kept
        ]
        results = () if leads_on else old.output
        return writes + [
            Write(*place, idx, write.channel, self._own(write)) for idx, write in enumerate(results)
        ]

    def _own(self, write: Write) -> Any:
        """The write in the workspace's own encoding, which an old source's may not be."""
        return self.codec.dump(self.codec.packed(write.blob), tuples=True)

    def _still_asked(self, asked: list[Interrupt], leads_on: bool) -> list[Interrupt]:
        answered = {asking.question.id for asking, _ in self.request.answers}
        inner = {key for row in self.made.rows for key in self._asked_in(row)} if leads_on else None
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
            item.id for w in row.writes if w.channel == layout.INTERRUPT for item in self.codec.packed(w.blob)
        ]

    def _calls(
        self, draft: Draft, old: Task, new: Task, parents: dict[str, str], *, went_on: bool, carrying: bool
    ) -> list[Write]:
        calls = sorted(old.calls, key=lambda call: call.path)
        if went_on:
            end = max((n + 1 for n, call in enumerate(calls) if self._leads_on(draft.point, call)), default=0)
            self.redone += [call.id for call in calls[end:]]
            calls = calls[:end]
        writes = []
        for call in calls:
            path = layout.call_path(new.path, (layout.call_of(call.path) or ("", 0))[1])
            task_id = layout.call_id(draft.checkpoint, new.ns, draft.step, call.node, path)
            moved = Task(task_id, call.node, layout.task_ns(new.ns, call.node, task_id), path)
            writes += self._task(draft, call, moved, parents, {}, carrying=carrying)
        return writes

    def _subgraphs(
        self, draft: Draft, old: Task, parents: dict[str, str], edit: Mapping[str, Any], *, went_on: bool
    ) -> None:
        point = draft.point
        enclosed = self.ledger.enclosed(point.entry, old.ns) if len(self.ledger.namespaces()) > 1 else {}
        picked = {
            e.ns: self.chosen[e.id] for inside in enclosed.values() for e in inside if e.id in self.chosen
        }
        order = subgraphs.in_call_order(old, enclosed)
        for ns in subgraphs.surviving(point, order, enclosed, picked, went_on=went_on):
            moved = _TASK_ID.sub(lambda found: self.task_ids.get(found[0], found[0]), ns)
            inner = picked.get(ns) or point.history.at(enclosed[ns][-1])
            self._child(inner, moved, parents, edit if ns == order[-1] else {})
