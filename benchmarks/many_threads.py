"""The table of work on many threads: filters, text search, `check` and polls."""

import checking
import crowds
import in_terminal
import polling
from searching import Searching
from table import heading

FEW, MANY = 5000, 50_000


def main(browser, stores, count):
    script = in_terminal.baselines()["script"]
    heading(f"Work, on {count:,} threads", "Store", "Baseline", "Python", "Command", "Page", "Target")
    for store, new_database in stores.items():
        searching = Searching(browser, store, crowds.crowd_of(count, new_database), script)
        searching.texts(count)
        searching.filters()
    checking.main(browser, script)
    polling.main()
