"""The table of work on many threads: filters, text search, `check` and polls."""

import checking
import crowds
import polling
from searching import Searching
from table import heading


def searches(stage):
    count = stage.sizes.searched_threads
    heading(f"Work, on {count:,} threads", "Store", "Baseline", "Python", "Command", "Page", "Target")
    for store, new_database in stage.stores.items():
        searching = Searching(stage.browser, store, crowds.crowd_of(count, new_database), stage.deep_script)
        searching.without_index()
        searching.with_index()


PARTS = [searches, checking.main, polling.main]
