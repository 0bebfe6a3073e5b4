"""A check's plan and its grouped results as lines, and how to run a suite."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.checking import CheckForecast
from forkpoint.service.requests.reported_checks import CheckReport, TaskVerdict
from forkpoint_ui.reports.values import change_lines


def forecast_lines(forecast: CheckForecast, remedy: str) -> Iterator[str]:
    yield forecast.summary
    for node in forecast.nodes:
        yield f"  {node.node}: tasks {node.tasks:,}, model calls {node.model_calls:,}"
    yield from filter(None, [forecast.cost, *forecast.notes])
    if forecast.needs:
        yield f"Tasks that call {', '.join(forecast.needs)} will be skipped. {remedy}"


def refuse_if_nothing_ran(report: CheckReport, nodes: Sequence[str], remedy: str) -> None:
    verdicts = report.verdicts
    if report.is_stopped or any(verdict.outcome != "skipped" for verdict in verdicts):
        return
    which = f"of {', '.join(nodes)}" if nodes else "that called a model"
    why = f" The first was skipped: {verdicts[0].detail}." if verdicts else ""
    why = why or "".join(f" {note}" for note in report.notes)
    advice = f" {remedy}" if ": needs " in why else ""
    raise ForkpointError(f"No recorded step {which} could be run, so nothing was checked.{why}{advice}")


def verdict_lines(
    verdict: TaskVerdict, most_changes: int | None = None, width: int | None = None
) -> Iterator[str]:
    def cut(line: str) -> str:
        return line if width is None or len(line) <= width else f"{line[:width]}…"

    step = f", step {verdict.step_id[-12:]}" if verdict.step_id else ""
    yield cut(
        f"{verdict.outcome}: {verdict.node} in thread {verdict.thread_id}{step} {verdict.detail}".rstrip()
    )
    shown = verdict.changes[:most_changes]
    yield from (cut(f"  {line}") for line in change_lines(shown))
    if rest := len(verdict.changes) - len(shown):
        yield f"  … and {rest:,} more changes"


def summary(report: CheckReport) -> str:
    counts = Counter({"same": 0})
    counts.update(verdict.outcome for verdict in report.verdicts)
    text = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    if not report.is_stopped:
        return text
    return f"Stopped: {text}, {report.not_run} not run" if report.not_run else f"Stopped: {text}"


def group_lines(
    report: CheckReport,
    examples: int | None,
    remedy: str,
    *,
    most_changes: int | None = None,
    width: int | None = None,
) -> Iterator[str]:
    """Each group that is not `same`, with so many of its tasks. `remedy` says how to see the others."""
    for group in report.groups:
        if group.outcome != "same":
            yield f"{len(group.members):,} × {group.label}" + (f"  ({group.node})" if group.node else "")
            shown = group.members[:examples]
            for member in shown:
                lines = verdict_lines(report.verdicts[member], most_changes, width)
                yield from (f"  {line}" for line in lines)
            if rest := len(group.members) - len(shown):
                yield f"  … and {rest:,} more ({remedy})"
    yield from report.notes


def suite_command(graph: str | None, path: str, name: str | None = None) -> str:
    """`graph` and `name` are as on the command line."""
    named = ["--name", name] if name else []
    return shlex.join(["forkpoint", "check", graph or "GRAPH", *named, "--suite", path])


def suite_test(graph: str | None, path: str, name: str | None = None) -> str:
    """A pytest file."""
    named = f", name={name!r}" if name else ""
    return f"""\
import pytest
from forkpoint import Suite

suite = Suite({path!r}, {graph or "agent.py:graph"!r}{named})


@pytest.mark.parametrize("task", suite.tasks, ids=str)
def test_recorded(task):
    task.verify()
"""
