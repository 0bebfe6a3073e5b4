"""The tools. Their docstrings are what a coding agent reads.

None sends a request that applies to the source or allows a tool, and every run is unattended.
"""

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import anyio.to_thread
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine, Request
from forkpoint.service.requests.checking import EVERYTHING, CheckChoice, CheckSetup, StartCheck
from forkpoint.service.requests.commands import ReportChanges, ReportSnapshot, ReportThreads, ReportValue
from forkpoint.service.requests.overview import ReadOverview
from forkpoint.service.requests.reported_prompts import ReportPrompt
from forkpoint.service.requests.reported_steps import ReportHits, ReportLog, ReportRevisions, StepChoice
from forkpoint.service.requests.runs import RunSetup, RunState
from forkpoint.service.requests.status import Refresh
from forkpoint.service.requests.unattended import AnswerUnattended, Assignment, LaunchUnattended, MakeEdit
from forkpoint_ui.cli.terminal import inert
from forkpoint_ui.following import outcome
from forkpoint_ui.mcp.checking import plan_lines, result_lines
from forkpoint_ui.mcp.pages import Pages
from forkpoint_ui.mcp.session import Session, current
from forkpoint_ui.reports import snapshots, steps, values
from forkpoint_ui.reports.overview import overview_lines
from forkpoint_ui.reports.threads import thread_lines

ANSWER_SECONDS = 120
"""How long any call may take, beyond the time that its run or check was given."""
_RUN_SECONDS = 45
"""Many clients give up on a call after a minute."""
_INDEX_SECONDS = 30
_LONGEST_ERROR = 2000
_ROOM = values.Room(characters=400, messages=12)
_ONCE_ALLOWED = "after the user has allowed that tool, which only they can do"

Thread = Annotated[str | int, Field(description="a thread's id")]
Snapshot = Annotated[
    str, Field(description="a snapshot's id, as other tools print it; by default the newest")
]
Path = Annotated[str, Field(description="such as order.total or messages[2].content")]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=3600, description="it is stopped after so long")]

Work = Callable[[Engine], Iterable[str]]


def _named(snapshot: str) -> str | None:
    return snapshot.strip() or None


class Tools:
    def __init__(self, session: Session) -> None:
        self._session, self._pages = session, Pages()

    async def _answer(self, work: Work, *, runs_code: bool = False, seconds: float = 0) -> str:
        def answer() -> str:
            with self._session.engine(ANSWER_SECONDS + seconds) as engine:
                status = current(engine) if runs_code else engine.ask(Refresh())
                if runs_code and status.load_error:
                    raise ForkpointError(status.load_error)
                lack = status.load_error or status.read_only
                warning = [f"Warning: {lack[:_LONGEST_ERROR]}"] if lack else []
                return self._pages.first([*warning, *work(engine)])

        try:
            return await anyio.to_thread.run_sync(answer, abandon_on_cancel=True)
        except ForkpointError as error:
            raise ToolError(inert(" ".join(str(error).split()))[:_LONGEST_ERROR]) from None

    async def _run(self, request: Request[RunState], seconds: float) -> str:
        is_over = threading.Event()

        def work(engine: Engine) -> Iterable[str]:
            report = outcome(engine, engine.ask(request), seconds, is_cancelled=is_over.is_set)
            if report.situation.status == "stopped":
                yield f"The run was stopped. It had {seconds:g} seconds; `seconds` gives it more."
            yield from snapshots.run_lines(report, _ONCE_ALLOWED, _ROOM)

        try:
            return await self._answer(work, runs_code=True, seconds=seconds)
        finally:
            is_over.set()

    async def threads(
        self,
        search: str = "",
        limit: Annotated[int, Field(ge=1, le=1000)] = 20,
        offset: Annotated[int, Field(ge=0)] = 0,
        others: bool = False,
    ) -> str:
        """List threads, newest first: id, status, time and first message.

        `search` takes text to look for, and filters: `status:failed,paused since:1d until:2027-01-01
        node:NAME tool:NAME error:TEXT`, or a metadata key such as `user_id:bob`.
        `others` lists the threads of other graphs in the same store.
        """

        def work(engine: Engine) -> Iterable[str]:
            report = engine.ask(ReportThreads(search, offset=offset, limit=limit, others=others))
            yield from thread_lines(report, with_graph=others)
            if report.has_more:
                yield f"For more, pass offset={offset + limit}."
            if report.has_others and not others:
                yield "The store also has threads of other graphs. List them with others=true."

        return await self._answer(work)

    async def overview(self, search: str = "", rows: Annotated[int, Field(ge=1, le=1000)] = 5) -> str:
        """Sum up the threads that match `search`: statuses, errors by cause, waits, loops, tools and cost.

        Each row ends in the search that lists its threads, for `threads`. `rows` is the length of each list.
        A large store is indexed in the background: the first line says how much is covered so far.
        """
        request = ReadOverview(search, rows, patience=_INDEX_SECONDS)
        return await self._answer(lambda engine: overview_lines(engine.ask(request)))

    async def timeline(self, thread: Thread, unfold: bool = False) -> str:
        """Read a thread's steps on all branches, with those of its subagents, oldest first.

        A line has the id of the snapshot after that step. `|` marks a subagent or a side branch.
        `unfold` also lists middleware steps, the later rounds of loops, and repeats.
        """

        def work(engine: Engine) -> Iterable[str]:
            rows = engine.ask(ReportLog(StepChoice(str(thread)), shows_all=unfold))
            yield from steps.log_lines(rows)
            if any(row.is_folded for row in rows):
                yield "To see the folded steps, pass unfold=true."

        return await self._answer(work)

    async def show(self, thread: Thread, snapshot: Snapshot = "", path: Path = "") -> str:
        """Show a snapshot: its status, error, questions, next nodes and state.

        Long values are cut. With `path`, it gives that one value in full.
        """

        def work(engine: Engine) -> Iterable[str]:
            if path:
                return values.whole_lines(engine.ask(ReportValue(str(thread), _named(snapshot), path)))
            return snapshots.snapshot_lines(engine.ask(ReportSnapshot(str(thread), _named(snapshot))), _ROOM)

        return await self._answer(work)

    async def diff(self, thread: Thread, snapshot: Snapshot = "", other: str = "") -> str:
        """Show what a step changed, or the changes from the snapshot `other` to this one."""
        request = ReportChanges(str(thread), _named(snapshot), _named(other))
        return await self._answer(
            lambda engine: [*values.change_lines(engine.ask(request), _ROOM)] or ["No changes."]
        )

    async def search(self, thread: Thread, text: str = "", where: str = "") -> str:
        """Find the steps of one thread, and of its subagents, that bring in a text or fail with it.

        `where` keeps those at which a condition on the state holds, such as `len(messages) > 10`.
        To search all threads, use `threads`.
        """
        request = ReportHits(str(thread), text, where)
        return await self._answer(lambda engine: steps.hit_lines(engine.ask(request)))

    async def blame(self, thread: Thread, path: Path, snapshot: Snapshot = "", limit: Count = 20) -> str:
        """List the steps that changed a value on the branch up to a snapshot, newest first."""

        def work(engine: Engine) -> Iterable[str]:
            found = engine.ask(ReportRevisions(str(thread), path, _named(snapshot), limit + 1))
            yield from steps.revision_lines(found[:limit])
            if len(found) > limit:
                yield "There are older changes. For those, pass a higher `limit`."

        return await self._answer(work)

    async def prompt(self, thread: Thread, snapshot: Snapshot = "", number: Count = 1, path: str = "") -> str:
        """Show what a step asked its model, and the reply. By default it is the last step that asked one.

        A request that is not on record is rebuilt: today's code of the node runs up to the call, which is not
        sent. `number` picks one of several requests. `path` gives one part in full: `messages[0].content`,
        `tools[2]`, `reply` or `body`.
        """
        request = ReportPrompt(str(thread), _named(snapshot), number, path)
        return await self._answer(
            lambda engine: snapshots.prompt_lines(engine.ask(request), _ROOM), runs_code=True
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
        request = MakeEdit(str(thread), _named(snapshot), given, as_node, goto, preview)
        return await self._answer(
            lambda engine: snapshots.edit_lines(engine.ask(request), _ROOM), runs_code=True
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
        return await self._run(LaunchUnattended(str(thread), _named(snapshot), setup, given), seconds)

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
        request = AnswerUnattended(str(thread), _named(snapshot), RunSetup(), json.dumps(answer), question)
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
            return await self._answer(lambda engine: plan_lines(engine, choice, setup), runs_code=True)
        request, is_over = StartCheck(choice, setup), threading.Event()
        try:
            return await self._answer(
                lambda engine: result_lines(engine, request, examples, seconds, is_over.is_set),
                runs_code=True,
                seconds=seconds,
            )
        finally:
            is_over.set()

    def more(self, answer: int, line: int) -> str:
        """Read on in a long answer, from that line. A negative line counts from the end."""
        try:
            return self._pages.page(answer, line)
        except ForkpointError as error:
            raise ToolError(str(error)) from None
