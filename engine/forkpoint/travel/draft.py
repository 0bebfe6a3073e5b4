"""A clean child in the making: a snapshot's values and pending work, with none of what followed it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from langgraph.channels import BaseChannel

from forkpoint.errors import ForkpointError
from forkpoint.graphs.program import Graph
from forkpoint.graphs.schema import NOTHING, is_deferred
from forkpoint.history import state, tasks
from forkpoint.history.plans import Plan, Work
from forkpoint.history.point import Point
from forkpoint.history.state import Channels
from forkpoint.history.tasks import Task
from forkpoint.pregel import checkpoints, layout
from forkpoint.pregel.compat import MISSING, DeltaChannel
from forkpoint.pregel.internals import PregelTaskWrites, apply_writes
from forkpoint.values.codec import Inert


class Draft:
    def __init__(self, point: Point, ns: str | None = None) -> None:
        self.point, self.codec = point, point.codec
        self.ns = point.entry.ns if ns is None else ns
        self.step = point.step
        self.checkpoint = point.load(self.codec.packed)
        self.values = checkpoints.values(self.checkpoint)
        self.plan: Plan | None = None
        """None while the pending work is the snapshot's own."""
        self.edited: dict[str, Any] = {}
        """The earlier value of each state channel that has been changed."""
        self.completed = False
        """The snapshot's step was completed here, with the results of its finished tasks."""
        self.restarts = False
        """What the snapshot's tasks had done so far no longer counts."""
        layout.use_text_versions(self.checkpoint)
        newest = max(point.ledger.entries(), default=point.entry.id)
        now = datetime.now(UTC).isoformat()
        checkpoints.renew(self.checkpoint, layout.new_id(self.step, [point.entry.id, newest]), now)
        if point.graph:
            self._make_whole()

    @property
    def graph(self) -> Graph:
        if self.point.graph is None:
            raise ForkpointError(
                f"{self.point.author.doubt} So this snapshot can only be read or replayed. "
                "Change the enclosing one instead."
            )
        return self.point.graph

    def _specs(self) -> Channels:
        return {name: spec for name, spec in self.graph.channels.items() if isinstance(spec, BaseChannel)}

    def _make_whole(self) -> None:
        """Store in full what the snapshot holds only as its ancestors' or its caller's writes."""
        if any(isinstance(value, Inert) and value.name == "Transcript" for value in self.values.values()):
            raise ForkpointError("A TranscriptChannel lives inside its saver, so Forkpoint cannot branch it.")
        specs = self._specs()
        given = {write.channel for write in state.caller_writes(self.point.writes)} & specs.keys()
        versions = checkpoints.versions(self.checkpoint)
        # Left out, these would be rebuilt by a plain saver from what the other branch wrote.
        unwritten = [n for n, spec in specs.items() if isinstance(spec, DeltaChannel) and n not in versions]
        if names := {*state.stored_as_changes(specs, self.checkpoint), *given, *unwritten}:
            before = dict(versions)
            self.store(state.whole(self.point, {name: specs[name] for name in names}))
            readers = checkpoints.seen(self.checkpoint)
            for name in names - given:
                for node in self.graph.trigger_to_nodes.get(name, ()):
                    readers.setdefault(node, {})
                for node, seen in readers.items():
                    reads_it = name in seen or node in self.graph.trigger_to_nodes.get(name, ())
                    if reads_it and seen.get(name) == before.get(name):
                        seen[name] = versions[name]
        checkpoints.mark_current(self.checkpoint)
        self.edited = {}

    def value(self, name: str) -> Any:
        """A channel's value, packed, or `NOTHING`."""
        stored = self.values.get(name, NOTHING)
        if stored is NOTHING and name in self.graph.channels:
            empty = self._specs()[name].from_checkpoint(MISSING)
            return empty.get() if empty.is_available() else NOTHING
        return stored.value if isinstance(stored, layout.DeltaSnapshot) else stored

    def state(self) -> dict[str, Any]:
        found = {name: self.value(name) for name in self._specs() if layout.is_state(name)}
        return {name: value for name, value in found.items() if value is not NOTHING}

    def live(self, names: Iterable[str] | None = None) -> Channels:
        """Channels that hold real objects of their own, for reducers and routers to use."""
        specs = self._specs()
        chosen = specs.keys() if names is None else specs.keys() & {*names}
        values = self.codec.copy(
            {name: self.values[name] for name in chosen & self.values.keys()}, runnable=True
        )
        return {name: specs[name].from_checkpoint(values.get(name, MISSING)) for name in chosen}

    def put(self, name: str, value: Any) -> None:
        """Set a channel to a packed value, or empty it with `MISSING`."""
        versions = checkpoints.versions(self.checkpoint)
        versions[name] = layout.next_version(max(versions.values(), default=None))
        if layout.is_state(name):
            self.edited.setdefault(name, self.value(name))
        if value is MISSING:
            self.values.pop(name, None)
        else:
            is_delta = isinstance(self.graph.channels.get(name), DeltaChannel)
            self.values[name] = layout.DeltaSnapshot(value) if is_delta else value

    def store(self, channels: Mapping[str, BaseChannel[Any, Any, Any]]) -> None:
        for name, channel in channels.items():
            value = channel.get() if isinstance(channel, DeltaChannel) else channel.checkpoint()
            self.put(name, value if value is MISSING else self.codec.freeze(value))

    def write(self, writes: Sequence[tuple[str, Any]], ran: Collection[str] = ()) -> None:
        """Apply writes through the reducers. With `ran`, those nodes' step ends here."""
        specs, versions = self._specs(), checkpoints.versions(self.checkpoint)
        passing = [name for name, spec in specs.items() if type(spec) not in state.LASTING] if ran else []
        channels, before = self.live({*passing, *(name for name, _ in writes)}), dict(versions)
        pulled = layout.pulls(self.checkpoint, {node: self.graph.nodes[node].triggers for node in ran})
        steps = [
            PregelTaskWrites((), n, [], self.graph.nodes[n].triggers if n in pulled else ["push"])
            for n in ran
        ]
        steps.append(PregelTaskWrites((), layout.START, writes, ()))
        had_started = layout.START in checkpoints.seen(self.checkpoint)
        try:
            # Deferred nodes are released by `schedule`, once it is known what else is pending.
            apply_writes(cast(Any, self.checkpoint), channels, steps, lambda v, _: layout.next_version(v), {})
        except Exception as error:
            raise ForkpointError(
                f"The state's reducer refuses this update: {error!r}. Change the update."
            ) from error
        if not had_started and layout.START not in ran:
            del checkpoints.seen(self.checkpoint)[layout.START]
        self.store(
            {name: channel for name, channel in channels.items() if versions.get(name) != before.get(name)}
        )

    def arrive(self, work: Work) -> None:
        """Tell a join that one of the nodes it waits for is done."""
        channels = self.live([work.channel])
        for channel in channels.values():
            channel.update([work.value])
        self.store(channels)

    def schedule(self, plan: Plan, only: str | None = None) -> None:
        """Make the plan's work, and nothing else, pending. With `only`, no other deferred node is due."""
        self.plan = plan
        due = [work for work in plan.work if not work.held]
        wanted = {work.channel for work in due}
        specs = self._specs()
        deferred = {name for name, spec in specs.items() if is_deferred(spec)}
        for name in {*self.values, *wanted}:
            if layout.target(name) and not layout.is_join(name) and (name in wanted) != (name in self.values):
                self.put(name, MISSING if name not in wanted else [None, False] if name in deferred else None)
        sends = [work.value for work in due if work.channel == layout.TASKS]
        if sends or layout.sends(self.checkpoint):
            self.put(layout.TASKS, self.codec.freeze(sends))
        waiting = [name for name in deferred & self.values.keys() if layout.target(name)]
        for name in waiting:
            self.put(name, [self.values[name][0], False])
        others = layout.pulls(
            self.checkpoint, {name: node.triggers for name, node in self.graph.nodes.items()}
        )
        for name in waiting if not others else ():
            if only is None or name == layout.trigger(only):
                channels = self.live([name])
                channels[name].finish()
                self.store(channels)

    def tasks(self) -> list[Task]:
        return tasks.pending(self.checkpoint, self.point.graph, self.ns, self.step)
