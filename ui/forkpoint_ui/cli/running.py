"""What `run` and `answer` share: the options of a run, and waiting for its outcome."""

import dataclasses
from argparse import ArgumentParser, Namespace
from typing import Any

from forkpoint.service.requests.runs import RunSetup, RunState
from forkpoint.service.requests.unattended import RunReport
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import whole_number
from forkpoint_ui.following import outcome
from forkpoint_ui.reports.snapshots import run_lines


def declare_setup(parser: ArgumentParser) -> None:
    text = "a tool that runs for real, recorded or not; may be repeated; * for all"
    parser.add_argument("--allow", action="append", default=[], metavar="TOOL", help=text)
    for flag in ("--pause-before", "--pause-after"):
        parser.add_argument(flag, action="append", default=[], metavar="NODE", help="may be repeated")
    parser.add_argument(
        "--pause-when", default="", metavar="CONDITION", help="after the step that makes it true"
    )
    parser.add_argument("--step", action="store_true", help="run one step only")
    parser.add_argument("--replay-all", action="store_true", help="run the step's finished tasks again too")
    parser.add_argument("--timeout", type=whole_number, metavar="SECONDS", help="stop the run after so long")


def setup_of(arguments: Namespace) -> RunSetup:
    return RunSetup(
        allow=tuple(arguments.allow),
        pause_before=tuple(arguments.pause_before),
        pause_after=tuple(arguments.pause_after),
        pause_when=arguments.pause_when,
        single_step=arguments.step,
        replay_all=arguments.replay_all,
    )


def _data(report: RunReport) -> dict[str, Any]:
    steps = [{"id": row.id, "name": row.name, "summary": row.summary} for row in report.rows]
    more = {"held": report.is_held, "traceback": report.traceback or None, "steps": steps}
    return dataclasses.asdict(report.situation) | more


def followed(call: Invocation, run: RunState) -> Output:
    report = outcome(call.engine, run, call.arguments.timeout, progress=call.progress.now("Running steps"))
    code = int(report.situation.status in ("failed", "stopped", "limit"))
    return Output(lambda: _data(report), lambda: run_lines(report, "with --allow TOOL"), code)
