"""Makes a clean child of a snapshot, of each snapshot that encloses it, and of each subgraph under way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import qualified
from forkpoint.history import lineage, questions, summary
from forkpoint.history.plans import ForkRecord, Requested, encode
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, is_open, tasks_of
from forkpoint.history.timeline import step_of
from forkpoint.pregel import layout
from forkpoint.sources.rows import PLAIN_FORKS, Origin, Stored
from forkpoint.travel import changes, pairing, routing, server_gaps
from forkpoint.travel.draft import Draft
from forkpoint.travel.fork_request import Request
from forkpoint.travel.handover import Handover
from forkpoint.travel.settings import Settings, recorded_configurable
from forkpoint.values import diff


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
        self.made = Fork(point, secrets=settings.secrets)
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
        self.handover = Handover(request, targets, self.codec, self.made.rows, self._child)
        self.inside: list[str] = []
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
            changes.hand_down(draft, outer_edit, self.settings)
        carrying = not draft.restarts and self._keeps_results(point)
        server_gaps.close(draft, self.settings, keeps_results=carrying, is_target=is_target)
        plan, tasks = draft.plan or routing.stored_plan(point), draft.tasks()
        writes, held = pairing.held_writes(draft, tasks, plan)
        edit = {name: (old, draft.value(name)) for name, old in draft.edited.items()}
        for old, new in () if draft.completed or draft.restarts else pairing.pairs(draft, tasks):
            if new.path not in held:
                writes += self.handover.task(
                    draft, old, new, {**parents, ns: child_id}, edit, carrying=carrying
                )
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
            bool(self.request.answers)
            or is_open(point)
            or any(map(partial(self.handover.leads_on, point), tasks_of(point)))
        )

    def _was_given(self, point: Point) -> bool:
        return bool(point.entry.ns) and point.entry.id in questions.request_of(point.nesting[0]).get(
            "inside", ()
        )

    def _requested(self, point: Point, is_target: bool) -> Requested:
        record = self.said.copy() if is_target else Requested()
        if not point.entry.ns:
            known = questions.request_of(point).get("renamed", {})
            new_ids = self.handover.interrupt_ids
            renamed = {old: new_ids[now] for old, now in known.items() if now in new_ids}
            record |= Requested(
                renamed=renamed | new_ids,
                inside=self.inside,
                redone=self.handover.redone,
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
