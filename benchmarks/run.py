"""Prints the tables of docs/performance.md. Every ratio compares two figures from this one run."""

import argparse
import compileall
import contextlib
import os
from pathlib import Path
from typing import NamedTuple

import bisecting
import data
import in_page
import in_terminal
import many_threads
from browser import launched_chromium
from page_features import Visit
from servers import postgres_server
from shapes import MAIN, REPEATS, SHAPES
from table import Target, cell, duration, heading, less, megabytes, row, within
from timing import in_own_process


class Work(NamedTuple):
    name: str
    """Of the method that times it in `with_forkpoint`, and of its figure in the other interfaces."""
    text: str
    baseline: str
    """The method in `with_langgraph`."""
    target: Target | None = None
    page_target: Target | None = None


RUN, EDIT = within(1.2), within(2)
BASELINES = {
    **dict.fromkeys(["open", "find", "check"], "history"),
    "step": "two `get_state`",
    "values": "`get_state`",
    **dict.fromkeys(["update", "act_as"], "`update_state`"),
    **dict.fromkeys(["replay", "single_step", "pause_when", "repeat", "answer"], "`invoke`"),
    "import_": "`put`",
}
"""In the order in which they are measured: those that write come last."""
WORKS = [
    Work("open", "open the timeline", "open", less(50), within(10)),
    Work("step", "snapshot and diff", "step", less(5), within(3)),
    Work("values", "whole state; slowest tab", "values"),
    Work("search", "search for text", "open", less(20)),
    Work("find", "search by condition", "find", less(20)),
    Work("blame", "blame", "open", less(20)),
    Work("became_true", "where it became true", "find"),
    Work("watch", "pin a value", "find"),
    Work("compare", "compare branches", "open"),
    Work("totals", "tokens and cost", "open"),
    Work("preview", "preview an edit", "update", EDIT),
    Work("save", "save an edit", "update", EDIT),
    Work("act_as", "act as a node", "act_as"),
    Work("goto", "go to a node", "update"),
    Work("replay", "replay 3 steps", "replay", RUN),
    Work("single_step", "run 1 step", "single_step", RUN),
    Work("pause_when", "run until a condition", "pause_when", RUN),
    Work("recorded", "replay from the recording", "replay", RUN),
    Work("answer", "answer and run", "answer", RUN),
    Work("repeat", f"repeat {REPEATS} times", "repeat", RUN),
    Work("check", "check 400 tasks", "check"),
    Work("as_python", "show the code", "values"),
    Work("as_test", "write a test", "values"),
    Work("note", "save a note", "update"),
    Work("delete", "delete a branch", "update"),
    Work("export", "export", "open"),
    Work("import_", "import", "import_"),
    Work("apply", "apply to source", "update"),
]
BY_SHAPE = [work for work in WORKS if work.name in ("open", "step", "find", "search", "blame", "save")]
RUN_SHAPES = [
    "chat, 100",
    MAIN,
    "loop, 1,000",
    "loop, 10,000",
    "state, 5 MB",
    "Send, 500",
    "delta, 1,000",
    "nodes, 100",
]


def both_sides(name, address, works):
    # The peak is read right after opening.
    ours = ["open", "memory", *(work.name for work in works if work.name != "open")]
    theirs = ["open", "memory", *(b for b in [*BASELINES][1:] if any(work.baseline == b for work in works))]
    found = in_own_process("with_forkpoint", name, address, ours)
    with data.copy_of(address) as copy:
        return found, in_own_process("with_langgraph", name, copy, theirs)


class Bench:
    def __init__(self, browser, everything):
        self.browser, self.everything = browser, everything
        self.empty = in_page.baselines(browser) | in_terminal.baselines()

    def _row(self, work, store, baseline, theirs, python=None, command=None, page=None):
        targets = [("Python", work.target), ("page", work.page_target)]
        row(
            work.text,
            store,
            f"{baseline}: {duration(theirs)}",
            cell(python, theirs, work.target),
            cell(command, self.empty["script"] + theirs),
            cell(page, self.empty["rerun"], work.page_target),
            "; ".join(f"{interface} {target.text}" for interface, target in targets if target),
        )

    def starting(self, address):
        empty = self.empty
        row("an empty command or rerun", "", "", "", duration(empty["script"]), duration(empty["rerun"]), "")
        shown = cell(in_terminal.command("--help"), empty["python"])
        row("`--help`", "", f"bare Python: {duration(empty['python'])}", "", shown, "", "")
        shown = cell(in_page.start(self.browser, MAIN, address), empty["start"], within(1.3))
        row("first paint", "SQLite", f"a minimal app: {duration(empty['start'])}", "", "", shown, "page 1.3×")

    def features(self, store, address):
        ours, theirs = both_sides(MAIN, address, WORKS)
        commands = in_terminal.measure(MAIN, address, [work.name for work in WORKS])
        steps = 5000 if self.everything and store == "SQLite" else 0
        with data.copy_of(address) as copy, in_page.opened(self.browser, MAIN, copy) as (screen, file):
            page, lost = in_page.looking(screen), in_page.lost_presses(screen)
            sizes = in_page.growth(screen, steps) if steps else None
            page |= Visit(screen, file, copy).figures()
        for work in WORKS:
            figures = (side.get(work.name) for side in (ours, commands, page))
            self._row(work, store, BASELINES[work.baseline], theirs[work.baseline], *figures)
        shown = cell(ours["memory"], theirs["memory"], less(8), megabytes)
        row(
            "peak memory to open",
            store,
            f"history: {megabytes(theirs['memory'])}",
            shown,
            "",
            "",
            "Python 1/8",
        )
        shown = cell(page["selection"], 1 / 60, within(1))
        row("key to selection", store, "a frame: 17 ms", "", "", shown, "page 1×")
        row("60 quick presses", store, "", "", "", f"**{lost} lost**" if lost else "none lost", "none lost")
        for name, text in (("live", "the app's write appears"), ("reload", "changed code is loaded")):
            row(text, store, "", "", "", duration(page[name]), "")
        if sizes:
            shown = cell(sizes[1], sizes[0], show=megabytes)
            row(f"memory after {steps:,} steps", store, f"before: {megabytes(sizes[0])}", "", "", shown, "")

    def thread_lists(self, store, new_database):
        few = in_own_process("with_forkpoint", MAIN, data.many_threads(50, new_database), ["first_page"])
        for count in (5000, 50_000) if self.everything else (50_000,):
            address, works = data.many_threads(count, new_database), ["first_page", "search_threads"]
            with in_page.opened(self.browser, MAIN, address) as (screen, _):
                page = in_page.thread_list(screen)
            sides = (
                in_own_process("with_forkpoint", MAIN, address, works),
                in_terminal.measure(MAIN, address, works),
                page,
            )
            listing = Work(works[0], f"a page of {count:,} threads", "", None if new_database else within(3))
            self._row(listing, store, "of 50", few[works[0]], *(side[works[0]] for side in sides))
            theirs = in_own_process("with_langgraph", MAIN, address, works[1:])[works[1]]
            searching = Work(works[1], f"search {count:,} threads", "")
            self._row(searching, store, "`list`", theirs, *(side[works[1]] for side in sides))

    def runs(self):
        for name in RUN_SHAPES if self.everything else RUN_SHAPES[:1]:
            ours, theirs = (
                in_own_process(side, name, "", ["run"])["run"]
                for side in ("with_forkpoint", "with_langgraph")
            )
            self._row(Work("run", f"run all of {name}", "", RUN), "", "`invoke`", theirs, ours)

    def shape(self, name, store, address):
        with in_page.opened(self.browser, name, address) as (screen, _):
            page = in_page.looking(screen)
        ours, theirs = both_sides(name, address, BY_SHAPE)
        row(
            name,
            store,
            *(cell(ours[work.name], theirs[work.baseline]) for work in BY_SHAPE),
            cell(ours["memory"], theirs["memory"], show=megabytes),
            cell(in_terminal.measure(name, address, ["open"])["open"], self.empty["script"] + theirs["open"]),
            " / ".join(f"{page[key] * 1000:,.0f}" for key in ("open", "step", "values", "preview")),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every shape, on SQLite and PostgreSQL")
    parser.add_argument("--bisect", action="store_true", help="only the table of bisect")
    parser.add_argument("--many", action="store_true", help="only the table of many threads")
    text = f"in that table; default: {many_threads.FEW}, or {many_threads.MANY} with --all"
    parser.add_argument("--threads", type=int, help=text)
    arguments = parser.parse_args()
    everything = arguments.all
    os.environ.update(LANGSMITH_TRACING="false", DO_NOT_TRACK="1")
    # Commands and servers start in other folders, and import the tests' agents.
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths))
    if not arguments.many:
        bisecting.main()
    if arguments.bisect:
        return
    # As an installed copy is. Otherwise each start could compile all of its code again.
    for folder in ("engine", "ui", "benchmarks"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    with launched_chromium() as browser, contextlib.ExitStack() as stack:
        stores = {"SQLite": None} | (
            {"PostgreSQL": stack.enter_context(postgres_server())} if everything else {}
        )
        count = arguments.threads or (many_threads.MANY if everything else many_threads.FEW)
        many_threads.main(browser, stores, count)
        if arguments.many:
            return
        bench = Bench(browser, everything)
        heading("Work", "Store", "Baseline", "Python", "Command", "Page", "Target")
        bench.starting(data.thread_of(MAIN))
        for store, new_database in stores.items():
            bench.features(store, data.thread_of(MAIN, new_database))
            bench.thread_lists(store, new_database)
        bench.runs()
        if everything:
            columns = [
                "Open",
                "Step",
                "Text",
                "Condition",
                "Blame",
                "Save",
                "Peak memory",
                "`log`",
                "Page, ms",
            ]
            heading("Shape", "Store", *columns)
            for name in (name for name in SHAPES if name != MAIN):
                for store, new_database in stores.items():
                    bench.shape(name, store, data.thread_of(name, new_database))


if __name__ == "__main__":
    main()
