"""Prints the tables of docs/performance.md. Every ratio compares two figures from this one run."""

import argparse
import compileall
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import data
import in_page
from browser import launched_chromium
from in_python import first_page, forkpoint_side, in_own_process, langgraph_side, median, runs
from servers import postgres_server
from shapes import MAIN, SHAPES

PLAIN_SCRIPT = """
import sys, data, shapes
with data.saver_at(sys.argv[1]) as saver:
    graph = shapes.chat.copy({"checkpointer": saver})
    [*graph.get_state_history(shapes.THREAD)] if sys.argv[2] == "history" else graph.get_state(shapes.THREAD)
"""
_RUN_SHAPES = ("chat, 100", MAIN, "loop, 1,000", "state, 5 MB", "Send, 500", "delta, 100", "nodes, 100")


def shown(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def times(ratio):
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 2 else 2}f}×"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def target(work, ours, baseline, theirs, *, faster=None, within=None, show=shown):
    ratio = f"{times(theirs / ours)} less" if ours < theirs else f"{times(ours / theirs)} as much"
    is_met = theirs / ours >= faster if faster else ours / theirs <= within if within else None
    goal = f"{faster}× less" if faster else f"at most {within}×" if within else ""
    row(
        work,
        show(ours),
        f"{baseline}: {show(theirs)}",
        ratio,
        goal + {True: ": met", False: ": **missed**", None: ""}[is_met],
    )


@functools.cache
def both_sides(name, address):
    return in_own_process(forkpoint_side, name, address), in_own_process(langgraph_side, name, address)


def python_targets(address):
    ours, theirs = both_sides(MAIN, address)
    history = "`get_state_history`"
    target("Python: open the timeline cold", ours["open"], history, theirs["open"], faster=50)
    target(
        "Python: peak memory for that",
        ours["memory"],
        history,
        theirs["memory"],
        faster=8,
        show="{:,.0f} MB".format,
    )
    target("Python: snapshot and diff", ours["step"], "two `get_state`", theirs["step"], faster=5)
    for key, work in (("search", "search for text"), ("find", "search by condition"), ("blame", "blame")):
        target(f"Python: {work}, cold", ours[key], history, theirs[key], faster=20)
    for key in ("watch", "compare", "totals", "export"):
        target(f"Python: {key}", ours[key], history, theirs[key])
    for key in ("preview", "save"):
        target(f"Python: {key} an edit", ours[key], "`update_state`", theirs[key], within=2)


def run_targets(names):
    for name in names:
        found = in_own_process(runs, name)
        target(f"Python: run {name}", found["ours"], "plain LangGraph", found["theirs"], within=1.2)


def thread_list_targets(store, new_database):
    few, more, many = (
        in_own_process(first_page, "", data.many_threads(n, new_database)) for n in (50, 5000, 50_000)
    )
    target(f"Python: first page of 5,000 threads, {store}", more, "of 50", few)
    target(
        f"Python: first page of 50,000 threads, {store}",
        many,
        "of 50",
        few,
        within=None if new_database else 3,
    )


def command_targets(address):
    def timed(*command, rounds=3):
        with tempfile.TemporaryDirectory() as folder:
            settings = {
                "cwd": folder,
                "stdout": subprocess.DEVNULL,
                "stderr": subprocess.DEVNULL,
                "check": True,
            }
            environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.resolve())}
            return median(
                lambda _: subprocess.run([sys.executable, *command], env=environment, **settings),
                range(rounds),
            )

    whole, one = (
        timed("-c", PLAIN_SCRIPT, address, "history", rounds=1),
        timed("-c", PLAIN_SCRIPT, address, "state"),
    )
    target(
        "Command: `--help`", timed("-m", "forkpoint_ui", "--help"), "`python -c pass`", timed("-c", "pass")
    )
    for words in ("threads", "show long", "diff long", "log long", "log long --search turn3.", "export long"):
        is_whole = words.startswith(("log", "export"))
        baseline = f"a script with `get_state{'_history' * is_whole}`"
        target(
            f"Command: `{words}`",
            timed("-m", "forkpoint_ui", *words.split(), "--db", address),
            baseline,
            whole if is_whole else one,
        )


def page_targets(browser, address, empty, memory_steps):
    page, rerun = (
        in_page.measure(browser, MAIN, address, features=True, memory_steps=memory_steps),
        "an empty rerun",
    )
    target("Page: click the thread, cold", page["click"], rerun, empty["rerun"], within=10)
    target("Page: key to painted selection", page["selection"], "one frame", 1 / 60, within=1)
    target("Page: key to painted inspector", page["inspector"], rerun, empty["rerun"], within=3)
    row(
        "Page: 60 quick key presses",
        f"{page['lost']} lost",
        "",
        "",
        f"none lost: {'**missed**' if page['lost'] else 'met'}",
    )
    works = {
        "search": "search for text",
        "find": "search by condition",
        "blame": "blame",
        "preview": "open the edit form",
        "save": "save an edit",
    }
    for key, work in works.items():
        target(f"Page: {work}", page[key], rerun, empty["rerun"])
    if memory_steps:
        early, late = page["memory"]
        target(
            f"Page: memory after {memory_steps:,} more steps",
            late,
            "after 500",
            early,
            show="{:,.0f} MB".format,
        )
    target(
        "Page: command to first paint",
        in_page.start(browser, MAIN, address),
        "a minimal app",
        empty["start"],
        within=1.3,
    )


def shape_row(browser, name, store, address):
    # First, since the baseline's `update_state` writes to the database.
    page = in_page.measure(browser, name, address)
    ours, theirs = both_sides(name, address)
    cells = [
        f"{shown(ours[key])} ({times(theirs[key] / ours[key])})"
        for key in ("open", "step", "find", "search", "blame", "save")
    ]
    row(
        name,
        store,
        *cells,
        f"{ours['memory']:,.0f} / {theirs['memory']:,.0f}",
        shown(page["click"]),
        shown(page["inspector"]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every shape, on SQLite and PostgreSQL")
    everything = parser.parse_args().all
    os.environ.update(LANGSMITH_TRACING="false", DO_NOT_TRACK="1")
    # As an installed copy is. Otherwise each start could compile all of its code again.
    for folder in ("engine", "ui", "benchmarks"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    address = data.thread_of(MAIN)
    with launched_chromium() as browser:
        heading("Work", "Forkpoint", "Baseline", "Ratio", "Target")
        python_targets(address)
        run_targets(_RUN_SHAPES if everything else _RUN_SHAPES[:1])
        thread_list_targets("SQLite", None)
        command_targets(address)
        page_targets(browser, address, in_page.baselines(browser), 5000 if everything else 0)
        if everything:
            with postgres_server() as new_database:
                thread_list_targets("PostgreSQL", new_database)
                heading(
                    "Shape",
                    "Store",
                    "Open",
                    "Step",
                    "Condition",
                    "Text",
                    "Blame",
                    "Save",
                    "Peak MB",
                    "Page: click",
                    "Page: key",
                )
                for name in SHAPES:
                    shape_row(browser, name, "SQLite", data.thread_of(name))
                    shape_row(browser, name, "PostgreSQL", data.thread_of(name, new_database))


if __name__ == "__main__":
    main()
