"""The fronts get calls and totals as rows, and the Python API's tables hold the same."""

from forkpoint.demos import approval, counter
from forkpoint.history import usage


def test_rows_and_tables_give_the_same_csv(debug):
    paused = debug(approval.graph).start("What is the weather in LA?")
    paused.run().name_branch("=first")
    thread = paused.run().thread
    history = thread._history
    totals = {
        "node": usage.node_totals(history),
        "branch": usage.branch_totals(history, thread.branch_names()),
    }
    assert {node: total.calls for node, total in totals["node"].items()} == {"action": 2, "llm": 3}
    assert usage.csv_of(usage.CallRow._fields, usage.call_rows(history)) == thread.calls().to_csv(index=False)
    for by, found in totals.items():
        text = usage.csv_of([by, *usage.Total._fields], [(name, *total) for name, total in found.items()])
        assert text.replace("'=", "=") == thread.totals(by).to_csv()
    assert "\n'=first,3," in text


def test_a_thread_with_no_calls_has_empty_totals(debug):
    thread = debug(counter.graph).start({"count": 0}).thread
    assert (thread.calls().empty, thread.totals("node").empty) == (True, True)
    assert thread.totals("branch").to_numpy().tolist() == [[0, 0, 0, 0]]
