"""`forkpoint check`: today's code on recorded tasks, which come from the source or from a suite."""

import contextlib
import dataclasses
import signal
import sys
import tempfile
import threading
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.checking import (
    AT_ONCE,
    CALLS,
    EVERYTHING,
    CheckChoice,
    CheckSetup,
    ForecastCheck,
    StartCheck,
)
from forkpoint.service.requests.reported_checks import CheckReport
from forkpoint.service.requests.suites import (
    AcceptSuite,
    ForecastSuite,
    SaveSuite,
    StartSuite,
    SuiteSaved,
    VetSuitePath,
)
from forkpoint_ui.cli import junit
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import file_path, whole_number
from forkpoint_ui.cli.terminal import inert
from forkpoint_ui.following import check_outcome
from forkpoint_ui.reports import checks
from forkpoint_ui.reports.values import change_data

_EXAMPLES = 3
_FIXED_BY_A_SUITE = ("db", "store", "node", "thread", "search", "limit", "failed", "compare", "ignore")
_TO_ALLOW = "To let a tool act, add --allow TOOL."


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("which tasks").add_argument
    add("--node", action="append", help="may be repeated; * for all; default: the tasks that called a model")
    add("--thread", action="append", help="may be repeated; default: all")
    add("--search", "--filter", metavar="FILTER", help="as for `threads`, such as 'status:failed since:1d'")
    add("--limit", type=whole_number, metavar="N", help="only the newest N threads")
    text = "also the tasks that failed when they were recorded; default: only with --search"
    add("--failed", action=BooleanOptionalAction, help=text)
    add("--suite", type=file_path, metavar="FILE", help="those of a saved suite, which needs no database")

    add = parser.add_argument_group("running and comparing").add_argument
    text = "a tool that may run; may be repeated; * for all. A task that needs any other is skipped"
    add("--allow", action="append", default=[], metavar="TOOL", help=text)
    add("--dry-run", action="store_true", help="show the number of calls and their likely cost; run nothing")
    add("--jobs", "-j", type=whole_number, default=AT_ONCE, metavar="N", help=f"at once; default: {AT_ONCE}")
    text = "each task's whole output (the default), or only its tool calls and its route"
    add("--compare", type=lambda text: text.strip().lower(), choices=(EVERYTHING, CALLS), help=text)
    add("--ignore", action="append", metavar="PATH", help="a path that may differ; may be repeated")

    add = parser.add_argument_group("results").add_argument
    add("--all", action="store_true", help=f"list every task of a group, and not only {_EXAMPLES}")
    add("--junit", type=file_path, metavar="FILE", help="also write JUnit XML")
    add("--save-suite", type=file_path, metavar="FILE", help="save the tasks that ran, with their threads")
    add("--accept", action="store_true", help="make the suite expect today's output")
    text = "for a suite of encrypted threads: with the same key, or in the clear"
    add("--encrypt", action=BooleanOptionalAction, help=text)


def _refuse_contradictions(arguments: Namespace) -> None:
    def refuse(flag: str, others: tuple[str, ...], reason: str) -> None:
        for other in others:
            if getattr(arguments, other) is not None:
                raise ForkpointError(f"--{other.replace('_', '-')} does not go with {flag}: {reason}.")

    if (arguments.graph or "").lower().endswith(".suite.json"):
        raise ForkpointError(f"Name the graph too: {checks.suite_command(None, arguments.graph)}")
    if arguments.suite:
        refuse("--suite", (*_FIXED_BY_A_SUITE, "save_suite"), "a suite has its own threads, tasks and setup")
    elif arguments.accept and not arguments.save_suite:
        raise ForkpointError("--accept changes what a suite expects. Add --suite FILE or --save-suite FILE.")
    if not arguments.save_suite:
        refuse("a check that saves no suite", ("encrypt",), "it is for --save-suite")
    if arguments.dry_run:
        refuse("--dry-run", ("junit", "save_suite"), "nothing is run")


def _choice(arguments: Namespace) -> CheckChoice:
    return CheckChoice(
        search=arguments.search or "",
        threads=arguments.thread and tuple(arguments.thread),
        limit=arguments.limit,
        nodes=tuple(arguments.node or ()),
        allow=",".join(arguments.allow),
        with_failed=bool(arguments.search) if arguments.failed is None else arguments.failed,
    )


def _setup(arguments: Namespace) -> CheckSetup:
    return CheckSetup(arguments.compare or EVERYTHING, "\n".join(arguments.ignore or ()), arguments.jobs)


@contextlib.contextmanager
def _noting_ctrl_c() -> Iterator[Callable[[], bool]]:
    """The first one asks for a stop, which keeps the results so far. A second one ends the command."""
    pressed = threading.Event()

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, former)

    former = signal.signal(signal.SIGINT, note)
    try:
        yield pressed.is_set
    finally:
        signal.signal(signal.SIGINT, former)


def _dry_run(call: Invocation) -> Output:
    arguments = call.arguments
    request = ForecastSuite() if arguments.suite else ForecastCheck(_choice(arguments), _setup(arguments))
    forecast = call.engine.ask(request, call.progress.now("Reading threads"))
    data = {name: value for name, value in dataclasses.asdict(forecast).items() if name != "id"}
    return Output(lambda: data, lambda: checks.forecast_lines(forecast, _TO_ALLOW))


def _start(call: Invocation) -> str:
    arguments = call.arguments
    if arguments.suite:
        return call.engine.ask(StartSuite(arguments.jobs, ",".join(arguments.allow)))
    if arguments.save_suite:
        call.engine.ask(VetSuitePath(str(arguments.save_suite.absolute())))
    return call.engine.ask(StartCheck(_choice(arguments), _setup(arguments)))


def _keep(call: Invocation, check: str) -> list[str]:
    """Save or accept, if that was asked for, and say so."""
    arguments = call.arguments
    saved: SuiteSaved
    if path := arguments.save_suite:
        request = SaveSuite(check, str(path.absolute()), arguments.accept, arguments.encrypt)
        saved = call.engine.ask(request, call.progress.now("Saving threads"))
        command = checks.suite_command(arguments.graph, str(path), arguments.name)
        return [saved.summary, *saved.notes, f"Run it with: {command}"]
    if arguments.accept:
        saved = call.engine.ask(AcceptSuite(check))
        return [saved.summary, *saved.notes]
    return []


def _failing(arguments: Namespace) -> set[str]:
    """Each task of a suite ran when it was saved, so one that is skipped now does not pass."""
    outcomes = {"failed"} if arguments.accept else {"failed", "different"}
    return outcomes | {"skipped"} if arguments.suite else outcomes


def _data(report: CheckReport) -> list[dict[str, Any]]:
    return [vars(verdict) | {"changes": change_data(verdict.changes)} for verdict in report.verdicts]


def _check(call: Invocation) -> Output:
    arguments, check = call.arguments, _start(call)
    with _noting_ctrl_c() as is_cancelled:
        report = check_outcome(call.engine, check, hear=call.progress.now, is_cancelled=is_cancelled)
    if not arguments.suite:
        checks.refuse_if_nothing_ran(report, arguments.node or (), _TO_ALLOW)
    failing, kept = _failing(arguments), []
    code = 130 if report.is_stopped else int(any(each.outcome in failing for each in report.verdicts))
    try:
        if arguments.junit:
            junit.write(arguments.junit, _title(arguments), junit.cases_of(report, failing))
        if not report.is_stopped:
            kept = _keep(call, check)
        elif arguments.save_suite or arguments.accept:
            kept = ["The suite was not written."]
    except ForkpointError as error:
        # The results have been paid for, and are shown all the same.
        call.progress.end()
        print(f"forkpoint: {inert(str(error))}", file=sys.stderr)
        code = 2
    if arguments.json:
        call.progress.end()
        sys.stderr.writelines(f"{inert(line)}\n" for line in (*report.notes, *kept))
    groups = checks.group_lines(report, None if arguments.all else _EXAMPLES, "--all lists them")
    return Output(lambda: _data(report), lambda: [*groups, checks.summary(report), *kept], code)


def _title(arguments: Namespace) -> str:
    return str(arguments.suite.name) if arguments.suite else "forkpoint check"


def run(call: Invocation) -> Output:
    arguments = call.arguments
    _refuse_contradictions(arguments)
    with contextlib.ExitStack() as stack:
        if arguments.junit:
            stack.enter_context(junit.noting_errors(arguments.junit, _title(arguments)))
        if arguments.suite:
            # A workspace of its own leaves nothing behind, and allows the same tools on every machine.
            arguments.workspace = stack.enter_context(tempfile.TemporaryDirectory(prefix="forkpoint-"))
            arguments.db = f"suite:{arguments.suite}"
            stack.callback(call.close)
        return _dry_run(call) if arguments.dry_run else _check(call)
