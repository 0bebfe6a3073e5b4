"""The lines of a thread's story, and what each says. `story.py` decides which there are."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from forkpoint.errors import DamagedError
from forkpoint.graphs.middleware import hook_of
from forkpoint.history import durations, groups, questions, totals
from forkpoint.history.failures import failures
from forkpoint.history.groups import Group
from forkpoint.history.point import History
from forkpoint.history.summary import WIDTH
from forkpoint.history.timeline import Step, agents_of, gist_of
from forkpoint.pregel import layout
from forkpoint.travel import answers
from forkpoint.values.plain import brief, shorten

Look = Literal["step", "input", "action", "quiet", "loop", "earlier", "group", "branch", "batch"]

_LONGEST_DETAIL = 300
_MARKS = {"question": "asks", "pause": "paused"}
_OUTCOMES = {"waits": "waits for an answer"}


class Badge(NamedTuple):
    kind: str
    text: str
    hint: str = ""


class Line(NamedTuple):
    id: str
    """The snapshot that it stands for: its step, or the last of a closed fold. An open fold has none."""
    look: Look
    title: str = ""
    """Empty for a step that goes by its nodes or its action."""
    summary: str = ""
    detail: str = ""
    """A second line: an error, a question, or what a subagent was given and gave back."""
    badges: tuple[Badge, ...] = ()
    seconds: float | None = None
    step: Step | None = None
    """Set if the line is that step's own."""
    fold: str = ""
    """The key that opens and closes it."""
    is_open: bool = False


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def is_quiet(history: History, step: Step) -> bool:
    """It changed nothing, or it is middleware that left the messages alone."""
    if step.kind != "loop" or step.nodes == (layout.START,) or step.mark == "damaged":
        return False
    gist = gist_of(history, step)
    return not gist.speaks and (not gist.changes or is_middleware(step))


def is_middleware(step: Step) -> bool:
    return bool(step.nodes) and all(map(hook_of, step.nodes))


def marks(step: Step) -> tuple[Badge, ...]:
    return (Badge(step.mark, _MARKS.get(step.mark, step.mark)),) if step.mark else ()


def of_step(history: History, step: Step, badges: tuple[Badge, ...]) -> Line:
    gist = gist_of(history, step)
    look: Look = "step" if step.kind in ("loop", "fork", "replay", "answer") else "action"
    if step.kind == "input":
        look = "input"
    elif is_quiet(history, step):
        look = "quiet"
    if gist.failed_results:
        badges = (Badge("error", counted(gist.failed_results, "failed call")), *badges)
    has_called = gist.calls and look == "step" and not step.summary.startswith("answered ")
    line = Line(
        step.id,
        look,
        summary=f"→ {step.summary}" if has_called else step.summary,
        badges=(*marks(step), *badges),
        seconds=durations.seconds_of(history, step),
        step=step,
    )
    trouble = _trouble(history, step)
    if trouble is None:
        return line
    if look != "quiet":
        return line._replace(detail=str(trouble))
    # The step that made the checkpoint had no part in it, so a quiet line goes by what ran from there.
    name, bracket, arguments = trouble.subject.partition("(")
    return line._replace(
        look="step", title=name, summary=bracket + arguments, detail=trouble.text, seconds=None
    )


class _Trouble(NamedTuple):
    """An error, or a question that waits."""

    subject: str
    text: str

    def __str__(self) -> str:
        return self.text if hook_of(self.subject) else f"{self.subject}: {self.text}"


def _trouble(history: History, step: Step) -> _Trouble | None:
    if step.mark not in ("error", "question"):
        return None
    entry = history.entry(step.id, step.ns)
    if step.mark == "question" and not all(child.is_fork for child in history.ledger.children(entry)):
        return None
    point = history.at(entry)
    try:
        if step.mark == "error":
            found = [(each.point, each.subject, each.error) for each in failures(point)]
        else:
            waiting = (each for each in questions.askings(point) if each.question.pending)
            found = [(each.point, each.task.node, _asked(each.question)) for each in waiting]
    except DamagedError:
        return None
    if not found:
        return None
    inner, subject, text = found[0]
    names = (*agents_of(history, inner.entry)[len(step.agents) :], subject)
    if len(names) > 1:
        node = inner.path[len(point.path)]
        return _Trouble(node, shorten(f"{' › '.join(names[names[0] == node :])}: {text}", _LONGEST_DETAIL))
    return _Trouble(subject, shorten(text, _LONGEST_DETAIL))


def _asked(question: questions.Question) -> str:
    reviews = answers.reviews(question)
    if not reviews:
        return brief(question.value, WIDTH)
    names = shorten(", ".join(review.name for review in reviews), WIDTH)
    return f"approve {names}?" if answers.can_approve(reviews) else names


def of_input(history: History, start: Line, given: Step) -> Line:
    """An input and the `start` step that took it, as one."""
    assert start.step
    title = "input"
    if gist_of(history, start.step).role == "human":
        is_delegated = given.ns and given.agents[-1] != layout.node_path(given.ns)[-1]
        title = "task" if is_delegated else "input" if given.ns else "user"
    return start._replace(look="input", title=title, summary=start.summary.removeprefix("→ "))


def of_quiet(history: History, steps: Sequence[Step]) -> Line:
    hooks = sum(map(is_middleware, steps))
    others = [node for step in steps if not is_middleware(step) for node in step.nodes]
    title = counted(len(steps), "middleware step" if hooks == len(steps) else "quiet step")
    return Line(steps[-1].id, "quiet", title, ", ".join(dict.fromkeys(others)), seconds=_sum(history, steps))


def of_loop(history: History, steps: Sequence[Step]) -> Line:
    """The later rounds of a loop."""
    gists = [gist_of(history, step) for step in steps]
    calls = len({(call.id or n) for n, gist in enumerate(gists) for call in gist.calls})
    title = f"{counted(calls, 'more call')} like {'it' if calls == 1 else 'that'}"
    return Line(
        steps[-1].id,
        "loop",
        title if calls else counted(len(steps), "step"),
        badges=_failed_calls(history, steps),
        seconds=_sum(history, steps),
    )


def of_earlier(history: History, steps: Sequence[Step]) -> Line:
    """A stretch of a long thread's past, which goes by its last step."""
    last, title = steps[-1], counted(len(steps), "earlier step")
    return Line(last.id, "earlier", title, f"up to {last.summary}", badges=_failed_calls(history, steps))


def _failed_calls(history: History, steps: Sequence[Step]) -> tuple[Badge, ...]:
    failed = sum(gist_of(history, step).failed_results for step in steps)
    return (Badge("error", counted(failed, "failed call")),) if failed else ()


def of_group(history: History, group: Group) -> Line:
    tally = groups.tally(history, group)
    facts = [counted(tally.calls, "tool call")] if tally.calls else []
    facts += totals.of_group(history, group).facts
    badges = [Badge("flaw", kind) for kind in tally.flaws]
    if tally.has_loop:
        badges.append(Badge("loop", "loop", "It made the same calls again and again."))
    if tally.failed_calls:
        badges.append(Badge("error", counted(tally.failed_calls, "failed call")))
    badges.append(Badge(group.outcome, _OUTCOMES.get(group.outcome, group.outcome)))
    own = [step for step in group.steps if step.kind != "input" and step.nodes != (layout.START,)]
    said = [step.summary for step in own if not is_quiet(history, step)]
    if trouble := _trouble(history, group.steps[-1]):
        said.append(str(trouble))
    start = next((step for step in group.steps if step.nodes == (layout.START,)), group.steps[0])
    # An agent that is handed a whole chat was given no task of its own.
    has_task = not said or gist_of(history, start).role in ("human", "")
    task = [shorten(start.summary, 60)] if has_task else []
    return Line(
        group.steps[-1].id,
        "group",
        group.name,
        " · ".join(facts or [counted(len(own), "step")]),
        " → ".join(task + said[-1:]),
        tuple(badges),
        _sum(history, own),
    )


def _sum(history: History, steps: Sequence[Step]) -> float | None:
    """None unless every step's time is known."""
    known = [seconds for step in steps if (seconds := durations.seconds_of(history, step)) is not None]
    return sum(known) if steps and len(known) == len(steps) else None
