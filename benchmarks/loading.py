"""Times what waits for a graph's import: the first paint, and the reload after its file is saved."""

import statistics
import time
from pathlib import Path

import in_page
from browser import Screen
from failures import FAILED, attempt, attempt_all
from in_page import INSPECTED, SELECTED, TIMEOUT
from table import cell, duration, row, within

PAINT, RELOAD = within(0.9), within(1.2)
_STAMP = "\nopen('loaded', 'w').close()\n"
_ADDED = "\n{0} = {0}.builder.add_node('added{1}', lambda state: None).compile()\n"
_THINKING_MILLISECONDS = 5000


def _first_paint(browser, graph, address):
    """Seconds from the command to the frame, to the end of the graph's import, and to the painted thread."""
    with browser.new_page() as page:
        began = time.time()
        with in_page.served_copy(graph, address, _STAMP) as (server, file):
            page.goto(server.address, wait_until="commit")
            page.wait_for_function("document.querySelector('.fp')", timeout=TIMEOUT)
            frame = time.time() - began
            page.wait_for_function(f"{SELECTED} && {INSPECTED}", timeout=TIMEOUT)
            painted = time.time() - began
            loaded = Path(file.parent, "loaded").stat().st_mtime - began
    return {"frame": frame, "loaded": loaded, "painted": painted}


def _reload(browser, graph, address, samples):
    """From saving the file with one more node until the diagram shows it."""
    times = []
    with in_page.served_copy(graph, address) as (server, file):
        page, code = Screen(browser, server).page, file.read_text()
        with page.context:
            page.wait_for_function(f"{SELECTED} && {INSPECTED}")
            for number in range(samples):
                # Saves fall at different moments between two polls.
                page.wait_for_timeout(_THINKING_MILLISECONDS + 170 * number)
                file.write_text(code + _ADDED.format(graph.partition(":")[2], number))
                times.append(in_page.until(page, in_page.shows(f"added{number}", ".diagram")))
    return statistics.median(times)


def rows(stage, text, graph, address, minimal, script):
    """`minimal` is the start of a minimal app on this graph, and `script` the graph's import alone."""
    samples, names = stage.sizes.samples, ["frame", "loaded", "painted"]
    starts = [attempt_all(names, _first_paint, stage.browser, graph, address) for _ in range(samples)]
    whole = [start for start in starts if start["painted"] is not FAILED] or starts
    frame, loaded, painted = (statistics.median(start[name] for start in whole) for name in names)
    baseline = f"a minimal app that imports it: {duration(minimal)}"
    row(f"command to painted thread, {text}", baseline, cell(painted, minimal, PAINT), PAINT.text)
    baseline = f"to the end of its import: {duration(loaded)}"
    row(f"command to the page's frame, {text}", baseline, cell(frame, loaded, within(1)), "1×")
    shown = cell(attempt(_reload, stage.browser, graph, address, samples), script, RELOAD)
    row(
        f"saved file to new code in the page, {text}", f"importing it: {duration(script)}", shown, RELOAD.text
    )
