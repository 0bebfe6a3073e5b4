"""A learner's way through a lesson, judged by what is really in their threads."""

import json
from collections.abc import Iterator
from typing import Any

from forkpoint.api.debugger import Debugger
from forkpoint.api.run import Run
from forkpoint.api.thread import Snapshot, Thread
from forkpoint.errors import ForkpointError
from forkpoint.history import lanes
from forkpoint.history.conditions import Condition
from forkpoint.history.timeline import Step
from forkpoint.running.options import RunOptions
from forkpoint.service import lesson_inquiries
from forkpoint.service.handlers.runs import state_of
from forkpoint.service.records import Place
from forkpoint.service.requests.lessons import (
    INQUIRIES,
    CheckLesson,
    DoLessonStep,
    Lesson,
    LessonCheck,
    LessonPlace,
    LessonsTicked,
    ResetLesson,
    TickLesson,
)
from forkpoint.service.requests.runs import RunState
from forkpoint.service.service import Service, handles

_RECENT_THREADS = 10


class Course:
    def __init__(self, debugger: Debugger, lesson: Lesson, offline: bool = False) -> None:
        self.debugger, self.lesson, self._offline = debugger, lesson, offline
        self._database = debugger._opened.database
        self._name = f"lesson {lesson.id} of {debugger._opened.workspace.source}"
        kept = self._database.preference(self._name) or {}
        self._since: str | None = kept.get("since")
        """Only snapshots after this one count. None until the lesson is begun."""
        self._marks: list[list[str]] = kept.get("marks", [])
        """The thread and the snapshot that completed each step."""

    @property
    def done(self) -> int:
        return min(len(self._marks), len(self.lesson.steps))

    @property
    def is_complete(self) -> bool:
        return self.done == len(self.lesson.steps)

    def _keep(self, since: str, marks: list[list[str]]) -> None:
        self._since, self._marks = since, marks
        self._database.set_preference(self._name, {"since": since, "marks": marks})

    def reset(self) -> None:
        newest = self.debugger.threads(limit=1)
        self._keep(newest[0].snapshot().id if newest else "", [])

    def place(self) -> Snapshot | None:
        """Where the current step starts from, or where the lesson ended. None for a new thread."""
        if self._since is None:
            self.reset()
        step = None if self.is_complete else self.lesson.steps[self.done]
        origin = step.origin if step else -1
        if origin is None:
            return None
        thread_id, snapshot_id = self._marks[origin]
        try:
            thread = self.debugger.thread(thread_id)
            snapshot = thread.snapshot(snapshot_id)
        except ForkpointError:
            # The learner has deleted what the lesson built on.
            self.reset()
            return None
        if not step or not step.where:
            return snapshot
        holds, steps = {each.id for each in thread.find(step.where)}, thread.timeline()
        for each in lanes.branch_to(steps, lanes.tip_below(steps, snapshot_id)):
            if each.id in holds:
                return thread.snapshot(each.id)
        raise ForkpointError(f"{self.lesson.path}, step {self.done + 1}: `where` holds at no snapshot.")

    def _candidates(self, origin: Snapshot | None) -> Iterator[tuple[Thread, Step]]:
        """The steps made since the last tick that grow from the right place."""
        for thread in [origin.thread] if origin else self.debugger.threads(limit=_RECENT_THREADS):
            grown = {origin.id if origin else None}
            for step in thread.timeline():
                if step.id > (self._since or "") and step.ours and step.parent_id in grown:
                    grown.add(step.id)
                    yield thread, step

    def _proof(self, prompt_shown: str) -> Snapshot | None:
        """The snapshot that shows the current step to be done."""
        origin, current = self.place(), self.lesson.steps[self.done]
        if origin and current.do.kind in INQUIRIES:
            return lesson_inquiries.proof(origin, current, prompt_shown)
        made = self._candidates(origin)
        return next((t.snapshot(step.id) for t, step in made if _meets(t, step, current.check)), None)

    def catch_up(self, prompt_shown: str = "") -> None:
        """Tick every step that the learner has done."""
        while not self.is_complete and (found := self._proof(prompt_shown)):
            self._keep(max(found.id, self._since or ""), [*self._marks, [found.thread.id, found.id]])

    def perform(self) -> Run | Snapshot:
        """Do the current step. It is ticked like any other, by its check."""
        origin = self.place()
        do = self.lesson.steps[self.done].do
        value: Any = json.loads(do.value)
        options = RunOptions(pause_before=do.pause_before)
        if origin is None:
            offline = {"offline": True} if self._offline else None
            return self.debugger.launch(value, options=options, configurable=offline)
        if do.kind in INQUIRIES:
            shown = lesson_inquiries.perform(origin, self.lesson.steps[self.done])
            self.catch_up(prompt_shown=shown.id if do.kind == "prompt" else "")
            return shown
        match do.kind:
            case "edit":
                return origin.edit(origin.changed_at(value))
            case "act_as":
                return origin.act_as(do.node, value)
            case "goto":
                return origin.goto(do.node)
            case "answer":
                return origin.launch(None, options, answers={None: value})
        return origin.launch(value, options)


def _meets(thread: Thread, step: Step, check: LessonCheck) -> bool:
    if check.made_by.replace("step", "loop") != step.kind or (check.node and check.node not in step.nodes):
        return False
    snapshot = thread.snapshot(step.id)
    if check.next is not None:
        # A run that only passed through a snapshot did not stop there, as the step asks.
        went_on = check.made_by == "step" and snapshot.next and step.mark not in ("pause", "question")
        if went_on or sorted(check.next) != sorted(snapshot.next):
            return False
    return lesson_inquiries.holds(check.when, snapshot.values)


@handles
def check_lesson(service: Service, request: CheckLesson) -> None:
    lesson, opened = request.lesson, service.opened
    for number, step in enumerate(lesson.steps, 1):
        bad_outcome = json.loads(step.do.value) if step.do.kind == "bisect" else ""
        for expression in filter(None, (step.where, step.check.when, bad_outcome)):
            try:
                Condition(expression)
            except ForkpointError as error:
                raise ForkpointError(f"{lesson.path}, step {number}: {error}") from None
    if opened.loaded.program:
        lesson.check_nodes([*dict.fromkeys(node for program in opened.programs for node in program.nodes)])


@handles
def tick_lesson(service: Service, request: TickLesson) -> int:
    course = Course(service.debugger, request.lesson)
    course.catch_up(request.prompt_shown)
    return course.done


@handles
def lessons_ticked(service: Service, request: LessonsTicked) -> list[int]:
    def ticked(lesson: Lesson) -> int:
        if lesson.graph.casefold() in ("", service.opened.name.casefold()):
            return Course(service.debugger, lesson).done
        # Only the engine of the lesson's own graph knows which source the progress is kept under.
        rows = service.opened.database.rows(
            "SELECT value FROM preferences WHERE instr(name, ?) = 1", f"lesson {lesson.id} of "
        )
        return min(max((len(json.loads(row[0])["marks"]) for row in rows), default=0), len(lesson.steps))

    return [ticked(lesson) for lesson in request.lessons]


@handles
def lesson_place(service: Service, request: LessonPlace) -> Place | None:
    snapshot = Course(service.debugger, request.lesson).place()
    return Place(snapshot.thread.id, snapshot.id) if snapshot else None


@handles
def do_lesson_step(service: Service, request: DoLessonStep) -> RunState | Place | None:
    course = Course(service.debugger, request.lesson, request.offline)
    course.catch_up()
    if course.is_complete or request.number != course.done:
        return None
    made = course.perform()
    return state_of(service, made) if isinstance(made, Run) else Place(made.thread.id, made.id)


@handles
def reset_lesson(service: Service, request: ResetLesson) -> None:
    Course(service.debugger, request.lesson).reset()
