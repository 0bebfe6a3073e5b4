"""Which steps of two branches or threads count as alike."""

from agents import deep
from forkpoint.service.records import Place
from forkpoint.service.requests.finding import CompareBranches
from forkpoint.service.service import LocalEngine
from graphs import build


def test_a_step_after_the_parting_is_judged_by_all_that_it_wrote(debug):
    nodes = {"b": lambda s: {"log": ["long " * 100 + str(s["x"])]}, "quiet": lambda s: None}
    debugger = debug(build("start>a a>b b>quiet quiet>c", nodes).compile())
    pairs = debugger.start({"x": 1}).compare(debugger.start({"x": 2})).pairs[2:]
    assert pairs[1].left.summary == pairs[1].right.summary
    assert [(pair.alike, pair.is_quiet) for pair in pairs] == [
        (True, False),
        (False, False),
        (True, True),
        (True, False),
    ]


def test_when_a_file_was_written_is_no_difference(debug):
    times = iter(["monday", "tuesday"])

    def write(state):
        now = next(times)
        return {"log": ["long " * 100, {"content": "notes", "created_at": now, "modified_at": now}]}

    debugger = debug(build("start>a", {"a": write}).compile())
    compared = debugger.start({"x": 1}).compare(debugger.start({"x": 1}))
    assert (compared.divergence, compared.changes) == (None, [])


def test_middleware_that_only_counts_is_quiet_and_so_is_the_inputs_echo(debug):
    hook = "Limit.after_model"
    nodes = {hook: lambda s: {"log": [s["x"]]}}
    debugger = debug(build(f"start>a a>{hook}", nodes).compile())
    pairs = debugger.start({"x": 1}).compare(debugger.start({"x": 2})).pairs
    assert [pair.left.nodes for pair in pairs if pair.is_quiet] == [("__start__",), (hook,)]


def test_a_route_leads_through_the_subagents_that_ran(opened):
    debugger, end = opened(deep.graph)
    place = Place(end.thread.id, end.id)
    route = LocalEngine(debugger).ask(CompareBranches(place, place)).left
    assert any("researcher" in key and key.endswith("model") for key in route.nodes)
