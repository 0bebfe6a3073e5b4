"""Reports a check that has ended, with every verdict."""

from forkpoint.checking.grouping import grouped
from forkpoint.checking.verdict import Verdict
from forkpoint.service.checks import Asked
from forkpoint.service.handlers.commands import reported_changes
from forkpoint.service.requests.reported_checks import CheckReport, ReportCheck, ReportedGroup, TaskVerdict
from forkpoint.service.service import Service, handles
from forkpoint.suites.saving import saved_task


def _reported(verdict: Verdict, name: str) -> TaskVerdict:
    return TaskVerdict(
        thread_id=verdict.thread_id,
        step_id=verdict.step_id,
        node=verdict.node,
        outcome=verdict.outcome,
        changes=(*reported_changes(verdict.changes),),
        detail=verdict.detail,
        name=name,
        group=verdict.label,
    )


@handles
def report_check(service: Service, request: ReportCheck) -> CheckReport:
    check = service.held(request.check, Asked).check
    if check is None:
        return CheckReport(verdicts=(), groups=(), notes=(), is_stopped=True, not_run=0)
    verdicts = check.verdicts
    positions = {verdict.number: position for position, verdict in enumerate(verdicts)}
    return CheckReport(
        verdicts=tuple(_reported(each, saved_task(check, each).name) for each in verdicts),
        groups=tuple(
            ReportedGroup(g.outcome, g.node, g.label, tuple(positions[each.number] for each in g.verdicts))
            for g in grouped(verdicts)
        ),
        notes=(*check.notes, *check.plan.notes),
        is_stopped=check.is_stopped,
        not_run=check.total - len(verdicts),
    )
