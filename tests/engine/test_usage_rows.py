"""The fronts get calls and totals as rows, and the Python API's tables hold the same."""

import pytest

from forkpoint.demos import approval, counter
from forkpoint.errors import ForkpointError
from forkpoint.history import totals
from forkpoint.values.csv_text import csv_of


def test_rows_and_tables_give_the_same_csv(debug):
    paused = debug(approval.graph).start("What is the weather in LA?")
    paused.run().name_branch("=first")
    thread = paused.run().thread
    history = thread._history
    assert thread.totals("node").calls.to_dict() == {"action": 2, "llm": 3}
    assert csv_of(totals.CallRow._fields, totals.call_rows(history)) == thread.calls().to_csv(index=False)
    texts = {}
    for by in totals.WAYS:
        found = totals.totals(history, by, thread.branch_names)
        texts[by] = csv_of([by, *totals.Total._fields], [(name, *total) for name, total in found.items()])
        assert texts[by].replace("'=", "=") == thread.totals(by).to_csv()
    assert "\n'=first,3," in texts["branch"]


def test_a_thread_with_no_calls_has_empty_totals(debug):
    thread = debug(counter.graph).start({"count": 0}).thread
    assert (thread.calls().empty, thread.totals("node").empty) == (True, True)
    assert thread.totals("branch").calls.tolist() == [0]
    assert thread.totals("thread").cost.isna().all()
    with pytest.raises(ForkpointError, match="node, step, subagent, branch or thread, not by 'day'"):
        thread.totals("day")
