"""The model calls of a step: from the record, or by running its nodes up to their calls with nothing sent.

A node is stopped at a call. It gets the stored reply and goes on only where another call may follow.
"""

import json
import re
import sys
import uuid
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage
from langgraph.pregel import Pregel

from forkpoint.errors import ForkpointError
from forkpoint.graphs import code, later_calls
from forkpoint.history import status
from forkpoint.history.point import Point
from forkpoint.messages import calls
from forkpoint.pregel import layout
from forkpoint.prompts import steps
from forkpoint.prompts.chat_models import ChatSender
from forkpoint.prompts.prompt import EarlierCallError, ModelCall, Prompt, Sender
from forkpoint.prompts.providers.sender import HttpSender
from forkpoint.prompts.retracing import KnownCalls, Retracing
from forkpoint.prompts.steps import Lane, Ran
from forkpoint.running.alone import Again, run_alone
from forkpoint.running.model_calls import Describe
from forkpoint.running.permission import covers, tool_names
from forkpoint.running.raw_calls import base_url_of
from forkpoint.running.scope import Held, Scope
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
        raise _refusal(
            ran, f"The tool `{needed[0]}` may call a model, and only running it would tell. Allow it."
        )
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
    return not isinstance(code.function_of(node), Pregel) and not _is_a_librarys(node)


def asking_tools(ran: Ran) -> list[str]:
    """The tools of a `ToolNode`'s task that may call a model themselves, not through a subagent."""
    start, task = ran
    if not (start.graph and calls.is_tool_node(start, task.node)) or any(steps.tasks_inside(ran)):
        return []
    tools = getattr(start.graph.nodes[task.node].bound, "tools_by_name", {})
    names = dict.fromkeys(call.name for call in calls.due_to(start, task))
    return [name for name in names if later_calls.may_call_model(tools.get(name))]


def _router_may_call(ran: Ran) -> bool:
    """A node's routers run in its task."""
    branches = getattr(getattr(ran.start.graph, "builder", None), "branches", {})
    routers = [each.path for each in branches.get(ran.task.node, {}).values()]
    return any(later_calls.may_call_model(router) for router in routers if not _is_a_librarys(router))


def _is_a_librarys(runnable: object) -> bool:
    body = getattr(code.function_of(runnable), "__code__", None)
    return body is not None and code.is_installed(body.co_filename)


def _base_url(sender: Sender) -> str:
    if isinstance(sender, ChatSender):
        return sender.dry_run(streamed=False).base_url
    return base_url_of(sender) if isinstance(sender, HttpSender) else ""


def _fits(reply: AIMessage, prompt: Prompt) -> bool:
    """Whether the request could have had this reply."""
    offered, called = {tool.name for tool in prompt.tools}, {call["name"] for call in reply.tool_calls}
    choice = prompt.parameters.get("tool_choice")
    choice = choice.get("type") if isinstance(choice, dict) else choice
    if called:
        is_forced = choice not in (None, "auto") and len(offered) == 1
        return called <= offered if is_forced else bool(offered) or prompt.body is None
    if choice not in (None, "auto", "none"):
        return bool(reply.invalid_tool_calls)
    if prompt.response_format in (None, {"type": "text"}):
        return True
    try:
        json.loads(reply.text)
    except ValueError:
        return False
    return True


class _Capture(Retracing):
    """One run of the task. No call goes out."""

    def __init__(
        self, ran: Ran, stored: Sequence[tuple[Lane, AIMessage]], known: Sequence[ModelCall], *, goes_on: bool
    ) -> None:
        """With `goes_on`, the node is not stopped at the last call that there is an answer to."""
        super().__init__(ran)
        self._ran, self._goes_on, self._known = ran, goes_on, KnownCalls(known)
        placed = [call.reply for call in known]
        self.unused = [(lane, reply) for lane, reply in stored if not any(reply is each for each in placed)]
        self._paired: list[tuple[Lane, ModelCall]] = []
        self.calls: list[ModelCall] = []
        self._lanes: list[Lane] = []
        self.doubted: ModelCall | None = None
        """The first call that was given a stored reply which may be a later call's."""
        self.has_stopped = self.may_follow = self.is_over = False

    def rule(self, scope: Scope, describe: Describe) -> AIMessage | None:
        if isinstance(sys.exception(), Held):
            # A bare `except` took the stop for a failure, so this is a call that the app did not make.
            raise scope.hold()
        prompt, sender = describe()
        base_url = _base_url(sender)
        lane = tuple(steps.position(each.task.path) for each in scope.chain if each.task.is_call)[::-1]
        written = [channel for channel, _ in scope.owner.task.writes]
        asked, is_routers = written.count(layout.RESUME), bool({*written} - {*layout.CONTROL})
        with self._lock:
            call = self._ran.call(len(self.calls), prompt, rebuilt=True, sender=sender, asked=asked)
            call = replace(call, base_url=base_url)
            if known := self._known.take(prompt, call.order):
                call = replace(call, reply=known.reply, answer=known.answer)
            elif not is_routers:
                call = self._with_stored(call, lane)
            if isinstance(sender, ChatSender) and call.reply:
                call = replace(call, prompt=sender.prompt(call.reply))
            self.calls.append(call)
            self._lanes.append(lane)
            if call.answer and (self._goes_on or self.has_more):
                return call.answer
            self.has_stopped = True
            self.may_follow = self.may_follow or (not is_routers and _router_may_call(self._ran))
        raise scope.hold()

    @property
    def has_more(self) -> bool:
        return bool(self.unused or self._known.left)

    def in_order(self, calls: list[ModelCall]) -> list[ModelCall]:
        """`@task`s may come to their calls in any order, but are begun in the same one each time."""
        if not all(self._lanes):
            return calls
        ordered = sorted(calls, key=lambda call: self._lanes[call.order])
        return [replace(call, order=order) for order, call in enumerate(ordered)]

    def _with_stored(self, call: ModelCall, lane: Lane) -> ModelCall:
        for n, (place, reply) in enumerate(self.unused):
            if place == lane[: len(place)] and _fits(reply, call.prompt):
                del self.unused[n]
                self._paired.append((place, call := replace(call, reply=reply, answer=reply)))
                return call
        rivals = (
            c
            for place, c in self._paired
            if place == lane[: len(place)] and c.reply and _fits(c.reply, call.prompt)
        )
        self.doubted = self.doubted or next(rivals, None)
        return call

    def stands_in(self, scope: Scope) -> bool:
        if scope.parent is None:
            return False
        if not scope.is_stored:
            # The frames of a graph do not show what it would run next.
            self.may_follow = True
            return False
        if not self.give_stored(scope):
            self.is_over = True
            raise scope.hold()
        return True

    def note_hold(self, error: BaseException) -> None:
        self.may_follow = self.may_follow or later_calls.may_call_later(error)

    def admit_completion(self, scope: Scope) -> None:
        raise scope.hold("calls a text completion model, which is no chat model")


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
            capture = _Capture(self._ran, self._stored, self._known, goes_on=goes_on or self._is_unsure)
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

    def _run(self, capture: _Capture) -> Again:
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

    def _ended(self, capture: _Capture, again: Again) -> list[ModelCall] | None:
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
