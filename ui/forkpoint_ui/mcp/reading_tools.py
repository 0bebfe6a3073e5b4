"""The tools that only read. Their docstrings are what a coding agent reads."""

from collections.abc import Iterable
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from forkpoint.errors import ForkpointError
from forkpoint.service.records import Engine
from forkpoint.service.requests.commands import ReportChanges, ReportSnapshot, ReportThreads, ReportValue
from forkpoint.service.requests.overview import ReadOverview
from forkpoint.service.requests.reported_steps import ReportHits, ReportLog, ReportRevisions, StepChoice
from forkpoint_ui.mcp.answers import ROOM, Answers, Count, Path, Snapshot, Thread, named
from forkpoint_ui.reports import snapshots, steps, values
from forkpoint_ui.reports.overview import overview_lines
from forkpoint_ui.reports.threads import thread_lines

_INDEX_SECONDS = 30


class ReadingTools:
    def __init__(self, answers: Answers) -> None:
        self._answers = answers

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

        return await self._answers.give(work)

    async def overview(self, search: str = "", rows: Annotated[int, Field(ge=1, le=1000)] = 5) -> str:
        """Sum up the threads that match `search`: statuses, errors by cause, waits, loops, tools and cost.

        Each row ends in the search that lists its threads, for `threads`. `rows` is the length of each list.
        A large store is indexed in the background: the first line says how much is covered so far.
        """
        request = ReadOverview(search, rows, patience=_INDEX_SECONDS)
        return await self._answers.give(lambda engine: overview_lines(engine.ask(request)))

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

        return await self._answers.give(work)

    async def show(self, thread: Thread, snapshot: Snapshot = "", path: Path = "") -> str:
        """Show a snapshot: its status, error, questions, next nodes and state.

        Long values are cut. With `path`, it gives that one value in full.
        """

        def work(engine: Engine) -> Iterable[str]:
            if path:
                return values.whole_lines(engine.ask(ReportValue(str(thread), named(snapshot), path)))
            return snapshots.snapshot_lines(engine.ask(ReportSnapshot(str(thread), named(snapshot))), ROOM)

        return await self._answers.give(work)

    async def diff(self, thread: Thread, snapshot: Snapshot = "", other: str = "") -> str:
        """Show what a step changed, or the changes from the snapshot `other` to this one."""
        request = ReportChanges(str(thread), named(snapshot), named(other))
        return await self._answers.give(
            lambda engine: [*values.change_lines(engine.ask(request), ROOM)] or ["No changes."]
        )

    async def search(self, thread: Thread, text: str = "", where: str = "") -> str:
        """Find the steps of one thread, and of its subagents, that bring in a text or fail with it.

        `where` keeps those at which a condition on the state holds, such as `len(messages) > 10`.
        To search all threads, use `threads`.
        """
        request = ReportHits(str(thread), text, where)
        return await self._answers.give(lambda engine: steps.hit_lines(engine.ask(request)))

    async def blame(self, thread: Thread, path: Path, snapshot: Snapshot = "", limit: Count = 20) -> str:
        """List the steps that changed a value on the branch up to a snapshot, newest first."""

        def work(engine: Engine) -> Iterable[str]:
            found = engine.ask(ReportRevisions(str(thread), path, named(snapshot), limit + 1))
            yield from steps.revision_lines(found[:limit])
            if len(found) > limit:
                yield "There are older changes. For those, pass a higher `limit`."

        return await self._answers.give(work)

    def more(self, answer: int, line: int) -> str:
        """Read on in a long answer, from that line. A negative line counts from the end."""
        try:
            return self._answers.pages.page(answer, line)
        except ForkpointError as error:
            raise ToolError(str(error)) from None
