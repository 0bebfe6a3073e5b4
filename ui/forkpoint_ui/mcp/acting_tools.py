"""The tools that run the user's code or add to the workspace. Their docstrings are what a coding agent reads.

None sends a request that applies to the source or allows a tool, and every run is unattended.
"""

import json
import threading
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field

from forkpoint.service.records import Engine, Request
from forkpoint.service.requests.checking import EVERYTHING, CheckChoice, CheckSetup, StartCheck
from forkpoint.service.requests.reported_prompts import ReportPrompt
from forkpoint.service.requests.runs import RunSetup, RunState
from forkpoint.service.requests.unattended import AnswerUnattended, Assignment, LaunchUnattended, MakeEdit
from forkpoint_ui.following import outcome
from forkpoint_ui.mcp.answers import ROOM, Answers, Count, Snapshot, Thread, named
from forkpoint_ui.mcp.checking import plan_lines, result_lines
from forkpoint_ui.reports import snapshots

_RUN_SECONDS = 45
"""Many clients give up on a call after a minute."""
_ONCE_ALLOWED = "after the user has allowed that tool, which only they can do"

Seconds = Annotated[float, Field(gt=0, le=3600, description="it is stopped after so long")]


class ActingTools:
    def __init__(self, answers: Answers) -> None:
        self._answers = answers

    async def _run(self, request: Request[RunState], seconds: float) -> str:
        is_over = threading.Event()

        def work(engine: Engine) -> Iterable[str]:
            report = outcome(engine, engine.ask(request), seconds, is_cancelled=is_over.is_set)
            if report.situation.status == "stopped":
                yield f"The run was stopped. It had {seconds:g} seconds; `seconds` gives it more."
            yield from snapshots.run_lines(report, _ONCE_ALLOWED, ROOM)

        try:
            return await self._answers.give(work, runs_code=True, seconds=seconds)
        finally:
            is_over.set()

    async def prompt(self, thread: Thread, snapshot: Snapshot = "", number: Count = 1, path: str = "") -> str:
        """Show what a step asked its model, and the reply. By default it is the last step that asked one.

        A request that is not on record is rebuilt: today's code of the node runs up to the call, which is not
        sent. `number` picks one of several requests. `path` gives one part in full: `messages[0].content`,
        `tools[2]`, `reply` or `body`.
        """
        request = ReportPrompt(str(thread), named(snapshot), number, path)
        return await self._answers.give(
            lambda engine: snapshots.prompt_lines(engine.ask(request), ROOM), runs_code=True
        )

    async def edit(
        self,
        thread: Thread,
        snapshot: Snapshot = "",
        values: dict[str, Any] | None = None,
        as_node: str = "",
        goto: str = "",
        preview: bool = False,
    ) -> str:
        """Make a changed copy of a snapshot on a new branch, and give its id for `run`. The past stays.

        `values` sets paths exactly: `{"messages[1].tool_calls[0].args.order": "77"}`.
        With `as_node` they are that node's output, by key, and go through the reducers; a tool's result can
        be given so. `goto` is the node to run next. `preview` saves nothing.
        """
        given = tuple(Assignment(path, json.dumps(value)) for path, value in (values or {}).items())
        request = MakeEdit(str(thread), named(snapshot), given, as_node, goto, preview)
        return await self._answers.give(
            lambda engine: snapshots.edit_lines(engine.ask(request), ROOM), runs_code=True
        )

    async def run(
        self,
        thread: Thread,
        snapshot: Snapshot = "",
        input: dict[str, Any] | list[Any] | None = None,
        pause_before: Sequence[str] = (),
        pause_after: Sequence[str] = (),
        pause_when: str = "",
        single_step: bool = False,
        seconds: Seconds = _RUN_SECONDS,
    ) -> str:
        """Run today's code from a snapshot, on a new branch, or go on from where the thread halted.

        Nodes and models really run. A tool call gets its recorded result, or runs if the user has allowed
        that tool; before any other the run pauses with `needs ...`. `input` is a new input for the graph.
        `pause_before` and `pause_after` take nodes, and `pause_when` a condition on the state.
        """
        setup = RunSetup(tuple(pause_before), tuple(pause_after), pause_when, single_step)
        given = "" if input is None else json.dumps(input)
        return await self._run(LaunchUnattended(str(thread), named(snapshot), setup, given), seconds)

    async def answer(
        self,
        thread: Thread,
        answer: Any,
        snapshot: Snapshot = "",
        question: str = "",
        seconds: Seconds = _RUN_SECONDS,
    ) -> str:
        """Answer a question that a node asked with `interrupt()`, now or in the past, and run on.

        An approval takes "approve", "reject", "reject: REASON" or its own format. Approving a call does not
        allow its tool. `question` is its id, where several are asked.
        """
        request = AnswerUnattended(str(thread), named(snapshot), RunSetup(), json.dumps(answer), question)
        return await self._run(request, seconds)

    async def check(
        self,
        search: str = "",
        threads: Sequence[str | int] | None = None,
        nodes: Sequence[str] = (),
        limit: Count | None = None,
        compare: Annotated[str, Field(description="`calls`: only tool calls and routes")] = EVERYTHING,
        ignore: Annotated[Sequence[str], Field(description="paths, such as **.updated_at")] = (),
        dry_run: bool = False,
        examples: Annotated[int, Field(ge=0, description="how many tasks of each group are shown")] = 2,
        seconds: Seconds = _RUN_SECONDS,
    ) -> str:
        """Run recorded tasks of many threads again with today's code, and group what differs.

        It saves nothing. Models are really called, so see the calls and their cost with `dry_run` first.
        `search` and `limit` are those of `threads`. Without `nodes`, it takes the tasks that called a model.
        A task that comes to a tool is skipped, unless the user has allowed that tool.
        """
        ids = None if threads is None else tuple(map(str, threads))
        choice, setup = CheckChoice(search, ids, limit, tuple(nodes)), CheckSetup(compare, "\n".join(ignore))
        if dry_run:
            return await self._answers.give(lambda engine: plan_lines(engine, choice, setup), runs_code=True)
        request, is_over = StartCheck(choice, setup), threading.Event()
        try:
            return await self._answers.give(
                lambda engine: result_lines(engine, request, examples, seconds, is_over.is_set),
                runs_code=True,
                seconds=seconds,
            )
        finally:
            is_over.set()
