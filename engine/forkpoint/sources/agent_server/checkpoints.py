"""Rebuilds the checkpoints and writes of one namespace from a server's snapshots."""

from collections.abc import Iterator, Sequence
from typing import Any

from forkpoint.graphs import code
from forkpoint.graphs.program import Graph
from forkpoint.pregel import checkpoints, compat, layout
from forkpoint.pregel.compat import DeltaChannel
from forkpoint.sources.agent_server import json_values, routes, unseen
from forkpoint.sources.agent_server.history import History, Json, ns_of
from forkpoint.sources.agent_server.pending import Pending, decisions
from forkpoint.sources.agent_server.questions import Questions
from forkpoint.sources.agent_server.steps import Step, Task
from forkpoint.sources.rows import Stored, Write
from forkpoint.values.codec import Codec


def by_channel(values: Any) -> dict[str, Any]:
    return values if isinstance(values, dict) else {} if values is None else {layout.ROOT: values}


def _version(number: int) -> str:
    return f"{number:032}."


class Namespace:
    def __init__(
        self,
        history: History,
        snapshots: list[Json],
        graph: Graph | None,
        codec: Codec,
        *,
        reader: Graph | None = None,
        passed_on: Sequence[Json] = (),
    ) -> None:
        """`reader` is the graph that the server read a subgraph with: its root, if it cannot find that one.

        `passed_on` has the questions of the task that ran the subgraph.
        """
        self.history, self.graph, self.codec, self.ns = history, graph, codec, ns_of(snapshots)
        self.unseen = graph.nodes.keys() - reader.nodes.keys() if graph and reader else set()
        self.hidden = unseen.hidden_keys(graph, reader, history) if graph and reader else []
        self.entrypoint = _entrypoint(snapshots)
        self.steps: dict[str, Step] = {}
        self.questions = Questions(history, self.ns, self.steps, passed_on)
        self.is_bare_list = any(isinstance(each["values"], list) for each in snapshots)
        for snapshot in _without_idle_joins(snapshots, graph):
            step = self._step(snapshot)
            self.steps[step.id] = step
        for step in self.steps.values():
            if not (step.child or layout.NUMBERS_INTERRUPTS):
                _reopen_asking_tasks(step)
            self._route_open_step(step)

    def _step(self, told: Json) -> Step:
        parent = self.steps.get((told["parent_checkpoint"] or {}).get("checkpoint_id", ""))
        json = self._by_channel(told["values"])
        checkpoint = checkpoints.empty(told["checkpoint"]["checkpoint_id"], told["created_at"])
        step = Step(told, parent, json, checkpoint)
        self._fill_state(step)
        step.tasks = [self._task(each) for each in told["tasks"] if self._is_ours(each["name"])]
        ran: list[Task] = []
        if parent and step.metadata.get("source") == "loop" and parent.child is None:
            parent.child = step
            # With `durability="exit"` the parent is the end of the run before.
            ran = parent.tasks if step.number == parent.number + 1 else []
            unseen.infer_updates(parent, step, ran, self.graph, self.codec)
        starting = [task for task in step.tasks if task.node in (layout.START, self.entrypoint)]
        step.tasks = [task for task in step.tasks if task not in starting]
        Pending(step, ran, self.graph, self.unseen, self.codec).fill()
        for task in starting:
            step.values[layout.START] = self._input(step, task)
        step.tasks += starting
        self._fill_versions(step, ran)
        self._add_unlisted(step)
        return step

    def _is_ours(self, node: str) -> bool:
        """The graph that the server read a subgraph with may see tasks of its own in it."""
        return not (self.unseen and self.graph and node not in self.graph.nodes)

    def _by_channel(self, values: Any) -> dict[str, Any]:
        if self.entrypoint:
            return {} if values is None else {layout.END: values}
        found = by_channel(values)
        # The root graph's reducers give their own keys a value in any namespace that they read.
        is_foreign = [
            n for n in found if self.ns and self.graph and n not in self.graph.channels and not found[n]
        ]
        return {name: value for name, value in found.items() if name not in is_foreign}

    def _fill_state(self, step: Step) -> None:
        parent = step.parent
        for name, value in step.json.items():
            before = (parent.json.get(name), parent.values.get(name)) if parent else (None, None)
            step.values[name] = json_values.typed_after(value, before, self.graph, name, self.codec)
        if parent:
            step.values.update(dict.fromkeys(self.hidden, layout.UNKNOWN))
        if self.entrypoint and layout.END in step.values:
            is_apart = self.graph and self.entrypoint in self.graph.nodes and _saves_apart(self.graph)
            step.values[layout.PREVIOUS] = layout.UNKNOWN if is_apart else step.values[layout.END]

    def _task(self, told: Json) -> Task:
        path = told.get("path") or []
        index = path[1] if len(path) > 1 and isinstance(path[1], int) else None
        task = Task(told["id"], told["name"], index, told)
        if told.get("result") is not None:
            task.updates = [
                (name, json_values.typed(each, self.graph, name, self.codec))
                for name, value in self._by_written_channel(told["result"]).items()
                for each in (value["$writes"] if isinstance(value, dict) and "$writes" in value else [value])
            ]
            if self.entrypoint and not (self.graph and _saves_apart(self.graph)):
                task.updates += [(layout.PREVIOUS, value) for _, value in task.updates]
            task.is_inferred = bool(self.hidden)
        return task

    def _by_written_channel(self, result: Any) -> dict[str, Any]:
        if self.entrypoint or self.is_bare_list:
            return {layout.END if self.entrypoint else layout.ROOT: result}
        return by_channel(result)

    def _input(self, step: Step, task: Task) -> Any:
        """A graph's input shows as what `__start__` wrote. An entrypoint's is known only from its run."""
        if task.node == layout.START and task.updates is not None:
            given = dict(task.updates)
            return given.get(layout.ROOT, given)
        run = None if self.ns else self.history.run(step.metadata.get("run_id"))
        return (run.get("kwargs") or {}).get("input", layout.UNKNOWN) if run else layout.UNKNOWN

    def _fill_versions(self, step: Step, ran: Sequence[Task]) -> None:
        earlier = step.parent.checkpoint if step.parent else checkpoints.empty("", "")
        versions, seen = checkpoints.versions(earlier), dict(checkpoints.seen(earlier))
        for task in ran:
            seen.setdefault(task.node, {})
            if task.send_index is None:
                is_first = task.node in (layout.START, self.entrypoint)
                own = [
                    n for n in versions if (n == layout.START if is_first else layout.target(n) == task.node)
                ]
                seen[task.node] = {name: versions[name] for name in own}
        if self.entrypoint:
            seen.setdefault(self.entrypoint, {layout.START: _version(0)})
        now = _version(max([step.number + 2, *(int(each[:-1]) + 1 for each in versions.values())]))
        kept = {name: version for name, version in versions.items() if not layout.is_state(name)}
        step.checkpoint = checkpoints.with_versions(
            step.checkpoint, kept | dict.fromkeys(step.values, now), seen
        )

    def _add_unlisted(self, step: Step) -> None:
        """The server leaves out a task that a join starts, and any of a node that its graph lacks."""
        checkpoint, number = step.checkpoint, step.number
        listed = {task.path for task in step.tasks}
        for index, send in enumerate(layout.sends(checkpoint)):
            if layout.send_path(index) not in listed:
                key = layout.send_id(checkpoint, self.ns, number, send.node, index)
                step.tasks.append(Task(key, send.node, index))
        triggers = {name: node.triggers for name, node in self.graph.nodes.items()} if self.graph else {}
        for node in layout.pulls(checkpoint, triggers):
            if layout.pull_path(node) not in listed:
                step.tasks.append(
                    Task(layout.pull_id(checkpoint, self.ns, number, node, triggers[node]), node)
                )
        step.tasks.sort(key=lambda task: task.path)

    def _route_open_step(self, step: Step) -> None:
        """A step that was never completed has no successor to show where its finished tasks lead."""
        graph = self.graph
        for task in step.tasks if graph and step.child is None else ():
            if graph and task.updates is not None and task.node in graph.nodes:
                decided = decisions(graph, step, task, self.codec)
                task.routes = [*routes.by_edges(graph, task.node), *(decided or ())]
                if decided is None or routes.may_go_to(graph, task.node):
                    step.gaps.append(f"where `{task.node}`, which has finished, leads")
        if step.child is None and len(step.tasks) > 1:
            unknown = [
                task.node for task in step.tasks if not task.told and not self.questions.asked(step, task)
            ]
            step.gaps += [f"whether `{node}` has finished" for node in unknown if self._has_begun(step)]

    def _has_begun(self, step: Step) -> bool:
        return any(
            self.questions.asked(step, t) or t.told.get("error") or t.updates is not None for t in step.tasks
        )

    def _writes(self, step: Step, task: Task) -> Iterator[tuple[int, tuple[str, Any]]]:
        if task.updates is not None:
            yield from enumerate([*task.updates, *task.routes] or [(layout.NO_WRITES, None)])
        if asked := self.questions.asked(step, task):
            questions = [
                compat.interrupt(json_values.revived(i["value"]), i["id"], i.get("response_schema"))
                for i in asked
            ]
            yield -3, (layout.INTERRUPT, questions)
        if answers := self.questions.answers(step, task, asked):
            yield -4, (layout.RESUME, answers)
        if error := task.told.get("error"):
            yield -1, (layout.ERROR, error)
        if (asked or error) and self.graph and _calls_tasks(self.graph, task.node):
            step.gaps.append(f"the results of the @task functions that `{task.node}` has called")

    def rows(self) -> Iterator[Stored]:
        specs = self.graph.channels if self.graph else {}
        for step in self.steps.values():
            writes = tuple(
                Write(step.id, task.id, task.path, index, channel, self.codec.dump(value, tuples=True))
                for task in step.tasks
                for index, (channel, value) in self._writes(step, task)
            )
            values = {
                name: layout.DeltaSnapshot(value) if isinstance(specs.get(name), DeltaChannel) else value
                for name, value in step.values.items()
            }
            state = self.codec.dump(checkpoints.with_values(step.checkpoint, values), tuples=True)
            parent_id = (step.told["parent_checkpoint"] or {}).get("checkpoint_id")
            yield Stored(self.ns, step.id, parent_id, self._metadata(step), state, writes=writes)

    def _metadata(self, step: Step) -> Json:
        found = {name: value for name, value in step.metadata.items() if name != layout.DELTA_COUNTERS}
        inferred = [task.id for task in step.tasks if task.is_inferred]
        if step.gaps or step.lacks_tasks or inferred:
            found[layout.GAPS] = {"progress": step.gaps, "next": step.lacks_tasks, "inferred": inferred}
        return found


def _without_idle_joins(snapshots: Sequence[Json], graph: Graph | None) -> Iterator[Json]:
    """A server can list a join's node in a step that ended without it. `history/joins.py` says why."""
    waiting = {layout.target(name) for name in graph.channels if layout.is_join(name)} if graph else set()
    ended = {
        (each["parent_checkpoint"]["checkpoint_id"], each["metadata"].get("step", -1) - 1)
        for each in snapshots
        if each["parent_checkpoint"] and (each["metadata"] or {}).get("source") == "loop"
    }
    for each in snapshots:
        if (each["checkpoint"]["checkpoint_id"], (each["metadata"] or {}).get("step")) in ended:
            ran = [t for t in each["tasks"] if t["name"] not in waiting or t.get("result") is not None]
            each = each | {"tasks": ran or each["tasks"]}
        yield each


def _reopen_asking_tasks(step: Step) -> None:
    """An older server gives a task an empty result once it has an answer, though it has asked again."""
    for task in step.tasks:
        if task.told.get("result") == {} and task.told.get("interrupts"):
            task.updates = None


def _entrypoint(snapshots: Sequence[Json]) -> str | None:
    """An `@entrypoint` takes the input itself, where a graph has a `__start__` task."""
    inputs = (each for each in snapshots if (each["metadata"] or {}).get("source") == "input")
    names = [task["name"] for each in inputs for task in each["tasks"]]
    return names[0] if names and layout.START not in names else None


def _saves_apart(graph: Graph) -> bool:
    """Whether an entrypoint can return one value and save another, which the server does not show."""
    functions = [code.function_of(node.bound) for node in graph.nodes.values()]
    return any("final" in getattr(getattr(each, "__code__", None), "co_names", ()) for each in functions)


def _calls_tasks(graph: Graph, node: str) -> bool:
    mentions = code.mentioned(graph.nodes[node].bound) if node in graph.nodes else ()
    return any(type(item).__name__ == "_TaskFunction" for item in mentions)
