"""Times `check` of a deep agent whose model takes 0.5 s, at 8 tasks at once and at 1. Planning counts."""

import tempfile

import crowds
import in_page
import in_terminal
from browser import Screen, served
from failures import FAILED, attempt
from forkpoint import Debugger
from searching import GRAPH
from table import cell, duration, less, row
from timing import seconds

SLOW = GRAPH.removesuffix("graph") + "slow"


def _python(address, at_once):
    with tempfile.TemporaryDirectory() as workspace, Debugger(SLOW, address, workspace) as debugger:
        verdicts = []
        took = seconds(lambda: verdicts.extend(debugger.check(at_once=at_once)))
    assert {verdict.outcome for verdict in verdicts} == {"same", "different"}
    return took, len(verdicts)


def _command(address):
    """It finds differences, and so exits with 1."""
    return in_terminal.command("check", "--graph", SLOW, "--db", address, code=1)


def _page(browser, address):
    with tempfile.TemporaryDirectory() as folder, served(SLOW, "--db", address, cwd=folder) as server:
        screen = Screen(browser, server)
        screen.page.wait_for_function(in_page.INSPECTED)
        screen.press(",")
        start = screen.page.locator(".st-key-start button:enabled")
        start.wait_for()
        has_ended = f"{in_page.shows(' same', '.st-key-form')} && !document.querySelector('.st-key-cancel')"
        (took,) = in_page.timed(screen.page, start.click, has_ended)
        screen.page.context.close()
    return took


def main(stage):
    count = stage.sizes.checked_threads
    one, tasks = attempt(_python, crowds.crowd_of(count), 1, otherwise=(FAILED, "the"))
    for store, new_database in (("SQLite", None), ("PostgreSQL", stage.new_database)):
        address = crowds.crowd_of(count, new_database)
        row(
            f"`check` {tasks} tasks, 8 at once",
            store,
            f"1 at once, on SQLite: {duration(one)}",
            cell(attempt(lambda address=address: _python(address, 8)[0]), one, less(6)),
            cell(attempt(_command, address), stage.deep_script + one),
            cell(attempt(_page, stage.browser, address), one),
            "Python 1/6",
        )
