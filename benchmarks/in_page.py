"""Times the page in real Chromium, beside a minimal Streamlit app with the same settings."""

import contextlib
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from browser import Screen, served
from servers import free_port, wait_until
from shapes import SHAPES

HERE = Path(__file__).parent
PRESSES = 20
MINIMAL = """
import streamlit as st
import shapes

st.session_state["n"] = st.session_state.get("n", 0) + st.button("Next", shortcut="Down")
st.text(f"count {st.session_state['n']}")
"""
# Resolves with the time from the next key or click until the frame after each condition came true.
WATCH = """(conditions) => { window.timing = new Promise((done) => {
    const start = (event) => Promise.all(conditions.map((source) => new Promise((met) => {
        const holds = new Function(`return ${source}`);
        const painted = () => met(performance.now() - event.timeStamp);
        const look = () => holds() ? setTimeout(painted) : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }))).then(done);
    for (const kind of ["keydown", "click"]) addEventListener(kind, start, { capture: true, once: true });
}) }"""
SELECTED = "document.querySelector('.row[aria-selected=true]')?.dataset.id"
INSPECTED = "document.querySelector('[data-snapshot]')?.dataset.snapshot"


def _timed(page, act, *conditions):
    page.wait_for_timeout(130)
    page.evaluate(WATCH, conditions)
    act()
    return [milliseconds / 1000 for milliseconds in page.evaluate("window.timing")]


@contextlib.contextmanager
def _minimal(browser):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE.parent / ".streamlit", f"{folder}/.streamlit")
        shutil.copy(HERE / "shapes.py", folder)
        Path(folder, "app.py").write_text(MINIMAL)
        port, page = free_port(), browser.new_page()
        began = time.perf_counter()
        command = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port", str(port)]
        with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(process.net_connections)
                page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
                page.wait_for_function("document.body?.innerText.includes('count 0')")
                yield page, time.perf_counter() - began
            finally:
                page.close()
                process.kill()


def baselines(browser):
    starts = []
    for _ in range(3):
        with _minimal(browser) as (page, start):
            starts.append(start)
            shown = (
                f"document.querySelector('[data-testid=stText]').textContent == 'count {n + 1}'"
                for n in range(PRESSES)
            )
            reruns = [
                _timed(page, lambda: page.keyboard.press("ArrowDown"), condition)[0] for condition in shown
            ]
    return {"rerun": statistics.median(reruns), "start": statistics.median(starts)}


@contextlib.contextmanager
def _opened(name, address):
    with (
        tempfile.TemporaryDirectory() as folder,
        served(f"{HERE}/shapes.py:{SHAPES[name].graph}", "--db", address, cwd=folder) as server,
    ):
        yield server


def start(browser, name, address):
    times = []
    for _ in range(3):
        page, began = browser.new_page(), time.perf_counter()
        with _opened(name, address) as server:
            page.goto(server.address, wait_until="commit")
            page.wait_for_function(f"{SELECTED} && {INSPECTED}")
            times.append(time.perf_counter() - began)
            page.close()
    return statistics.median(times)


def _changed(page):
    was = page.evaluate(SELECTED)
    return f"{SELECTED} != '{was}'", f"{INSPECTED} && {INSPECTED} != '{was}' && {INSPECTED} == {SELECTED}"


def _features(screen):
    page = screen.page
    screen.press("End")
    box = page.get_by_label("Search this thread")
    found = {}
    for name, text in (("search", "turn3."), ("find", "len(messages) > 10")):
        box.fill(text)
        ending = {"search": "bring it in", "find": "where it holds"}[name]
        shown = f"document.querySelector('.st-key-inspector').textContent.includes('{ending}')"
        (found[name],) = _timed(page, lambda: box.press("Enter"), shown)
    box.blur()
    screen.press("Escape", "2")
    blame = screen.inspector.get_by_role("button", name="blame").first
    (found["blame"],) = _timed(page, blame.click, "document.querySelector('.st-key-inspector .body .item')")
    (found["preview"],) = _timed(
        page, lambda: page.keyboard.press("e"), "document.querySelector('.preview h3')"
    )
    screen.fill("Text of the ai message", "Changed")
    (found["save"],) = _timed(
        page, page.get_by_role("button", name="Save", exact=True).click, _changed(page)[1]
    )
    return found


def _growth(screen, steps):
    """The server's memory after 500 key presses, and after `steps` more."""
    page, process, sizes = screen.page, psutil.Process(screen.server.process.pid), []
    keys = itertools.cycle(["ArrowUp"] * 900 + ["ArrowDown"] * 900)
    screen.press("End")
    for count in (500, steps):
        for key in itertools.islice(keys, count):
            page.keyboard.press(key)
            page.wait_for_function(f"{INSPECTED} == {SELECTED}")
        sizes.append(process.memory_info().rss / 2**20)
    return sizes


def measure(browser, name, address, *, features=False, memory_steps=0):
    with _opened(name, address) as server:
        screen = Screen(browser, server)
        page = screen.page
        page.wait_for_timeout(1500)
        long = screen.threads.locator("[data-arg=long]")
        found = {"click": _timed(page, long.click, _changed(page)[1])[0]}
        count = min(screen.rows.count() - 1, 10)
        keys = itertools.islice(itertools.cycle(["ArrowUp"] * count + ["ArrowDown"] * count), PRESSES)
        screen.press("End")
        times = [_timed(page, lambda key=key: page.keyboard.press(key), *_changed(page)) for key in keys]
        found["selection"], found["inspector"] = map(statistics.median, zip(*times, strict=True))
        if features:
            screen.press("Home")
            for _ in range(60):
                page.keyboard.press("ArrowDown")
            page.wait_for_function(f"{INSPECTED} == {SELECTED}")
            found["lost"] = 60 - int(screen.selected.evaluate("(row) => row.offsetTop / row.offsetHeight"))
            found["memory"] = _growth(screen, memory_steps) if memory_steps else None
            found |= _features(screen)
        page.context.close()
    return found
