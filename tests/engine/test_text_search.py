"""Text search, in one thread and over all."""

import json

import pytest

from agents import deep
from forkpoint.sources.sqlite import SqliteSource
from graphs import build


def writing(text):
    return build("start>a a>b", {"b": lambda s: {"log": [text]}}).compile()


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (json.dumps({"city": "Malmö"}), "Malmö"),
        (json.dumps({"city": "malmö"}), "MALMÖ"),
        (json.dumps({"city": "ÖREBRO"}), "örebro"),
        (json.dumps(["東京"]), "東京"),
        (json.dumps("thanks 🎉"), "🎉"),
        (json.dumps("Straße"), "strasse"),
        (json.dumps('she said "yes" twice'), '"yes" twice'),
        (json.dumps("first line\nsecond line"), "line second"),
        (json.dumps({"body": json.dumps({"city": "Malmö"})}), '"city": "Malmö"'),
        ("Malmo\u0308", "Malmö"),
        ("C:\\new\\table", "c:\\new"),
        ("half \\ud83c of a pair", "of a pair"),
        ({"/notes/Report.md": "text"}, "report.md"),
    ],
)
def test_text_is_found_however_it_is_stored(debug, app, stored, typed):
    own = app(writing(stored))
    own.run({"x": 0})
    app(writing("Malmo, Tokyo"), thread="other").run({"x": 0})
    debugger = debug(own.graph, own.path)
    (hit,) = debugger.thread("t").search(typed)
    assert (hit.step.nodes, bool(hit.excerpt.encode())) == (("b",), True)
    assert [thread.id for thread in debugger.threads(typed)] == ["t"]


def test_an_excerpt_reads_as_the_text_does(started):
    thread = started(writing(json.dumps(["ö" * 300, "in Malmö"])), {"x": 0}).thread
    assert thread.search("malmö")[0].excerpt.endswith('ö", "in Malmö"]')


def test_a_subgraphs_input_is_found_unless_it_was_in_the_state_already(started):
    inner = build("start>i").compile()
    graph = build("start>a", {"a": lambda s: inner.invoke({"log": [*s["log"], json.dumps("Malmö")]}) and {}})
    thread = started(graph.compile(), {"log": ["Lund"]}).thread
    assert [(bool(hit.step.ns), hit.step.nodes) for hit in thread.search("Malmö")] == [(True, ("__start__",))]
    assert [hit.step.ns for hit in thread.search("Lund")] == [""]


def test_a_subagents_step_comes_before_the_step_that_it_reports_to(opened):
    _, end = opened(deep.graph)
    hits = end.thread.search("kafka is down")
    assert (hits[0].step.nodes, bool(hits[0].step.ns), hits[-1].step.ns) == (("model",), True, "")


def test_a_search_of_all_threads_follows_the_app_and_reads_only_what_changed(debug, app, monkeypatch):
    graph = build("start>a").compile()
    first, second = app(graph, thread="first"), app(graph, thread="second")
    first.run({"log": ["Malmö"]})
    second.run({"log": ["Malmo"]})
    debugger, read, clues = debug(graph, first.path), [], SqliteSource.clues
    assert [thread.id for thread in debugger.threads("Malmö")] == ["first"]
    monkeypatch.setattr(
        SqliteSource, "clues", lambda own, ids, sieve: read.extend(ids) or clues(own, ids, sieve)
    )
    second.run({"log": ["Malmö"]})
    assert ([thread.id for thread in debugger.threads("Malmö")], read) == (["second", "first"], ["second"])


def test_an_error_is_found_once_where_it_happened(debug, app):
    def fail(state):
        raise KeyError("Atlantis")

    graph = build("start>sub", {"sub": build("start>a a>b", {"b": fail}).compile()}).compile()
    own = app(graph)
    with pytest.raises(KeyError):
        own.run({"log": []})
    debugger = debug(graph, own.path)
    (hit,) = debugger.thread("t").search("keyerror")
    assert (hit.step.agents, hit.key, hit.excerpt) == (("sub",), "error", "b")
    assert [thread.id for thread in debugger.threads("atlantis")] == ["t"]
