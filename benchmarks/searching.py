"""Times filters and text search over many deep-agent threads, beside the saver's `list`.

Every figure is the first search of its kind by a debugger that has just been opened, or by a new command.
A row of first results may stop early, and an index is filled beforehand; `list` always reads everything.
The database is in the system's cache for both sides.
"""

import contextlib
import tempfile
from pathlib import Path

import crowds
import data
import in_page
import in_terminal
from browser import Screen, served
from failures import attempt
from forkpoint import Debugger
from table import cell, duration, less, row
from timing import seconds

GRAPH = f"{Path(__file__).with_name('shop.py').resolve()}:graph"
PAGE = 25
FILTERS = ["status:failed", "user_id:bob tool:refund_order"]
CONDITION = 'status:paused where:"len(messages) > 1"'
_LIST = "document.querySelector('.st-key-threads')"
COMMON, RARE = "shipped", f"refunded {crowds.LAST_ORDER - 1}"
"""The first is in 40% of the threads. The second is in one, so that a search must read them all."""


def listing_seconds(address):
    with data.saver_at(address) as saver:
        return seconds(lambda: sum(1 for _ in saver.list(None)))


class Searching:
    def __init__(self, browser, store, address, script):
        """`script` is how long a script takes to start LangGraph."""
        self.browser, self.store, self.address, self.script = browser, store, address, script
        self.listing = listing_seconds(address)

    def _python(self, workspace, search, limit=PAGE):
        with Debugger(GRAPH, self.address, workspace) as debugger:
            return attempt(seconds, lambda: debugger.threads(search, limit=limit))

    def _opening(self, workspace):
        return "--graph", GRAPH, "--db", self.address, "--workspace", workspace

    def _command(self, workspace, search):
        return attempt(
            in_terminal.command, "threads", f"--search={search}", f"--limit={PAGE}", *self._opening(workspace)
        )

    @contextlib.contextmanager
    def _page(self, workspace):
        with served(*self._opening(workspace)[1:], cwd=workspace) as server:
            screen = Screen(self.browser, server)
            with screen.page.context:
                screen.page.wait_for_function(in_page.INSPECTED)
                yield screen

    def _in_page(self, screen, search):
        """From Enter until the list shows the answer."""
        box, answered = screen.page.get_by_label("Search threads"), f"{_LIST}.querySelector('.matching')"
        box.fill("")
        box.press("Enter")
        in_page.until(screen.page, f"!{answered}")
        screen.settle()
        box.fill(search)
        has_answer = f"{answered} && !{_LIST}.textContent.includes('matches so far')"
        return in_page.timed(screen.page, lambda: box.press("Enter"), has_answer)[0]

    def _row(self, work, target, python=None, command=None, page=None):
        row(
            work,
            self.store,
            f"`list`: {duration(self.listing)}",
            cell(python, self.listing, target),
            cell(command, self.script + self.listing),
            cell(page, self.listing),
            f"Python {target.text}" if target else "",
        )

    def _everywhere(self, work, target, workspace, screen, search):
        figures = self._python(workspace, search), self._command(workspace, search)
        self._row(work, target, *figures, attempt(self._in_page, screen, search))

    def without_index(self):
        with tempfile.TemporaryDirectory() as workspace, self._page(workspace) as screen:
            self._row(f"text `{COMMON}`, in 40%: all", less(10), self._python(workspace, COMMON, None))
            self._everywhere(f"text `{RARE}`, in one: all", less(10), workspace, screen, RARE)
            page = attempt(self._in_page, screen, FILTERS[0])
        self._row(f"`{FILTERS[0]}` with no index yet: first results", None, page=page)

    def with_index(self):
        with tempfile.TemporaryDirectory() as workspace:
            self._row("fill the index", None, self._python(workspace, FILTERS[0], None))
            self._row(f"`{FILTERS[0]}`, indexed: all", less(100), self._python(workspace, FILTERS[0], None))
            self._row("a new condition, on 10%: all", less(100), self._python(workspace, CONDITION, None))
            with self._page(workspace) as screen:
                self._everywhere(
                    f"`{FILTERS[1]}`, indexed: first {PAGE}", less(100), workspace, screen, FILTERS[1]
                )
