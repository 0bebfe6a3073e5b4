"""The table of features on a `deepagents` agent with a subagent and middleware, through each interface."""

import crowds
import deep_in_page
import deep_in_python
import deep_in_terminal
import in_page
import loading
from failures import attempt_all
from table import cell, duration, heading, row
from timing import in_own_process

BASELINES = {
    "listing": "`list`",
    "state": "`get_state`",
    "history": "history",
    "update": "`update_state`",
    "invoke": "`invoke`",
    "invoke_all": "`invoke` of each",
}
WORKS = [
    ("opening", "a new `Debugger` and one snapshot, which each Python figure includes", "state"),
    ("overview", "overview of {count} threads, with no index yet", "listing"),
    ("prompt", "rebuild a prompt", "state"),
    ("html", "export as HTML", "history"),
    ("search", "search a thread", "history"),
    ("blame", "blame", "history"),
    ("edit", "edit", "update"),
    ("run", "replay to the end", "invoke"),
    ("save_suite", "check 10 threads and save the suite", "invoke_all"),
    ("run_suite", "run that suite", "invoke_all"),
    ("debug", "`debug` to its prompt", "state"),
    ("connect", "`mcp` to its first answer", "state"),
]


def features(stage):
    count = stage.sizes.deep_threads
    address = crowds.crowd_of(count)
    ids = deep_in_python.first_call(address)
    works = [name for name, _, _ in WORKS if hasattr(deep_in_python.Side, name)]
    python = in_own_process("deep_in_python", "", address, works, *ids)
    plain = in_own_process("deep_in_python", "", address, [*BASELINES], *ids)
    commands = attempt_all(deep_in_terminal.COMMANDS, deep_in_terminal.commands, address, *ids)
    calls = attempt_all(deep_in_terminal.CALLS, deep_in_terminal.calls, address, *ids)
    commands["connect"] = calls.pop("connect")
    names = [feature.__name__ for feature in deep_in_page.FEATURES]
    page = attempt_all(names, deep_in_page.figures, stage.browser, address, *ids)
    script, rerun = stage.deep_script, stage.minimal["rerun"]
    heading("Work, on a deep agent", "Baseline", "Python", "Command", "MCP call", "Page")
    row("an empty command or rerun", "", "", duration(script), "", duration(rerun))
    for name, text, baseline in WORKS:
        theirs = plain[baseline]
        row(
            text.format(count=count),
            f"{BASELINES[baseline]}: {duration(theirs)}",
            cell(python.get(name), theirs),
            cell(commands.get(name), script + theirs),
            cell(calls.get(name), theirs),
            cell(page.get(name), rerun),
        )


def starting(stage):
    heading("Work", "Baseline", "Forkpoint", "Target")
    minimal = attempt_all(["start"], in_page.baselines, stage.browser, stage.sizes.samples, "shop.py")[
        "start"
    ]
    address = crowds.crowd_of(stage.sizes.deep_threads)
    loading.rows(stage, "deep agent", "shop.py:graph", address, minimal, stage.deep_script)


PARTS = [features, starting]
