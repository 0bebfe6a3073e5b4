"""Lists of steps: a log, what a search found, and a value's revisions."""

from collections.abc import Sequence

from forkpoint.service.requests.commands import ReportedStep
from forkpoint.service.requests.reported_steps import HitsReport, LogRow, ReportedRevision
from forkpoint_ui.cli.terminal import table, when

_MARKERS = {"action": "*", "quiet": ".", "loop": ".", "group": "v", "branch": "\\", "batch": "\\"}


def short(snapshot_id: str) -> str:
    """Wherever a snapshot is asked for, this is enough."""
    return snapshot_id[-12:]


def step_name(step: ReportedStep) -> str:
    own = "+".join(step.nodes) if step.kind == "loop" else step.kind.replace("_", " ")
    return ":".join((*step.agents, own))


def _log_cells(row: LogRow) -> list[str]:
    said = [row.summary, *(f"[{label}]" for label in row.labels)]
    if row.is_folded and row.look == "step":
        said.append("[inner steps folded]")
    return [
        f"{('| ' * row.lane)[-38:]}{_MARKERS.get(row.look, 'o')}",
        short(row.id),
        when(row.time),
        row.name.ljust(len("__start__")),
        " ".join(filter(None, [*said, row.detail])),
    ]


def log_lines(rows: Sequence[LogRow]) -> list[str]:
    return table([*map(_log_cells, rows)])


def hit_lines(report: HitsReport) -> list[str]:
    rows = [
        [
            short(hit.step.id),
            step_name(hit.step),
            f"{hit.key}: {hit.excerpt}" if hit.key else hit.step.summary,
        ]
        for hit in report.hits
    ]
    return [*report.doubts, *(table(rows) or ["No step matches."])]


def revision_lines(revisions: Sequence[ReportedRevision]) -> list[str]:
    rows = []
    for each in revisions:
        inner = f" (in {step_name(each.inner)}, {short(each.inner.id)})" if each.inner else ""
        value = each.value.brief if each.value else "removed"
        rows.append([short(each.step.id), step_name(each.step), value + inner])
    return table(rows)
