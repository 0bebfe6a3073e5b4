"""The tables of every feature on a long chat, of long lists of threads, and of threads of other shapes."""

import math
from typing import NamedTuple

import data
import in_page
import in_terminal
from failures import FAILED, attempt, attempt_all
from page_features import Visit
from shapes import REPEATS, SHAPES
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
    Work("check", "check the agent's tasks", "check"),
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
    "chat, 1,000",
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


COLUMNS = ["Work", "Store", "Baseline", "Python", "Command", "Page", "Target"]


def _row(stage, work, store, baseline, theirs, python=None, command=None, page=None):
    targets = [("Python", work.target), ("page", work.page_target)]
    row(
        work.text,
        store,
        f"{baseline}: {duration(theirs)}",
        cell(python, theirs, work.target),
        cell(command, stage.script + theirs),
        cell(page, stage.minimal["rerun"], work.page_target),
        "; ".join(f"{interface} {target.text}" for interface, target in targets if target),
    )


def _in_page(stage, address, is_long):
    name = stage.sizes.chat
    with data.copy_of(address) as copy, in_page.opened(stage.browser, name, copy) as (screen, file):
        found = attempt(in_page.looking, screen, otherwise={})
        found["lost"] = attempt(in_page.lost_presses, screen)
        if is_long:
            found["sizes"] = in_page.growth(screen, 5000)
        return found | Visit(screen, file, SHAPES[name], copy).figures()


def _features_on(stage, store, address):
    name = stage.sizes.chat
    ours, theirs = both_sides(name, address, WORKS)
    commands = in_terminal.measure(name, address, [work.name for work in WORKS])
    names = ["selection", "lost", "live", *(work.name for work in WORKS if work.name != "check")]
    page = attempt_all(names, _in_page, stage, address, stage.everything and store == "SQLite")
    for work in WORKS:
        figures = (side.get(work.name) for side in (ours, commands, page))
        _row(stage, work, store, BASELINES[work.baseline], theirs[work.baseline], *figures)
    shown = cell(ours["memory"], theirs["memory"], less(8), megabytes)
    row("peak memory to open", store, f"history: {megabytes(theirs['memory'])}", shown, "", "", "Python 1/8")
    row(
        "key to selection",
        store,
        "a frame: 17 ms",
        "",
        "",
        cell(page["selection"], 1 / 60, within(1)),
        "page 1×",
    )
    lost = page["lost"]
    shown = duration(FAILED) if math.isnan(lost) else f"**{lost} lost**" if lost else "none lost"
    row("60 quick presses", store, "", "", "", shown, "none lost")
    row("the app's write appears", store, "", "", "", duration(page["live"]), "")
    if sizes := page.get("sizes"):
        shown = cell(sizes[1], sizes[0], show=megabytes)
        row("memory after 5,000 steps", store, f"before: {megabytes(sizes[0])}", "", "", shown, "")


def features(stage):
    heading(*COLUMNS)
    row("an empty command or rerun", "", "", "", duration(stage.script), duration(stage.minimal["rerun"]), "")
    bare = stage.median(in_terminal.script, "pass")
    shown = cell(stage.median(in_terminal.command, "--help"), bare)
    row("`--help`", "", f"bare Python: {duration(bare)}", "", shown, "", "")
    for store, new_database in stage.stores.items():
        _features_on(stage, store, data.thread_of(stage.sizes.chat, new_database))


def whole_runs(stage):
    for name in RUN_SHAPES if stage.everything else RUN_SHAPES[:1]:
        ours, theirs = (
            in_own_process(side, name, "", ["run"])["run"] for side in ("with_forkpoint", "with_langgraph")
        )
        _row(stage, Work("run", f"run all of {name}", "", RUN), "", "`invoke`", theirs, ours)


def _list_in_page(stage, address):
    with in_page.opened(stage.browser, stage.sizes.chat, address) as (screen, _):
        return in_page.thread_list(screen)


def thread_lists(stage):
    heading(*COLUMNS)
    name, count, works = stage.sizes.chat, stage.sizes.listed_threads, ["first_page", "search_threads"]
    for store, new_database in stage.stores.items():
        few = in_own_process("with_forkpoint", name, data.many_threads(50, new_database), works[:1])
        address = data.many_threads(count, new_database)
        sides = (
            in_own_process("with_forkpoint", name, address, works),
            in_terminal.measure(name, address, works),
            attempt_all(works, _list_in_page, stage, address),
        )
        listing = Work(works[0], f"a page of {count:,} threads", "", None if new_database else within(3))
        _row(stage, listing, store, "of 50", few[works[0]], *(side[works[0]] for side in sides))
        theirs = in_own_process("with_langgraph", name, address, works[1:])[works[1]]
        searching = Work(works[1], f"search {count:,} threads", "")
        _row(stage, searching, store, "`list`", theirs, *(side[works[1]] for side in sides))


def _looking(stage, name, address):
    with in_page.opened(stage.browser, name, address) as (screen, _):
        return in_page.looking(screen)


def _shape(stage, name, store, address):
    keys = ["open", "step", "values", "preview"]
    page = attempt_all(keys, _looking, stage, name, address)
    ours, theirs = both_sides(name, address, BY_SHAPE)
    row(
        name,
        store,
        *(cell(ours[work.name], theirs[work.baseline]) for work in BY_SHAPE),
        cell(ours["memory"], theirs["memory"], show=megabytes),
        cell(in_terminal.measure(name, address, ["open"])["open"], stage.script + theirs["open"]),
        " / ".join(duration(page[key]) for key in keys),
    )


def shapes(stage):
    heading(
        "Shape", "Store", "Open", "Step", "Text", "Condition", "Blame", "Save", "Peak memory", "`log`", "Page"
    )
    for name in stage.sizes.shapes:
        for store, new_database in stage.stores.items():
            _shape(stage, name, store, data.thread_of(name, new_database))
