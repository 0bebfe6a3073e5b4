"""A lesson, and a learner's way through it."""

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Place, Record, Request
from forkpoint.service.requests.runs import RunState

INQUIRIES = ("bisect", "prompt", "sample", "use")
"""The actions that ask why a model did something. Each is ticked by its own record, not by a run."""


class LessonAction(Record):
    """What "Do it for me" does."""

    kind: str
    """`start`, `run`, `send`, `edit`, `act_as`, `answer`, `goto`, or one of `INQUIRIES`."""
    value: str
    """As JSON: the input, the values by path, the update, the answer, the condition or the count."""
    node: str = ""
    pause_before: tuple[str, ...] = ()
    add: str = ""
    """A line for the end of the system prompt, when sampling."""


class LessonCheck(Record):
    """What a snapshot must be like to tick a step. What is empty or None is not checked."""

    made_by: str
    node: str = ""
    next: list[str] | None = None
    when: str = ""


class LessonStep(Record):
    say: str
    why: str
    result: str
    do: LessonAction
    check: LessonCheck
    origin: int | None
    """The earlier step whose snapshot this one starts from. None for a new thread."""
    where: str
    """If given, it starts instead from that branch's first snapshot where this holds."""
    tab: str


class Lesson(Record):
    id: str
    path: str
    title: str
    intro: str
    graph: str
    steps: tuple[LessonStep, ...]

    def check_nodes(self, nodes: list[str]) -> None:
        for number, step in enumerate(self.steps, 1):
            for node in (step.do.node, step.check.node, *step.do.pause_before, *(step.check.next or ())):
                if node not in ("", "__start__", *nodes):
                    raise ForkpointError(
                        f"{self.path}, step {number}: the graph has no node `{node}`. "
                        f"It has: {', '.join(nodes)}."
                    )


class CheckLesson(Request[None]):
    """Refuses a lesson with a faulty condition, or one that names a node which the graph lacks."""

    lesson: Lesson


class TickLesson(Request[int]):
    """Tick every step that the learner has done, and give how many those are."""

    lesson: Lesson
    prompt_shown: str = ""
    """The snapshot whose Prompt tab is open. Reading leaves no trace in the workspace."""


class LessonsTicked(Request[list[int]]):
    """How many steps of each are ticked. Any graph's engine can tell, since they share the workspace."""

    lessons: tuple[Lesson, ...]


class LessonPlace(Request[Place | None]):
    """Where the current step starts from, or where the lesson ended. None if it starts a new thread."""

    lesson: Lesson


class DoLessonStep(Request[RunState | Place | None]):
    """Gives the run that it began or the snapshot that it made, or None if that step is not the current."""

    lesson: Lesson
    number: int
    offline: bool


class ResetLesson(Request[None]):
    lesson: Lesson
