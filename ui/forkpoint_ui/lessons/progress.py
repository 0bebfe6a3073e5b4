"""A learner's way through a lesson, judged by what is really in their threads."""

from collections.abc import Iterator
from typing import Any

from forkpoint import Condition, Debugger, ForkpointError, Run, RunOptions, Snapshot, Step, Thread
from forkpoint_ui.lessons.files import Lesson, LessonStep

_RECENT_THREADS = 10


class Course:
    def __init__(self, debugger: Debugger, lesson: Lesson, offline: bool) -> None:
        self.debugger, self.lesson, self._offline = debugger, lesson, offline
        self._name = f"lesson {lesson.id}"
        self._kept: dict[str, Any] = debugger.preference(self._name) or {"since": None, "marks": []}
        """`marks` has the snapshot that completed each step. Only snapshots after `since` count."""

    @property
    def done(self) -> int:
        return min(len(self._kept["marks"]), len(self.lesson.steps))

    @property
    def is_complete(self) -> bool:
        return self.done == len(self.lesson.steps)

    def reset(self) -> None:
        newest = self.debugger.threads(limit=1)
        self._kept = {"since": newest[0].snapshot().id if newest else "", "marks": []}
        self.debugger.set_preference(self._name, self._kept)

    def place(self) -> Snapshot | None:
        """Where the current step starts from, or where the lesson ended. None for a new thread."""
        if self._kept["since"] is None:
            self.reset()
        step = None if self.is_complete else self.lesson.steps[self.done]
        if step and step.origin is None:
            return None
        thread_id, snapshot_id = self._kept["marks"][step.origin if step else -1]
        try:
            thread = self.debugger.thread(thread_id)
            snapshot = thread.snapshot(snapshot_id)
        except ForkpointError:
            # The learner has deleted what the lesson built on.
            self.reset()
            return None
        if not step or not step.where:
            return snapshot
        holds = {each.id for each in thread.find(step.where)}
        found = [each for each in thread.branch(snapshot_id) if each.id in holds]
        if not found:
            raise ForkpointError(f"{self.lesson.path}, step {self.done + 1}: `where` holds at no snapshot.")
        return thread.snapshot(found[0].id)

    def _candidates(self, origin: Snapshot | None) -> Iterator[tuple[Thread, Step]]:
        """The steps made since the last tick that grow from the right place."""
        since = self._kept["since"]
        for thread in [origin.thread] if origin else self.debugger.threads(limit=_RECENT_THREADS):
            grown = {origin.id if origin else None}
            for step in thread.timeline():
                if step.id > since and step.ours and step.parent_id in grown:
                    grown.add(step.id)
                    yield thread, step

    @staticmethod
    def _meets(thread: Thread, step: Step, wanted: LessonStep) -> bool:
        check = wanted.check
        default = next((action for action in ("edit", "act_as", "goto") if action in wanted.do), "step")
        if check.get("made_by", default).replace("step", "loop") != step.kind:
            return False
        snapshot = thread.snapshot(step.id)
        values = snapshot.values if isinstance(snapshot.values, dict) else {"messages": snapshot.values}
        # A run that only passed through a snapshot did not stop there, as the step asks.
        went_on = (
            step.kind == "loop"
            and "next" in check
            and snapshot.next
            and step.mark not in ("pause", "question")
        )
        return (
            not went_on
            and check.get("node") in (None, *step.nodes)
            and sorted(check.get("next", snapshot.next)) == sorted(snapshot.next)
            and ("when" not in check or Condition(check["when"]).holds(values))
        )

    def catch_up(self) -> None:
        """Tick every step that the learner has done."""
        while not self.is_complete:
            origin = self.place()
            wanted = self.lesson.steps[self.done]
            found = next(
                ((t, step) for t, step in self._candidates(origin) if self._meets(t, step, wanted)), None
            )
            if found is None:
                return
            self._kept = {"since": found[1].id, "marks": [*self._kept["marks"], [found[0].id, found[1].id]]}
            self.debugger.set_preference(self._name, self._kept)

    def perform(self) -> Run | Snapshot:
        """Do the current step. It is ticked like any other, by its check."""
        origin = self.place()
        do = self.lesson.steps[self.done].do
        options = RunOptions(pause_before=do.get("pause_before", ()))
        if origin is None:
            return self.debugger.launch(
                do["start"], options=options, configurable={"offline": True} if self._offline else None
            )
        if "edit" in do:
            return origin.edit(origin.changed_at(do["edit"]))
        if "act_as" in do:
            return origin.act_as(do["act_as"], do.get("update"))
        if "goto" in do:
            return origin.goto(do["goto"])
        return origin.launch(
            do.get("send"), options, answers={None: do["answer"]} if "answer" in do else None
        )
