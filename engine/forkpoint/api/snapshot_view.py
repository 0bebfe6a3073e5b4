"""Everything that can be read from a snapshot. `Snapshot` adds what can be done to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from langgraph.types import Interrupt

from forkpoint.api.thread_view import ThreadView
from forkpoint.errors import ForkpointError
from forkpoint.graphs import schema
from forkpoint.graphs.program import node_names, pick
from forkpoint.history import blame, compare, condition_search, questions, state, status, timeline, usage
from forkpoint.history.blame import Revision
from forkpoint.history.compare import Comparison
from forkpoint.history.point import History, Point
from forkpoint.history.questions import Question
from forkpoint.history.status import Status, TaskReport
from forkpoint.history.tasks import inner_entries, is_open, tasks_of
from forkpoint.history.timeline import Step
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.running import starting, store_layer, upcoming
from forkpoint.travel import explain as explaining
from forkpoint.values import paths
from forkpoint.values.diff import Change
from forkpoint.values.secrets import MASK, without_secrets


class SnapshotView:
    def __init__(self, thread: ThreadView, entry: Entry, scratch: History | None = None) -> None:
        self.thread, self.id = thread, entry.id
        self._ns, self._scratch = entry.ns, scratch

    def __repr__(self) -> str:
        return f"Snapshot({self.id!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SnapshotView) and (self.thread.id, self.id) == (other.thread.id, other.id)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def _point(self) -> Point:
        history = self._scratch or self.thread._opened.history(self.thread.id)
        history.refresh(unless_recent=True)
        return history.at(history.entry(self.id, self._ns))

    def _other(self, entry: Entry) -> Self:
        return type(self)(self.thread, entry, self._scratch)

    @property
    def step(self) -> Step:
        """Its row of the timeline."""
        return timeline.step_of(self._point)

    @property
    def parent_id(self) -> str | None:
        return self.step.parent_id

    @property
    def nodes(self) -> tuple[str, ...]:
        """The nodes that made it. An edit keeps those of the snapshot it changes."""
        return self.step.nodes

    @property
    def path(self) -> tuple[str, ...]:
        """The subgraph nodes that it lies inside, outermost first."""
        return self._point.path

    @property
    def enclosing(self) -> Sequence[Self]:
        """The snapshots whose steps ran the subgraphs that it lies inside, outermost first."""
        return [self._other(point.entry) for point in self._point.nesting[:-1]]

    @cached_property
    def values(self) -> Any:
        """The state as LangGraph gives it, as the caller's own copy."""
        return state.values(self._point)

    def changed_at(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The values to give `edit` so that just these paths change."""
        point = self._point
        values, keys = state.editable(point), set()
        for path, new in changes.items():
            values = paths.replaced(values, paths.parse(path), new, point.codec.thaw)
            keys.add(paths.parse(path)[0])
        return {key: values[key] for key in keys}

    @property
    def input(self) -> Any:
        """The input that waits at this snapshot, if one does. `edit` knows it as `__start__`."""
        point = self._point
        return point.codec.copy(point.codec.masked(checkpoints.values(point.checkpoint).get(layout.START)))

    @property
    def next(self) -> tuple[str, ...]:
        return status.next_nodes(self._point)

    @property
    def status(self) -> Status:
        found = status.status(self._point)
        return replace(found, detail=self._scrubbed(found.detail) or "") if found.name == "failed" else found

    @property
    def kept(self) -> list[str]:
        """The finished tasks that a run from here does not repeat, unless it is told to `replay_all`."""
        return status.kept(self._point)

    @property
    def interrupts(self) -> tuple[Interrupt, ...]:
        """As LangGraph gives them: each task's latest, answered or not."""
        return questions.interrupts(self._point)

    @property
    def questions(self) -> list[Question]:
        """Each `interrupt()` of this step, with its answer if it has one."""
        return [asking.question for asking in questions.askings(self._point)]

    @property
    def error(self) -> str | None:
        return self._scrubbed(status.error(self._point))

    def _scrubbed(self, error: str | None) -> str | None:
        """The app's own error may quote a key that Forkpoint knows only from the context it was given."""
        return error and self.thread._opened.settings(self.thread.id).scrub(error)

    @property
    def traceback(self) -> str | None:
        """Only a run made here records one."""
        return status.traceback(self._point)

    @property
    def tasks(self) -> list[TaskReport]:
        """The tasks that run from here, each with its input and output."""
        point = self._point
        reports = [status.report(point, task) for task in tasks_of(point)]
        return [replace(report, error=self._scrubbed(report.error)) for report in reports]

    @property
    def metadata(self) -> dict[str, Any]:
        """With keys and passwords masked."""
        point = self._point
        masked: dict[str, Any] = without_secrets(point.ledger.metadata(point.entry), MASK)
        return masked

    def diff(self, other: SnapshotView | str | None = None) -> list[Change]:
        """The changes from the parent, or from `other`, to this snapshot."""
        point = self._point
        if other is None:
            parent = point.history.shown_parent(point.entry)
            before = parent and point.history.at(parent)
        elif isinstance(other, str):
            before = self.thread._history.at(self.thread._entry(other))
        else:
            before = other._point
        return [*state.changes(before, point)]

    def inner(self, node: str) -> list[Self]:
        """The snapshots of the subgraph that `node` ran from here, oldest first."""
        point = self._point
        due = [task.node for task in tasks_of(point)]
        known = node_names(point.graph) if point.graph else []
        name = pick("node", node, dict.fromkeys([*due, *known]))
        if name not in due:
            raise ForkpointError(f"`{name}` does not run from this snapshot. Pick one where it is next.")
        return [self._other(entry) for entry in inner_entries(point, name, continued=True)]

    def blame(self, path: str) -> Step:
        """The step that last changed that value. Of its nodes, it names those that wrote the key."""
        (latest,) = blame.revisions(self._point, path, 1)
        return latest.step._replace(nodes=latest.nodes)

    def revisions(self, path: str, limit: int | None = None) -> list[Revision]:
        """Every change of that value on this branch, newest first. Each `value` is the caller's own copy."""
        point = self._point
        return [
            found if found.value is schema.NOTHING else replace(found, value=point.codec.copy(found.value))
            for found in blame.revisions(point, path, limit)
        ]

    def became_true(self, expression: str) -> Step | None:
        """Where on this branch, up to here, the condition last turned true."""
        return condition_search.became_true(self._point, expression)

    def compare(self, other: SnapshotView) -> Comparison:
        """The branch up to here beside the one up to `other`, which may be another thread's."""
        return compare.compare(self._point, other._point)

    def calls(self) -> list[usage.Call]:
        """The model and tool calls of the step that made this snapshot, and of one that stopped here."""
        return usage.calls_at(self._point, self.step)

    def upcoming_calls(self) -> list[upcoming.Upcoming]:
        """The tool calls that a run from here begins with."""
        point = self._point
        return upcoming.upcoming(point, self.thread._history, replays=starting.is_apps(point))

    def explain(self) -> list[str]:
        """Why a changed snapshot has these values and this next step."""
        return explaining.explain(self._point)

    def problems(self) -> list[explaining.Problem]:
        """Tool calls without a result, and results without a call."""
        return explaining.problems(self._point)

    def store(self, limit: int = 200) -> list[store_layer.StoreItem]:
        """The long-term store as a run from here finds it: the user's items, under what runs here wrote."""
        point = self._point
        base = point.history.program.graph.store if point.history.program else None
        return store_layer.LayeredStore(
            base, point.ledger, point.nesting[0].entry, own_step=is_open(point)
        ).items(limit)
