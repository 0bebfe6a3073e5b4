"""An app's run of a small graph with given settings, and what its node `a` then said."""

from graphs import before


def past(debugger, thread="t"):
    return before(debugger.thread(thread).snapshot(), "a")


def ran(app, graph, configurable=(), thread="t", **settings):
    own = app(graph, thread=thread)
    own.config["configurable"].update(configurable)
    own.run({"x": 0}, **settings)
    return own


def said(snapshot):
    assert snapshot.error is None
    return snapshot.values["log"][-1]
