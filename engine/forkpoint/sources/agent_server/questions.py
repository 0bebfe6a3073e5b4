"""The questions of a server's tasks, and their answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.pregel import layout
from forkpoint.sources.agent_server import runs
from forkpoint.sources.agent_server.history import History, Json
from forkpoint.sources.agent_server.steps import Step, Task


@dataclass(frozen=True)
class Questions:
    history: History
    ns: str
    steps: Mapping[str, Step]
    passed_on: Sequence[Json]
    """The questions that the task which ran this subgraph has from it."""

    def asked(self, step: Step, task: Task) -> list[Json]:
        """For a task that the history leaves out, the enclosing task or the thread's own record has them."""
        if listed := task.told.get("interrupts"):
            return [*listed]
        if self.ns:
            ns = layout.task_ns(self.ns, task.node, task.id)
            return [each for each in self.passed_on if runs.position_of(ns, [each["id"]]) is not None]
        if task.told or step.child:
            return []
        return [*(self.history.details.get("interrupts") or {}).get(task.id, ())]

    def answers(self, step: Step, task: Task, asked: Sequence[Json]) -> list[Any]:
        ns = layout.task_ns(self.ns, task.node, task.id)
        position = runs.position_of(ns, [each["id"] for each in asked])
        went_on = task.updates is not None or bool(task.told.get("error"))
        count = (position or 0) + went_on
        if position is None or (layout.NUMBERS_INTERRUPTS and not count):
            return []
        later = [step.child] if step.child else [each for each in self.steps.values() if each.id > step.id]
        root_id = (step.metadata.get("parents") or {}).get("", step.id)
        made_by = [each.metadata.get("run_id") for each in later]
        said = runs.resumes(self.history.runs, step.metadata.get("run_id"), made_by, root_id)
        if not layout.NUMBERS_INTERRUPTS:
            return runs.answers_to_one_id(said, ns)
        found = runs.answers(said, ns, count)
        if found is None and position:
            step.gaps.append(f"the earlier answers of `{task.node}`")
        return found or []
