"""What rebuilding and continuing share: taking a node along the way that it went before."""

import threading
from collections.abc import Iterable

from forkpoint.prompts.prompt import ModelCall, Prompt
from forkpoint.prompts.steps import Ran, tasks_inside
from forkpoint.running.given_replies import question_in
from forkpoint.running.model_calls import Script
from forkpoint.running.scope import Scope


class KnownCalls:
    """The calls of an earlier run of a task. Each matches one call of this run."""

    def __init__(self, calls: Iterable[ModelCall]) -> None:
        self.left = [*calls]

    def take(self, prompt: Prompt, order: int | None) -> ModelCall | None:
        """By its messages, as parallel calls come in any order. Else by order: they may hold the time."""
        question = question_in(prompt)
        equal = [call for call in self.left if question_in(call.prompt) == question]
        placed = [call for call in equal or self.left if call.order == order]
        found = next(iter(placed or equal), None)
        self.left = [call for call in self.left if call is not found]
        return found


class Retracing(Script):
    is_in_order = True

    def __init__(self, ran: Ran) -> None:
        self._lock = threading.RLock()
        self._inner: dict[tuple[object, ...], list[list[tuple[str, object]]]] = {}
        depth = len(ran.start.nesting) + 1
        for start, task in tasks_inside(ran):
            if len(start.nesting) == depth and task.finished:
                writes = [(write.channel, start.codec.runnable(write.blob)) for write in task.output]
                self._inner.setdefault((task.node, task.path), []).append(writes)

    def give_stored(self, scope: Scope) -> bool:
        """A subgraph that the node runs does what it did, and none of its nodes runs."""
        with self._lock:
            if stored := self._inner.get((scope.task.node, scope.task.path)):
                scope.task.give_writes(stored.pop(0))
                return True
        return False
