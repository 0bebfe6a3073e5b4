"""Runs share what they have read of the source's tool calls, until the source changes."""

from agents.catalog import REQUEST
from agents.model import call
from forkpoint.sources.sqlite import SqliteSource
from tool_loops import changed, first, refunding, results


def test_a_later_run_does_not_read_all_the_sources_writes_again(opened, effects, monkeypatch):
    start = first(opened(refunding()[0])[1])
    start.run()
    asked, writes = [], SqliteSource.writes

    def noted(self, thread, ns, ids=None):
        asked.append(ids)
        return writes(self, thread, ns, ids)

    monkeypatch.setattr(SqliteSource, "writes", noted)
    assert (results(start.run()), effects) == (["refunded 1"], [])
    assert {ids and len(ids) for ids in asked} == {1}


def test_a_call_that_the_app_finishes_later_answers_from_the_recording(app, debug, effects):
    graph, model = refunding()
    changed(model, call("refund", order="77"))
    own = app(graph.builder.compile(interrupt_before=["tools"]))
    own.run(REQUEST)
    start = first(debug(graph, own.path).thread("t").snapshot())
    assert start.run().status.detail == 'needs refund("77")'
    own.run(None)
    assert (results(start.run()), effects) == (["refunded 77"], ["refund 77"])
