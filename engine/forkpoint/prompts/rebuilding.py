"""The model calls of a step: from the record, or by running its nodes up to their calls with nothing sent.

A node is stopped at a call. It gets the stored reply and goes on only where another call may follow.
"""

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace

from langgraph.pregel import Pregel

from forkpoint.errors import ForkpointError
from forkpoint.graphs import code, later_calls
from forkpoint.graphs.model_use import has_a_model
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.messages import calls
from forkpoint.prompts import steps
from forkpoint.prompts.capture import Capture, is_a_librarys
from forkpoint.prompts.prompt import EarlierCallError, ModelCall, ToolNeededError
from forkpoint.prompts.steps import Ran
from forkpoint.running.alone import Again, run_alone
from forkpoint.running.permission import covers, tool_names
from forkpoint.stepping import holds
from forkpoint.travel import actions, server_gaps
from forkpoint.travel.settings import Settings

_MOST_MADE = 25
"""A node may loop for as long as its model lets it."""
_RELEASE = re.compile(r"[-@](latest|\d{4}(-?\d\d-?\d\d)?)$")
"""What a provider adds to the name of the model that was asked for."""


def recorded(point: Point) -> list[ModelCall] | None:
    """Runs nothing. None if some task of the step did not run here."""
    found = []
    for ran in steps.tasks_shown(point):
        if (own := steps.recorded_calls(ran)) is None:
            return None
        found += own
    return found


def rebuild(
    point: Point,
    settings: Settings,
    allowed: frozenset[str],
    *,
    make_calls: bool = False,
    keeps_records: bool = False,
) -> list[ModelCall]:
    """`point` is the snapshot that the step made. With `keeps_records`, only the app's tasks are run."""
    found: list[ModelCall] = []
    for ran in steps.tasks_shown(point):
        own = steps.recorded_calls(ran) if keeps_records else None
        try:
            found += rebuild_task(ran, settings, allowed, make_calls=make_calls) if own is None else own
        except EarlierCallError as error:
            raise EarlierCallError(str(error), [*found, *error.calls]) from None
    return found


def rebuild_task(
    ran: Ran, settings: Settings, allowed: frozenset[str], *, make_calls: bool
) -> list[ModelCall]:
    start, task = ran
    if start.graph is None:
        raise _refusal(ran, start.author.doubt)
    if task.node not in start.graph.nodes:
        raise _refusal(ran, "The graph no longer has that node.")
    if not _may_call(ran):
        return []
    if reason := server_gaps.cannot_rerun(start, task):
        raise _refusal(ran, f"It cannot be run, since {reason}.")
    if needed := [name for name in asking_tools(ran) if not covers(allowed, name)]:
        reason = (
            f"The tool `{needed[0]}` may call a model, and only running it would tell. "
            "Allow it in this step's Prompt tab, or with `Debugger.allow_tools`."
        )
        raise ToolNeededError(str(_refusal(ran, reason)), needed[0])
    return _Rebuild(ran, settings, allowed, make_calls=make_calls).calls()


def doubts(call: ModelCall, calls: Sequence[ModelCall]) -> list[str]:
    """The signs that a rebuilt request is not the one that the app sent. `calls` are those of its step."""
    if not call.rebuilt:
        return []
    found = [
        f"Call {each.order + 1} was given a reply that the app may not have had, so this request may differ "
        "from the app's."
        for each in calls
        if each.task_id == call.task_id and each.order < call.order and each.answer and not each.reply
    ][:1]
    about = call.reply.response_metadata if call.reply else {}
    named = str(about.get("model_name") or about.get("model") or call.prompt.model)
    if _RELEASE.sub("", named) != _RELEASE.sub("", call.prompt.model):
        found.append(
            f"The app's reply came from {named}, and this request is for {call.prompt.model}. "
            "Unless those are one model, a fallback answered or the code has changed."
        )
    return found


def _refusal(ran: Ran, reason: str) -> ForkpointError:
    return ForkpointError(f"The requests of `{ran.node}` cannot be rebuilt. {reason}")


def _may_call(ran: Ran) -> bool:
    """Whether the node has to be run to find its own calls. Those of its subgraphs are their tasks'."""
    assert ran.start.graph
    if calls.is_tool_node(ran.start, ran.task.node):
        return bool(asking_tools(ran))
    if not any(steps.tasks_inside(ran)):
        return True
    node = ran.start.graph.nodes[ran.task.node].bound
    return not isinstance(code.function_of(node), Pregel) and not is_a_librarys(node)


def asking_tools(ran: Ran) -> list[str]:
    """The tools of a task that may call a model themselves, not through a subagent.

    A node that reviews calls with a model counts as those tools, or the recording would answer for it.
    """
    start, task = ran
    program = start.history.program
    if not (program and start.graph):
        return []
    if not calls.is_tool_node(start, task.node):
        answered = calls.answered_by_hand(start, task) if has_a_model(program, start.graph, task.node) else []
        return [*dict.fromkeys(call.name for call in answered)]
    if any(steps.tasks_inside(ran)):
        return []
    tools = getattr(start.graph.nodes[task.node].bound, "tools_by_name", {})
    names = dict.fromkeys(call.name for call in calls.due_to(start, task))
    return [name for name in names if later_calls.may_call_model(tools.get(name))]


class _Rebuild:
    def __init__(self, ran: Ran, settings: Settings, allowed: frozenset[str], *, make_calls: bool) -> None:
        self._ran, self._settings, self._allowed, self._make_calls = ran, settings, allowed, make_calls
        records = steps.recorded_calls(ran)
        # A call that failed was tried again, or was the node's last.
        kept = [call for call in records or () if call.reply or call is (records or [])[-1]]
        self._known = [replace(call, order=n, answer=call.reply) for n, call in enumerate(kept)]
        self._stored = [] if records else steps.stored_replies(ran)
        self._is_recorded = bool(records)
        lanes = [lane for lane, _ in self._stored]
        self._is_unsure = len({*lanes}) < len(lanes)
        """Only the node's output will tell which call had which reply."""
        self._made = 0

    def calls(self) -> list[ModelCall]:
        goes_on = False
        while True:
            capture = Capture(self._ran, self._stored, self._known, goes_on=goes_on or self._is_unsure)
            again = self._run(capture)
            stuck = [call for call in capture.calls if call.answer is None]
            if capture.doubted:
                self._make([capture.doubted], capture.calls[: capture.doubted.order])
                self._is_unsure = True
            elif not capture.has_stopped:
                if (found := self._ended(capture, again)) is not None:
                    return capture.in_order(found)
            elif not (capture.has_more or (capture.may_follow and not self._is_recorded)):
                return capture.in_order(self._unchecked(capture.calls))
            elif stuck:
                self._make(stuck, capture.calls[: stuck[0].order])
            else:
                goes_on = True

    def _run(self, capture: Capture) -> Again:
        start, task = self._ran
        always = tool_names(asking_tools(self._ran))
        recording = before_the_step(start, self._settings)
        more = {"script": capture, "allowed": self._allowed, "recording": recording}
        with holds.passing_breakpoints():
            return run_alone(start, task, self._settings, always, **more)

    def _make(self, wanted: Sequence[ModelCall], before: Sequence[ModelCall]) -> None:
        wanted = [replace(call, reply=None, answer=None) for call in wanted]
        if not self._make_calls:
            raise EarlierCallError(
                f"`{self._ran.node}` may go on to another model call, and the thread does not show what call "
                f"{wanted[0].order + 1} was answered. To see further, that call has to be made "
                "(make_calls=True).",
                [*before, *wanted],
            )
        for call in wanted:
            self._made += 1
            if self._made > _MOST_MADE:
                raise _refusal(self._ran, f"It has not ended after {_MOST_MADE} new calls.")
            assert call.sender
            try:
                answer = call.sender.send(call.prompt)
            except Exception as error:
                raise _refusal(
                    self._ran, self._settings.scrub(f"Call {call.order + 1} failed: {error}")
                ) from None
            answer.id = answer.id or f"lc_run--{uuid.uuid4()}"
            self._known = [
                *(each for each in self._known if each.order != call.order),
                replace(call, answer=answer),
            ]

    def _ended(self, capture: Capture, again: Again) -> list[ModelCall] | None:
        """The node ran until something else ended it. None if it is to be run with the replies put right."""
        if again.task.finished:
            return self._checked(capture.calls, again) if self._is_unsure else capture.calls
        failure, had_failed = status.error(again.point), not self._ran.task.finished
        if capture.is_over or (failure and had_failed):
            return capture.calls
        if capture.calls and not capture.has_more and not (again.holds and capture.may_follow):
            return self._unchecked(capture.calls)
        if failure:
            raise _refusal(
                self._ran, f"With today's code it fails before its call: {self._settings.scrub(failure)}"
            )
        if again.holds or not had_failed:
            raise _refusal(
                self._ran, f"It stopped on the way: {', '.join(again.holds) or 'it asked a new question'}."
            )
        return capture.calls

    def _unchecked(self, made: list[ModelCall]) -> list[ModelCall]:
        return [replace(call, reply=None) for call in made] if self._is_unsure else made

    def _checked(self, made: list[ModelCall], again: Again) -> list[ModelCall] | None:
        """The call whose answer lands where a reply is stored is the call that had that reply."""
        landed = [reply.id for _, reply in steps.stored_replies(Ran(again.point, again.task))]
        if len(landed) != len(self._stored):
            return self._unchecked(made)
        true = dict(zip(landed, (reply for _, reply in self._stored), strict=True))
        replies = [call.answer and true.get(call.answer.id) for call in made]
        if all(call.reply is reply for call, reply in zip(made, replies, strict=True)):
            return made
        self._is_unsure = False
        self._known = [
            replace(call, reply=reply, answer=reply or (None if call.reply else call.answer))
            for call, reply in zip(made, replies, strict=True)
        ]
        return None


def before_the_step(start: Point, settings: Settings) -> Point:
    """A root snapshot from which tool calls get the results that they got in this step. It is not stored."""
    root = start.nesting[0]
    fork, scratch = actions.replay(root, settings, carries=False), root.history.for_a_run().scratch()
    scratch.ledger.workspace.put(root.ledger.thread, fork.rows)
    scratch.refresh()
    return scratch.at(scratch.entry(fork.root_id, ""))
