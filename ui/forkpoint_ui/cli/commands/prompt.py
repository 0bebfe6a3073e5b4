"""`forkpoint prompt`."""

import json
from argparse import ArgumentParser
from typing import Any

from forkpoint.service.requests.commands import ReportedMessage
from forkpoint.service.requests.reported_prompts import PromptReport, ReportPrompt
from forkpoint_ui.cli.invocation import Invocation, Output
from forkpoint_ui.cli.options import whole_number
from forkpoint_ui.reports.snapshots import prompt_lines


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("thread")
    parser.add_argument("snapshot", nargs="?", help="by default the last step that asked a model")
    parser.add_argument("--number", type=whole_number, default=1, help="which of the step's requests")
    parser.add_argument("--path", default="", help="only this part, such as tools[0] or body")
    text = "make an earlier model call of the step, if the thread lacks its reply"
    parser.add_argument("--make-calls", action="store_true", help=text)


def _message_data(message: ReportedMessage) -> dict[str, Any]:
    calls = [{"name": name, "args": json.loads(arguments)} for name, arguments in message.calls]
    return {"role": message.role, "content": message.text, "tool_calls": calls}


def _data(report: PromptReport) -> Any:
    if report.part:
        return json.loads(report.part.json)
    return {
        "snapshot": report.step.id,
        **{name: getattr(report, name) for name in ("number", "count", "node", "model", "rebuilt", "doubts")},
        "messages": [*map(_message_data, report.messages)],
        **json.loads(report.rest),
        "error": report.error or None,
        "reply": _message_data(report.reply) if report.reply else None,
    }


def run(call: Invocation) -> Output:
    given = call.arguments
    request = ReportPrompt(given.thread, given.snapshot, given.number, given.path, given.make_calls)
    report = call.engine.ask(request)
    return Output(lambda: _data(report), lambda: prompt_lines(report))
