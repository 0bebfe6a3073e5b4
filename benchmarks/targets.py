"""The table of being lean and quick to start: disk, memory, commands, first paint and large threads."""

import contextlib
import tempfile

import crowds
import data
import in_page
import in_terminal
import loading
from failures import attempt, attempt_all
from forkpoint.service.requests.status import GetStatus
from forkpoint.service.requests.timeline import ReadStory
from forkpoint_ui.project import Project
from shapes import SHAPES
from table import Target, cell, duration, heading, less, limited, megabytes, row, within
from timing import in_own_process, seconds

CLICK, HALF = within(10), Target("0.5×", 0.5)


def workspace(stage):
    heading("Work", "Baseline", "Forkpoint", "Target")
    sizes = stage.sizes
    works = ["working", "memory", "while_open", "once_closed", "while_deleting", "after_deleting"]
    found = in_own_process(
        "growing", sizes.chat, data.thread_of(sizes.chat), works, sizes.edits, sizes.repeats
    )
    work = f"{sizes.edits} edits and {sizes.repeats} repeats of {sizes.chat}"
    row(work, "", duration(found["working"]), "")
    row("their peak memory", "", limited(found["memory"], 300), "300 MB")
    row("their workspace, while it is open", "", limited(found["while_open"], 15), "15 MB")
    row("their workspace, once it is closed", "", limited(found["once_closed"], 15), "15 MB")
    before = f"before: {megabytes(found['once_closed'])}"
    row(
        "the workspace at its largest while that thread is deleted",
        before,
        megabytes(found["while_deleting"]),
        "",
    )
    row("the workspace after that, still open", before, limited(found["after_deleting"], 1), "1 MB")


def commands(stage):
    theirs = stage.median(in_terminal.script, "from langgraph.graph import StateGraph")
    sources = [
        (stage.sizes.chat, data.thread_of(stage.sizes.chat), "long"),
        ("deep agent", crowds.crowd_of(stage.sizes.deep_threads), "t8"),
    ]
    for text, address, thread in sources:
        for words in (["threads"], ["log", thread], ["show", thread], ["diff", thread]):
            shown = cell(stage.median(in_terminal.command, *words, "--db", address), theirs, HALF)
            baseline = f"importing LangGraph: {duration(theirs)}"
            row(f"`{words[0]}` with `--db` alone, {text}", baseline, shown, HALF.text)


def starting(stage):
    name = stage.sizes.chat
    graph = SHAPES[name].reference
    loading.rows(stage, name, graph, data.thread_of(name), stage.minimal["start"], stage.script)


def _story(name, address):
    """The whole timeline, from a process that has loaded the graph and read nothing."""
    with tempfile.TemporaryDirectory() as folder:
        graph = str(in_terminal.HERE / SHAPES[name].reference)
        with contextlib.closing(Project.of(graph, address, folder)) as project:
            engine = project.engine(project.first)
            engine.ask(GetStatus())
            return seconds(lambda: engine.ask(ReadStory("long")))


def opening(stage):
    name = stage.sizes.chat
    address, target = data.thread_of(name), less(100)
    theirs = in_own_process("with_langgraph", name, address, ["open"])["open"]
    shown = cell(stage.median(_story, name, address), theirs, target)
    row(f"open {name} through the engine's process", f"history: {duration(theirs)}", shown, target.text)


def _visit(browser, name, has_tokens):
    with in_page.opened(browser, name, data.thread_of(name)) as (screen, _):
        found = {"click": in_page.open_long(screen)}
        return found | ({"tokens": attempt(in_page.totals, screen)} if has_tokens else {})


def clicks(stage):
    chat, rerun = stage.sizes.chat, stage.minimal["rerun"]
    baseline = f"an empty rerun: {duration(rerun)}"
    for name in (*stage.sizes.large, chat):
        found = attempt_all(["click", "tokens"], _visit, stage.browser, name, name == chat)
        row(f"click {name}", baseline, cell(found["click"], rerun, CLICK), CLICK.text)
    row(f"first table of tokens, {chat}", baseline, cell(found["tokens"], rerun, CLICK), CLICK.text)


PARTS = [workspace, commands, starting, opening, clicks]
