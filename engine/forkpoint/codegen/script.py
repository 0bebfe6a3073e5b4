"""The plain LangGraph code that makes a snapshot from the source's checkpoints."""

import inspect
import textwrap
from collections.abc import Sequence
from typing import Any

from langgraph.types import Command

from forkpoint.codegen.literals import Literals, Unwritable, joined
from forkpoint.graphs.code import function_of
from forkpoint.graphs.schema import NOTHING, is_deferred, reducer_name
from forkpoint.history import questions, state
from forkpoint.history.ledger import Ledger
from forkpoint.history.point import Point
from forkpoint.history.tasks import answers_of, inner_entries, tasks_of
from forkpoint.history.tree import Entry
from forkpoint.pregel import checkpoints, layout
from forkpoint.pregel.compat import REPLAY_ASKS_AGAIN, Overwrite
from forkpoint.sources.rows import PLAIN_FORKS
from forkpoint.travel import routing
from forkpoint.travel.settings import Settings
from forkpoint.values.diff import same

_PUT_CHILD = '''
def put_child(config, changes, cleared=(), steps=0):
    """Store a checkpoint's child with these channels set exactly."""
    saver = graph.checkpointer
    saved = saver.get_tuple(config)
    child = {**saved.checkpoint, "id": str(uuid6()), "updated_channels": None}
    kept = {name: value for name, value in child["channel_values"].items() if name not in cleared}
    version = saver.get_next_version(max(child["channel_versions"].values()), None)
    versions = dict.fromkeys([*changes, *cleared], version)
    child["channel_values"] = {**kept, **changes}
    child["channel_versions"] = {**child["channel_versions"], **versions}
    metadata = {"source": "update", "step": saved.metadata["step"] + steps, "parents": {}}
    return saver.put(saved.config, child, metadata, versions)

'''
_STEP = 'interrupt_before="*"'


def as_python(point: Point, settings: Settings) -> str:
    script = _Script(point, settings)
    try:
        script.write()
    except Unwritable as reason:
        script.comment(f"Plain LangGraph has no faithful equivalent from here: {reason}.")
        script.lines.append(f"raise NotImplementedError({f'No faithful equivalent: {reason}'!r})")
    head = [*sorted(script.literals.imports), ""] if script.literals.imports else []
    if script.puts:
        head.append(_PUT_CHILD)
    return "\n".join([*head, *script.lines]) + "\n"


def _answered_from_recording(ledger: Ledger) -> set[str]:
    """The root checkpoints whose steps did so, also in a subgraph."""
    ids = {event.checkpoint_id for event in ledger.layers[0].events(ledger.thread, ["recorded"])}
    inner = [
        e for ns in ledger.namespaces() if ns and ids for e in ledger.entries(ns).values() if e.id in ids
    ]
    return ids | {ledger.metadata(entry).get("parents", {}).get("") for entry in inner}


class _Script:
    def __init__(self, point: Point, settings: Settings) -> None:
        self.point, self.history, self.ledger = point, point.history, point.ledger
        self.literals, self.lines, self.puts = Literals(point.codec), list[str](), False
        self.settings = settings.storable()
        self.stops = {run.stop_id: run for run in self.ledger.runs()}
        self.recorded = _answered_from_recording(self.ledger)
        self.at_head = False
        """`config` names the thread's newest checkpoint, with all that has been done there."""

    def comment(self, text: str) -> None:
        self.lines += [f"# {line}" for line in textwrap.wrap(" ".join(text.split()), 86)]

    def write(self) -> None:
        ancestry = [*self.ledger.ancestry(self.point.entry)]
        ours = [entry for entry in ancestry if entry.ours][::-1]
        base = next((entry for entry in ancestry if not entry.ours), None)
        self._name_thread(is_new=base is None)
        if base:
            ids = [f"'checkpoint_ns': {base.ns!r}", f"'checkpoint_id': {base.id!r}"]
            self.lines.append(joined("config = {'configurable': {", ["**thread['configurable']", *ids], "}}"))
            self.at_head = base.id == max(
                key for key, entry in self.ledger.entries().items() if not entry.ours
            )
        if ours and self.point.entry.ns:
            raise Unwritable("it gives no way to name a subgraph's checkpoint before that has run")
        self.origin = "config" if base else "thread"
        while ours:
            length = 1
            while length < len(ours) and self._goes_on(ours[length - 1], ours[length]):
                length += 1
            self._segment(ours[:length])
            self.origin, ours = "config", ours[length:]
        self.lines.append("snapshot = graph.get_state(config)")

    def _name_thread(self, *, is_new: bool) -> None:
        thread = repr(self.ledger.thread)
        if is_new:
            self.comment("A new id, since a thread that has run before would add to its old state.")
            self.literals.imports.add("from uuid import uuid4")
            thread = f"{self.ledger.thread + '-'!r} + str(uuid4())"
        if left_out := self.settings.get("left_out"):
            self.comment(f"Add these secrets or objects, which the run had: {left_out!r}")
        items = [
            f"{key!r}: {self.literals.write(value)}"
            for key, value in self.settings.get("configurable", {}).items()
        ]
        self.lines.append(joined("thread = {'configurable': {", [*items, f"'thread_id': {thread}"], "}}"))

    def _goes_on(self, entry: Entry, following: Entry) -> bool:
        """Whether both belong to one call of `invoke`."""
        kind = self.ledger.kind(entry)
        if following.is_fork or (entry.is_fork and kind not in PLAIN_FORKS):
            return False
        return kind == "replay" or (self.ledger.kind(following) == "loop" and entry.id not in self.stops)

    def _segment(self, entries: Sequence[Entry]) -> None:
        first, kind = self.history.at(entries[0]), self.ledger.kind(entries[0])
        if kind == "inside" or questions.request_of(first).get("inside"):
            raise Unwritable("it restarts a subgraph that was changed in the past, and the change is lost")
        if kind in ("edit", "act_as", "goto"):
            self._change(first, kind)
            self.at_head = False
        else:
            self._run(entries)
            self.at_head = True

    def _invoke(self, given: str, place: str, *more: str) -> str:
        context = (
            [f"context={self.literals.write(self.settings['context'])}"]
            if self.settings.get("context")
            else []
        )
        return joined("graph.invoke(", [given, place, *context, *more], ")")

    def _has_progress(self, point: Point) -> bool:
        """Whether the child took over results, answers or subgraph steps from its parent."""
        parent, origin = point.parent, point.entry.origin
        tasks = tasks_of(parent) if parent and origin and origin.carried else []
        return any(t.finished or t.calls or t.control(layout.RESUME) for t in tasks) or bool(
            tasks and parent and inner_entries(parent)
        )

    def _run(self, entries: Sequence[Entry]) -> None:
        first, last = self.history.at(entries[0]), entries[-1]
        kinds = [self.ledger.kind(entry) for entry in entries]
        steps, stop = kinds.count("loop"), self.stops.get(last.id)
        ended = bool(
            stop and (stop.status in ("done", "failed") or (stop.status == "paused" and not stop.reason))
        )
        given, place = "None", self.origin
        ran_from = {e.parent_id for e, kind in zip(entries, kinds, strict=True) if kind == "loop"}
        if not self.recorded.isdisjoint({*ran_from, last.id} if ended else ran_from):
            self.comment(
                "Plain LangGraph has no faithful equivalent from here: this run answered from the "
                "recording. Remove the next line to run its nodes and tools for real."
            )
            self.lines.append("raise NotImplementedError('No faithful equivalent: it has no recording')")
        if "input" in kinds:
            start = self.history.at(entries[kinds.index("input")])
            waiting = checkpoints.values(start.checkpoint)[layout.START]
            given = self.literals.write(waiting)
        elif kinds[0] == "answer":
            given, place = self._answer(first, has_run=len(entries) > 1 or stop is not None), "thread"
        elif self._has_progress(first):
            if not self.at_head:
                raise Unwritable("it keeps a step's finished tasks only at the thread's newest checkpoint")
            place = "thread"
        call = self._invoke(given, place) if ended else self._invoke(given, place, _STEP)
        if stop and stop.status == "failed":
            self.literals.imports.add("from contextlib import suppress")
            call = "with suppress(Exception):  # A node fails here.\n" + textwrap.indent(call, "    ")
        self.lines += [call] if steps or ended or "input" in kinds else []
        if not ended and steps > 1:
            self.lines += [
                f"for _ in range({steps - 1}):",
                textwrap.indent(self._invoke("None", "thread", _STEP), "    "),
            ]
        if steps or ended or "input" in kinds:
            which = "parent_config" if kinds[-1] == "input" and not ended else "config"
            self.lines.append(f"config = graph.get_state(thread).{which}")

    def _answer(self, point: Point, *, has_run: bool) -> str:
        parent, given = point.parent, questions.request_of(point)["answers"]
        if parent is None or not has_run:
            raise Unwritable("it cannot store an answer without running the node")
        asked = {asking.question.id: asking for asking in questions.askings(parent)}
        waiting = [
            key
            for key, a in asked.items()
            if not a.task.finished and a.position in (None, len(answers_of(a.point, a.task)))
        ]
        command = self.literals.name(Command)

        def resume(answers: dict[int, Any]) -> str:
            items = [
                f"graph.get_state(thread).interrupts[{n}].id: {self.literals.write(v)}"
                for n, v in answers.items()
            ]
            return f"{command}(resume={joined('{', items, '}')})"

        if self.at_head and given.keys() <= {*waiting}:
            return resume({waiting.index(key): value for key, value in given.items()})
        tasks = {asking.task.id for asking in asked.values()}
        if len(tasks) > 1 and any(a.point.entry.ns or a.position for a in asked.values()):
            raise Unwritable(
                "it would run the subgraph or the other tasks again, and ask their questions anew"
            )
        self.comment(
            "Resuming a past checkpoint would reuse its old answer. So replay it until it asks again."
        )
        if not REPLAY_ASKS_AGAIN:
            self.lines.append('config = graph.update_state(config, None, as_node="__copy__")')
        self.lines.append(self._invoke("None", "config"))
        for asking in map(asked.__getitem__, given):
            for earlier in answers_of(asking.point, asking.task)[: asking.position]:
                self.lines.append(self._invoke(resume({0: earlier}), "thread"))
        if len(tasks) == 1:
            return resume({0: next(iter(given.values()))})
        kept = {key: a.question.answer for key, a in asked.items() if a.task.finished} | given
        return resume({[*asked].index(key): value for key, value in kept.items()})

    def _change(self, point: Point, kind: str) -> None:
        parent, plan, request = point.parent, routing.stored_plan(point), questions.request_of(point)
        if parent is None or plan is None or point.graph is None:
            raise Unwritable("the graph is not loaded")
        if plan.done:
            raise Unwritable("update_state(as_node=...) drops the other pending tasks of the step")
        if self._has_progress(point):
            raise Unwritable(
                "a new checkpoint drops the results and answers that the paused step already has"
            )
        now, was = checkpoints.values(point.checkpoint), checkpoints.values(parent.checkpoint)
        changed = [
            name
            for name, version in checkpoints.versions(point.checkpoint).items()
            if not same(now.get(name, NOTHING), was.get(name, NOTHING)) and version
        ]
        obstacle = self._obstacle(point, parent, kind, changed)
        if kind == "act_as" and not obstacle:
            update = self.literals.write(request["update"])
            self.lines.append(
                joined(
                    "config = graph.update_state(", ["config", update, f"as_node={request['node']!r}"], ")"
                )
            )
            return
        before, after, whole = state.keyed(parent), state.keyed(point), layout.ROOT in point.graph.channels
        self.lines.append("values = graph.get_state(config).values")

        def value(name: str) -> str:
            key = layout.state_key(name)
            if not layout.is_state(name) or key not in after:
                return self.literals.write(now[name])
            place = ("values" if whole else f"values[{key!r}]") if key in before else ""
            return self.literals.write(after[key], before.get(key, NOTHING), place)

        if obstacle:
            self.comment(f"update_state would give another result here: {obstacle}.")
            self.literals.imports.add("from langgraph.checkpoint.base.id import uuid6")
            self.puts = True
            changes = joined("{", [f"{name!r}: {value(name)}" for name in changed if name in now], "}")
            cleared = [name for name in changed if name not in now]
            extra = [f"cleared={cleared!r}"] if cleared else []
            if kind == "act_as":
                extra.append("steps=1")
            self.lines.append(joined("config = put_child(", ["config", changes, *extra], ")"))
            return
        parts = {
            name: joined(f"{self.literals.name(Overwrite)}(", [value(name)], ")")
            if reducer_name(point.graph.channels[name])
            else value(name)
            for name in filter(layout.is_state, changed)
        }
        update = (
            parts.get(layout.ROOT, "None")
            if whole
            else joined("{", [f"{n!r}: {v}" for n, v in parts.items()], "}")
        )
        self.lines.append(
            joined("config = graph.update_state(", ["config", update, f"as_node={plan.makers[0]!r}"], ")")
        )

    def _obstacle(self, point: Point, parent: Point, kind: str, changed: list[str]) -> str:
        """Why `update_state` is not enough, if it is not."""
        graph, plan, stored = point.graph, routing.stored_plan(point), checkpoints.values(parent.checkpoint)
        builder = getattr(graph, "builder", None)
        if graph is None or plan is None or builder is None or layout.START in stored:
            return "it discards the pending input"
        if kind == "goto":
            return "it cannot make one node the only next one"
        if (
            len(plan.makers) != 1
            or len(tasks_of(parent)) > 1
            or (
                point.entry.origin and point.entry.origin.merged and any(t.finished for t in tasks_of(parent))
            )
        ):
            return "it acts as one node, and this step has several"
        if any(work.by != plan.makers[0] or work.reason not in ("edge", "router") for work in plan.work):
            return "it drops work that was pending for another reason than this node's edges"
        if any(layout.is_join(name) or is_deferred(spec) for name, spec in graph.channels.items()):
            return "it would count the node as arriving at a join once more"
        if any(
            type(graph.channels.get(n)).__name__ in ("EphemeralValue", "Topic")
            and (n in changed or stored.get(n))
            for n in filter(layout.is_state, {*stored, *changed})
        ):
            return "it clears values that last for one step"
        if kind == "edit" and any(
            reducer_name(graph.channels[n]) and n not in state.keyed(parent) and n != layout.ROOT
            for n in filter(layout.is_state, changed)
        ):
            return "on an empty key it would store the Overwrite itself"
        for router in (
            function_of(branch.path) for branch in builder.branches.get(plan.makers[0], {}).values()
        ):
            if (
                not inspect.isfunction(router)
                or inspect.iscoroutinefunction(router)
                or {"runtime", "store"} & {*inspect.signature(router).parameters}
            ):
                return "it cannot call this node's router"
        return ""
