"""A list of threads."""

from forkpoint.service.requests.commands import ReportedThread, ThreadsReport
from forkpoint_ui.cli.terminal import table, when


def _cells(thread: ReportedThread, with_graph: bool) -> list[str]:
    status = f"{thread.status} (here: {thread.local})" if thread.local else thread.status
    graph = [thread.graph or "unknown graph"] if with_graph else []
    return [thread.id, *graph, status, when(thread.updated), thread.title]


def thread_lines(report: ThreadsReport, *, with_graph: bool) -> list[str]:
    rows = table([_cells(thread, with_graph) for thread in report.threads]) or ["No threads."]
    return [*rows, report.caveat] if report.caveat else rows
