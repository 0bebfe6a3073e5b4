"""Breakpoints set in the page outlast it, reach runs under way, and look into subgraphs."""

from pathlib import Path

import pytest

from forkpoint import ForkpointError, RunOptions
from forkpoint.service.requests.breakpoints import (
    BreakpointList,
    ListBreakpoints,
    PauseWhen,
    SwitchBreakpoint,
)
from forkpoint.service.service import LocalEngine
from graphs import before, build
from nested_graphs import nested

KEPT = RunOptions(kept_breakpoints=True)
EDGES = "start>look look>think think>charge"


def test_a_new_engine_does_not_run_through_a_guarded_node(debug):
    calls = []
    graph = build(EDGES, calls=calls).compile()
    LocalEngine(debug(graph)).ask(SwitchBreakpoint("before", "charge"))
    later = debug(graph)
    assert LocalEngine(later).ask(ListBreakpoints()) == BreakpointList(before=("charge",))
    paused = later.launch({}, options=KEPT).wait()
    assert (paused.next, calls) == (("charge",), ["look", "think"])
    assert paused.launch(options=KEPT).wait().values["log"] == ["look", "think", "charge"]


def test_a_condition_is_encrypted_with_the_state_and_never_passed_over_without_the_key(debug):
    graph, key, condition = build(EDGES).compile(), "k" * 16, "'think' in log or 'Patient' in log"
    LocalEngine(debug(graph, key=key)).ask(PauseWhen(condition))
    assert not any(b"Patient" in file.read_bytes() for file in Path("workspace").iterdir())
    keyless = debug(graph)
    LocalEngine(keyless).ask(SwitchBreakpoint("after", "charge"))
    with pytest.raises(ForkpointError, match="condition is encrypted"):
        keyless.launch({}, options=KEPT).wait()
    assert debug(graph, key=key).launch({}, options=KEPT).wait().next == ("charge",)


def test_a_script_is_not_paused_by_the_pages_breakpoints(debug):
    debugger = debug(build(EDGES).compile())
    LocalEngine(debugger).ask(SwitchBreakpoint("before", "charge"))
    assert debugger.start({}).next == ()


def test_each_graph_has_its_own(debug):
    LocalEngine(debug("forkpoint.demos.counter:graph")).ask(SwitchBreakpoint("after", "Node1"))
    assert LocalEngine(debug("forkpoint.demos.support:graph")).ask(ListBreakpoints()) == BreakpointList()


def test_a_kept_recorded_node_does_not_run_again(debug):
    calls = []
    debugger = debug(build(EDGES, calls=calls).compile())
    end = debugger.start({})
    LocalEngine(debugger).ask(SwitchBreakpoint("recorded", "charge"))
    assert before(end, "think").launch(options=KEPT).wait().values == end.values
    assert calls == ["look", "think", "charge", "think"]


@pytest.mark.parametrize(
    ("change", "due"),
    [
        (SwitchBreakpoint("before", "charge"), "charge"),
        (SwitchBreakpoint("after", "look"), "think"),
        (PauseWhen("'think' in log"), "charge"),
    ],
)
def test_one_set_during_a_run_takes_effect_in_it(debug, change, due):
    graph = build(EDGES, {"look": lambda state: other_tab.ask(change)}).compile()
    other_tab = LocalEngine(debug(graph))
    assert debug(graph).launch({}, options=KEPT).wait().next == (due,)


def test_one_cleared_during_a_run_no_longer_pauses_it(debug):
    clear = SwitchBreakpoint("before", "charge", is_on=False)
    debugger = debug(build(EDGES, {"look": lambda state: tab.ask(clear)}).compile())
    tab = LocalEngine(debugger)
    tab.ask(SwitchBreakpoint("before", "charge"))
    assert debugger.launch({}, options=KEPT).wait().next == ()


def test_a_breakpoint_on_a_node_that_is_gone_stays_listed_and_can_be_cleared(debug):
    LocalEngine(debug(build(EDGES).compile())).ask(SwitchBreakpoint("before", "charge"))
    changed = debug(build("start>look").compile())
    ask = LocalEngine(changed).ask
    assert changed.launch({}, options=KEPT).wait().next == ()
    assert ask(ListBreakpoints()).before == ("charge",)
    ask(SwitchBreakpoint("before", "charge", is_on=False))
    assert ask(ListBreakpoints()) == BreakpointList()


def test_what_could_never_pause_is_refused_when_it_is_set(debug):
    ask = LocalEngine(debug(nested([], checkpointer=False))).ask
    with pytest.raises(ForkpointError, match="checkpointer=False"):
        ask(SwitchBreakpoint("before", "sub:deep:j"))
    with pytest.raises(ForkpointError, match="nowhere"):
        ask(SwitchBreakpoint("before", "nowhere"))
    with pytest.raises(ForkpointError, match="txet"):
        ask(PauseWhen("txet == 'a'"))
    assert ask(ListBreakpoints()) == BreakpointList()


def test_a_type_error_in_a_condition_pauses_the_run_and_is_named(debug):
    debugger = debug(build(EDGES).compile())
    LocalEngine(debugger).ask(PauseWhen("log > 3"))
    paused = debugger.launch({"log": ["first"]}, options=KEPT).wait()
    assert "charge" not in paused.values["log"]
    assert "`log > 3` cannot work" in paused.status.detail


def test_a_kept_condition_on_a_key_that_is_gone_is_named_and_nothing_runs(debug):
    LocalEngine(debug(build(EDGES).compile())).ask(PauseWhen("len(log) > 1"))
    calls = []
    with pytest.raises(ForkpointError, match="log"):
        debug(nested(calls)).launch({"text": "", "x": 0}, options=KEPT)
    assert calls == []


def test_a_condition_pauses_inside_a_subgraph(debug):
    calls = []
    options = RunOptions(pause_when="text.endswith('i')")
    paused = debug(nested(calls)).launch({"text": "", "x": 0}, options=options).wait()
    assert calls == ["a", "m", "i"]
    assert paused.launch(options=options).wait().values["text"] == "amijnz"


def test_entering_a_subgraph_does_not_make_a_true_condition_fire_again(debug):
    options = RunOptions(pause_when="'a' in text")
    paused = debug(nested([])).launch({"text": "", "x": 0}, options=options).wait()
    assert paused.next == ("sub",)
    assert paused.launch(options=options).wait().next == ()
