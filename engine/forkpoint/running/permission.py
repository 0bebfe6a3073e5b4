"""Which tool calls of a run the user has let act."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from forkpoint.errors import ForkpointError
from forkpoint.graphs import code
from forkpoint.graphs.schema import NOTHING
from forkpoint.history import questions
from forkpoint.history.point import Point
from forkpoint.history.tasks import Task, inner_heads, tasks_of
from forkpoint.messages import calls
from forkpoint.messages.chat import ToolCall
from forkpoint.pregel import layout
from forkpoint.running.upcoming import Upcoming
from forkpoint.values.plain import plain

EVERY_TOOL = "*"


def tool_names(given: str | Iterable[str]) -> frozenset[str]:
    """Names as people type them: in any letter case, with stray spaces, or several with commas between."""
    items = [given] if isinstance(given, str) else [*given] if isinstance(given, Iterable) else [given]
    if wrong := [item for item in items if not isinstance(item, str)]:
        raise ForkpointError(f'Allow tools by name, or all with "*". {wrong[0]!r} is no name.')
    return frozenset(name.strip().casefold() for item in items for name in item.split(",") if name.strip())


def covers(names: frozenset[str], tool: str) -> bool:
    return EVERY_TOOL in names or tool.casefold() in names


@dataclass
class Permission:
    always: frozenset[str] = frozenset()
    """Tools that run for real, recorded or not."""
    if_new: frozenset[str] = frozenset()
    """Tools that run where the recording has nothing."""
    listed: list[Upcoming] = field(default_factory=list)
    """What the user saw under "About to run". Each counts once."""
    chosen: frozenset[str] = frozenset()
    """The ids of listed calls that are to run although they are recorded."""
    enters: bool = True
    """Whether a call whose subagent is under way is entered again."""
    enters_any: bool = True
    """Otherwise a tool with code of its own around the subagent has to be allowed for that."""
    trusts_answers: bool = False
    """Whether a call that an answer approves may run."""
    approved: set[str] = field(default_factory=set)
    """Every name and value in the questions that were answered for this run, and in their answers."""

    def overrides(self, call: ToolCall) -> bool:
        """Whether the call runs whatever the recording has."""
        return covers(self.always, call.name) or (call.id in self.chosen and self._listing(call) is not None)

    def lets_enter(self, tool: BaseTool | None) -> bool:
        return self.enters_any or _module_of(tool).startswith("deepagents.")

    def lets_run(self, call: ToolCall, tool: BaseTool | None, *, is_answered: bool) -> bool:
        """For a call that the recording does not answer. `is_answered`: its own task has an answer."""
        listing = self._listing(call)
        if covers(self.if_new, call.name) or _is_a_demos(tool) or (listing and not listing.recorded):
            return True
        edited = listing or self._before_editing(call)
        if not self.approved or not (edited or is_answered):
            return False
        seen = _leaves([edited.call.name, edited.call.args]) if edited else ()
        return {*_leaves([call.name, call.args])} <= {*self.approved, *seen}

    def use(self, call: ToolCall) -> None:
        if listing := self._listing(call) or self._before_editing(call):
            self.listed.remove(listing)

    def _before_editing(self, call: ToolCall) -> Upcoming | None:
        """The listed call that this is an edit of. Ids may repeat between agents, so the closest counts."""
        own = {*_leaves([call.name, call.args])}
        may_be_renamed = repr(call.name) in self.approved
        alike = [
            each
            for each in self.listed
            if call.id and each.call.id == call.id and (each.call.name == call.name or may_be_renamed)
        ]
        return max(
            alike, key=lambda each: len(own & {*_leaves([each.call.name, each.call.args])}), default=None
        )

    def _listing(self, call: ToolCall) -> Upcoming | None:
        # A model inside a held node is asked again, and gives the same call another id.
        signature = calls.signature(call)
        equal = [each for each in self.listed if each.signature == signature]
        own = [each for each in equal if each.call.id == call.id]
        return next(iter(own or [each for each in equal if each.held or call.id is None]), None)


def _module_of(tool: BaseTool | None) -> str:
    return str(getattr(code.function_of(tool), "__module__", ""))


def _is_a_demos(tool: BaseTool | None) -> bool:
    return _module_of(tool).startswith("forkpoint.demos.")


def _leaves(value: Any) -> Iterator[str]:
    value = plain(value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield repr(value)


def approved_at(start: Point) -> set[str]:
    """`start` is the root snapshot that the run begins at."""
    answers = [a.question.answer for a in questions.askings(start) if a.question.answer is not NOTHING]
    answers += questions.request_of(start).get("answers", {}).values()
    if not answers:
        return set()
    asked = [a.question.value for each in (start, start.parent) if each for a in questions.askings(each)]
    return {"answered", *_leaves([answers, [value for value in asked if value is not NOTHING]])}


class Entered:
    """The calls whose subagents are under way where a run begins. They are entered again."""

    def __init__(self, start: Point | None) -> None:
        self._inside = dict(_under_way(start, tasks_of(start))) if start else {}

    def takes(self, task_id: str, call: ToolCall, tool: BaseTool | None, *, is_alone: bool) -> bool:
        """`is_alone`: it is the only call that the task is there to make."""
        callers = self._inside.get(task_id, [])
        if not callers:
            return False
        if is_alone or (call.id and call.id in callers):
            return True
        runs_a_graph = tool is not None and any(isinstance(item, Pregel) for item in code.mentioned(tool))
        if runs_a_graph and None in callers:
            callers.remove(None)
            return True
        return False


def _under_way(point: Point, tasks: Sequence[Task]) -> Iterator[tuple[str, list[str | None]]]:
    ledger = point.ledger
    inherited = ledger.metadata(point.entry).get(layout.TOOL_CALL_ID)
    for task in (task for task in tasks if not task.finished) if len(ledger.namespaces()) > 1 else ():
        heads = inner_heads(point, task)
        ids = [ledger.metadata(point.history.first_of_call(h.entry)).get(layout.TOOL_CALL_ID) for h in heads]
        yield task.id, [None if each == inherited else each for each in ids]
        yield from _under_way(point, task.calls)
        for head in heads:
            yield from _under_way(head, tasks_of(head))
