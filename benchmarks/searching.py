"""Times filters and text search over many deep-agent threads, beside the saver's `list`.

Every figure is the first search of its kind by a debugger that has just been opened, or by a new command.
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
from forkpoint import Debugger
from table import cell, duration, less, row
from timing import seconds

GRAPH = f"{Path(__file__).with_name('shop.py').resolve()}:graph"
PAGE = 25
FILTERS = [
    "status:failed",
    "user_id:bob tool:refund_order",
    "error:carrier since:2020-01-01",
    "node:courier -status:failed",
]
CONDITION = 'status:paused where:"len(messages) > 1"'
_LIST = "document.querySelector('.st-key-threads')"


def _texts(count):
    """An order's number is in one thread. That of the oldest makes the search read them all."""
    return {
        "shipped": "a word in 40%",
        "carrier": "an error in 10%",
        f"refunded {crowds.LAST_ORDER - 1}": "a phrase in one",
        "nowhere": "in none",
        "98765" if count > crowds.LAST_ORDER - 98765 else str(crowds.LAST_ORDER): "a number",
        "content": "every message's field",
    }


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
            return seconds(lambda: debugger.threads(search, limit=limit))

    def _opening(self, workspace):
        return "--graph", GRAPH, "--db", self.address, "--workspace", workspace

    def _command(self, workspace, search):
        return in_terminal.command(
            "threads", f"--search={search}", f"--limit={PAGE}", *self._opening(workspace)
        )

    @contextlib.contextmanager
    def _page(self, workspace):
        with served(*self._opening(workspace)[1:], cwd=workspace) as server:
            screen = Screen(self.browser, server)
            yield screen
            screen.page.context.close()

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
        self._row(f"{work}: first {PAGE}", target, *figures, self._in_page(screen, search))

    def texts(self, count):
        with tempfile.TemporaryDirectory() as workspace, self._page(workspace) as screen:
            for number, (text, kind) in enumerate(_texts(count).items()):
                self._everywhere(f"text `{text}`, {kind}", less(10), workspace, screen, text)
                if number < 2:
                    self._row(f"text `{text}`: all", less(10), self._python(workspace, text, None))

    def filters(self):
        with tempfile.TemporaryDirectory() as workspace, self._page(workspace) as screen:
            page = self._in_page(screen, FILTERS[0])
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            first = self._python(one, FILTERS[0]), self._command(other, FILTERS[0])
        self._row(f"`{FILTERS[0]}` with no index yet: first results", None, *first, page)
        with tempfile.TemporaryDirectory() as workspace:
            self._row("fill the index", None, self._python(workspace, FILTERS[0], None))
            self._row("a new condition, on 10%: all", less(100), self._python(workspace, CONDITION, None))
            with self._page(workspace) as screen:
                for search in (*FILTERS, CONDITION):
                    self._everywhere(f"`{search}`", less(100), workspace, screen, search)
            self._row(f"`{FILTERS[0]}`: all", less(100), self._python(workspace, FILTERS[0], None))
