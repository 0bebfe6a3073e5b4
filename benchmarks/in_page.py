"""Times the page in real Chromium, beside a minimal Streamlit app with the same settings."""

import contextlib
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from browser import PATIENCE, Screen, served
from servers import free_port, wait_until
from shapes import SHAPES
from timing import seconds

HERE = Path(__file__).parent
PRESSES = 20
TIMEOUT = max(PATIENCE, 60_000)
MINIMAL = """
import streamlit as st
import graphs

st.session_state["n"] = st.session_state.get("n", 0) + st.button("Next", shortcut="Down")
st.text(f"count {st.session_state['n']}")
"""
# Resolves with the time from the user's next key or click until the frame after each condition came true.
WATCH = """([conditions, timeout]) => { window.timing = new Promise((done, fail) => {
    const listening = new AbortController();
    const start = (event) => Promise.all(conditions.map((source) => new Promise((met) => {
        const holds = new Function(`return ${source}`);
        const painted = () => met(performance.now() - event.timeStamp);
        const look = () => holds() ? setTimeout(painted) : requestAnimationFrame(look);
        requestAnimationFrame(look);
        listening.abort();
    }))).then(done);
    const options = { capture: true, signal: listening.signal };
    for (const kind of ["keydown", "click"]) addEventListener(kind, (e) => e.isTrusted && start(e), options);
    setTimeout(() => fail(new Error(`never true: ${conditions}`)), timeout);
}) }"""
SELECTED = "document.querySelector('.row[aria-selected=true]')?.dataset.id"
INSPECTED = "document.querySelector('[data-snapshot]')?.dataset.snapshot"
FORM = ".st-key-form"
PREVIEWED = "document.querySelector('.preview h3')"


def shows(text, selector=".st-key-inspector"):
    return f"document.querySelector({json.dumps(selector)})?.textContent.includes({json.dumps(text)})"


def timed(page, act, *conditions):
    page.wait_for_timeout(130)
    for condition in conditions:
        assert not page.evaluate(f"!!({condition})"), f"true before the key or click: {condition}"
    page.evaluate(WATCH, [conditions, TIMEOUT])
    act()
    return [milliseconds / 1000 for milliseconds in page.evaluate("window.timing")]


def changed(page):
    """That the selection has moved, and that the inspector has followed it."""
    was = page.evaluate(SELECTED)
    return f"{SELECTED} != '{was}'", f"{INSPECTED} && {INSPECTED} != '{was}' && {INSPECTED} == {SELECTED}"


@contextlib.contextmanager
def _minimal(browser, file):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE.parent / ".streamlit", f"{folder}/.streamlit")
        shutil.copy(HERE / file, f"{folder}/graphs.py")
        Path(folder, "app.py").write_text(MINIMAL)
        port, page = free_port(), browser.new_page()
        began = time.perf_counter()
        command = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port", str(port)]
        with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(process.net_connections, TIMEOUT / 1000)
                page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
                page.wait_for_function("document.body?.innerText.includes('count 0')", timeout=TIMEOUT)
                yield page, time.perf_counter() - began
            finally:
                page.close()
                process.kill()


def baselines(browser, samples, file="shapes.py"):
    starts, reruns = [], []
    for _ in range(samples):
        with _minimal(browser, file) as (page, start):
            starts.append(start)
            # The button is drawn after the text, and only then takes its key.
            page.get_by_role("button", name="Next").wait_for(timeout=TIMEOUT)
            page.wait_for_timeout(500)
            for n in range(PRESSES // 2):
                shown = shows(f"count {n + 1}", "[data-testid=stText]")
                reruns += timed(page, lambda: page.keyboard.press("ArrowDown"), shown)
    return {"rerun": statistics.median(reruns), "start": statistics.median(starts)}


@contextlib.contextmanager
def served_copy(graph, address, ending=""):
    """On a copy of the graph's file, which is given too."""
    source, _, name = graph.partition(":")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"own_{source}")
        file.write_text((HERE / source).read_text() + ending)
        with served(f"{file}:{name}", "--db", address, cwd=folder) as server:
            yield server, file


@contextlib.contextmanager
def opened(browser, name, address):
    with served_copy(SHAPES[name].reference, address) as (server, file):
        screen = Screen(browser, server)
        with screen.page.context:
            screen.page.wait_for_function(f"{SELECTED} && {INSPECTED}")
            screen.page.wait_for_timeout(1500)
            yield screen, file


def open_long(screen):
    (click,) = timed(screen.page, screen.threads.locator("[data-arg=long]").click, changed(screen.page)[1])
    screen.settle()
    return click


def totals(screen):
    screen.page.locator("summary", has_text="Thread").click()
    button = screen.page.get_by_role("button", name="Tokens and cost", exact=True).first
    (took,) = timed(screen.page, button.click, f"document.querySelector('{FORM} :is(.totals, .empty)')")
    screen.settle()
    return took


def looking(screen):
    """What every shape is timed on: open the thread, step, show each tab, and open the edit form."""
    page = screen.page

    def press(key, *conditions):
        return timed(page, lambda: page.keyboard.press(key), *conditions)

    click = open_long(screen)
    count = min(screen.rows.count() - 1, 10)
    keys = itertools.islice(itertools.cycle(["ArrowUp"] * count + ["ArrowDown"] * count), PRESSES)
    screen.press("End")
    selection, step = map(statistics.median, zip(*(press(key, *changed(page)) for key in keys), strict=True))
    screen.press("End", "ArrowLeft")
    tabs = [
        press(key, f"document.querySelector('.tabs .on')?.dataset.key == {key}")[0] for key in "234567891"
    ]
    (preview,) = press("e", PREVIEWED)
    screen.press("Escape")
    return {"open": click, "selection": selection, "step": step, "values": max(tabs), "preview": preview}


def lost_presses(screen):
    page = screen.page
    screen.press("Home")
    for _ in range(60):
        page.keyboard.press("ArrowDown")
    page.wait_for_function(f"{INSPECTED} == {SELECTED}")
    return 60 - int(screen.selected.evaluate("(row) => row.dataset.place"))


def growth(screen, steps):
    """The memory of the server and its engine after 500 key presses, and after `steps` more."""
    page, process, sizes = screen.page, psutil.Process(screen.server.process.pid), []
    keys = itertools.cycle(["ArrowUp"] * 900 + ["ArrowDown"] * 900)
    screen.press("End")
    for count in (500, steps):
        for key in itertools.islice(keys, count):
            page.keyboard.press(key)
            page.wait_for_function(f"{INSPECTED} == {SELECTED}")
        sizes.append(sum(each.memory_info().rss for each in (process, *process.children())) / 2**20)
    return sizes


def thread_list(screen):
    page, box = screen.page, screen.page.get_by_label("Search threads")
    (older,) = timed(
        page, page.get_by_role("button", name="Older ›").click, shows("Newer", ".st-key-threads")
    )
    box.fill("nowhere")
    (search,) = timed(page, lambda: box.press("Enter"), shows("No thread matches", ".st-key-threads"))
    return {"first_page": older, "search_threads": search}


def until(page, condition):
    """For what happens without a key or a click."""
    return seconds(lambda: page.wait_for_function(condition, timeout=TIMEOUT))
