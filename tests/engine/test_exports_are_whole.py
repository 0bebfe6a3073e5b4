"""An export carries all that a replay of its thread needs, and importing it twice doubles nothing."""

from dataclasses import dataclass

import pytest
from langgraph.graph import StateGraph

from forkpoint import ForkpointError
from forkpoint.sources.rows import Event
from forkpoint.workspace.archive import Archive
from graphs import Log, before, build


@dataclass
class Context:
    lang: str = "en"


def greeting():
    builder = StateGraph(Log, context_schema=Context)
    builder.add_node("a", lambda state, runtime: {"log": [runtime.context.lang]})
    return builder.add_edge("__start__", "a").compile()


def test_an_imported_thread_replays_with_its_context(debug):
    of_the_thread = debug(greeting()).start({"x": 0}, context=Context("de"))
    of_the_debugger = debug(greeting(), context={"lang": "fr"}).start({"x": 0})
    colleague = debug(greeting(), workspace="colleague")
    for end, lang in ((of_the_thread, "de"), (of_the_debugger, "fr")):
        imported = colleague.import_thread(end.thread.export("t.forkpoint"))
        assert before(imported.snapshot(), "a").run().values["log"] == [lang]


def test_each_snapshot_keeps_its_own_configurable_values(app, debug):
    node = lambda state, config: {"log": [config["configurable"]["user"]]}  # noqa: E731
    own = app(build("start>a", {"a": node}).compile())
    for user in ("ann", "bob"):
        own.config["configurable"]["user"] = user
        own.run({"x": 0})
    file = debug(own.graph, own.path).thread("t").export("t.forkpoint")
    imported = debug(own.graph.copy({"checkpointer": None}), workspace="colleague").import_thread(file)
    assert before(imported.snapshot(), "a").run().values["log"] == ["ann"]


def test_events_of_any_kind_are_carried_and_a_second_import_adds_nothing(debug):
    end = debug(build("start>a").compile()).start({"x": 0})
    end.set_note("mine")
    ours = end.thread._opened.workspace
    ours.record(end.thread.id, Event(end.id, "task", "a later kind", ours.codec.dump({"n": 1})))
    imported = debug(workspace="colleague").import_thread(end.thread.export("t.forkpoint"))
    imported.snapshot().set_note("theirs")
    theirs = imported._opened.workspace
    assert (
        Archive(end.thread.export("t.forkpoint"), theirs.codec).import_into(theirs, imported.id, print) == 0
    )
    assert [theirs.codec.fresh(event.blob) for event in theirs.events("1", ["a later kind"])] == [{"n": 1}]
    assert (imported.snapshot().note, len(imported._history.ledger.runs())) == ("theirs", 1)


def test_an_import_asks_for_the_secret_that_its_context_had(debug):
    node = lambda state, runtime: {"log": [runtime.context["api_key"]]}  # noqa: E731
    graph = build("start>a", {"a": node}).compile()
    end = debug(graph).start({"x": 0}, context={"api_key": "the-exporters-key", "lang": "de"})
    imported = debug(graph, workspace="colleague").import_thread(end.thread.export("t.forkpoint"))
    start = before(imported.snapshot(), "a")
    with pytest.raises(ForkpointError, match="`api_key`"):
        start.run()
    imported.configure(context={"api_key": "mine"})
    assert (start.run().values["log"], imported.snapshot().settings().context["lang"]) == (["mine"], "de")
