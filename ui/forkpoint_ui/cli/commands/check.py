"""`forkpoint check`."""

from argparse import ArgumentParser
from collections.abc import Iterable

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.commands import CheckNodes
from forkpoint_ui.cli.commands.diff import change_data, change_lines
from forkpoint_ui.cli.invocation import Invocation, Output


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--node", action="append", required=True, help="may be repeated; * for all")
    parser.add_argument("--thread", action="append", help="may be repeated; default: all")
    text = "a tool that may run; may be repeated; * for all. A task that needs any other is skipped"
    parser.add_argument("--allow", action="append", default=[], metavar="TOOL", help=text)


def run(call: Invocation) -> Output:
    arguments = call.arguments
    request = CheckNodes(tuple(arguments.node), arguments.thread, tuple(arguments.allow))
    verdicts = call.engine.ask(request, call.progress.now("Checking steps"))
    if all(verdict.outcome == "skipped" for verdict in verdicts):
        why = f" The first was skipped: {verdicts[0].detail}." if verdicts else ""
        remedy = " To let a tool act, add --allow TOOL." if ": needs " in why else ""
        nodes = ", ".join(arguments.node)
        raise ForkpointError(
            f"No recorded step of {nodes} could be run, so nothing was checked.{why}{remedy}"
        )

    def lines() -> Iterable[str]:
        for v in verdicts:
            if v.outcome != "same":
                place = f"{v.node} in thread {v.thread_id}, step {v.step_id[-12:]}"
                yield f"{v.outcome}: {place} {v.detail}".rstrip()
                yield from (f"  {line}" for line in change_lines(v.changes))
        outcomes = [verdict.outcome for verdict in verdicts]
        yield ", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys(["same", *outcomes]))

    differs = any(verdict.outcome in ("different", "failed") for verdict in verdicts)
    return Output(
        lambda: [vars(v) | {"changes": change_data(v.changes)} for v in verdicts], lines, int(differs)
    )
