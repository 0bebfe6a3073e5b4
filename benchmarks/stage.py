"""What the tables share, made when first needed: a browser, a database server and the empty baselines."""

import contextlib
import functools

import in_page
import in_terminal
from browser import launched_chromium
from failures import attempt, attempt_all
from servers import postgres_server
from timing import median_of


class Stage(contextlib.ExitStack):
    def __init__(self, sizes, everything):
        super().__init__()
        self.sizes, self.everything = sizes, everything

    @functools.cached_property
    def browser(self):
        return self.enter_context(launched_chromium())

    @functools.cached_property
    def new_database(self):
        return self.enter_context(postgres_server())

    @property
    def stores(self):
        return {"SQLite": None} | ({"PostgreSQL": self.new_database} if self.everything else {})

    def median(self, measure, *arguments):
        return attempt(median_of, self.sizes.samples, lambda: measure(*arguments))

    @functools.cached_property
    def script(self):
        """Of a script that imports the benchmark's graphs and a saver."""
        return self.median(in_terminal.script, "import data")

    @functools.cached_property
    def deep_script(self):
        return self.median(in_terminal.script, "import data, agents.crowd")

    @functools.cached_property
    def minimal(self):
        """The `start` and the `rerun` of a minimal Streamlit app."""
        return attempt_all(["start", "rerun"], in_page.baselines, self.browser, self.sizes.samples)
