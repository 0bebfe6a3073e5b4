"""The overview of many threads: its figures, and the threads and steps that they lead to."""

import dataclasses
import threading
import time

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState

from forkpoint import Debugger, ForkpointError
from forkpoint.index.reading import Reading
from forkpoint.service.requests.diagram import DrawDiagram
from forkpoint.service.requests.overview import Figure, FindConcern, OfferFilters, ReadOverview
from forkpoint.service.service import Service
from forkpoint.survey.narrowing import narrowed
from forkpoint.survey.periods import bounds_of
from graphs import build
from servers import wait_until


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    crowd = pytest.importorskip("agents.crowd", exc_type=ImportError)
    folder = tmp_path_factory.mktemp("crowd")
    with SqliteSaver.from_conn_string(str(folder / "app.sqlite")) as saver:
        crowd.write(saver, 20)
    with Debugger(crowd.graph, folder / "app.sqlite", folder / "workspace") as debugger:
        debugger.overview()
        yield debugger


def figures(part):
    if isinstance(part, Figure):
        yield part
    elif dataclasses.is_dataclass(part):
        yield from figures(tuple(vars(part).values()))
    elif isinstance(part, tuple):
        for each in part:
            yield from figures(each)


def counts(some):
    return {figure.label: figure.threads for figure in some}


def test_it_tells_what_the_app_did(shop):
    pytest.importorskip("pandas")
    overview = shop.overview()
    assert (overview.threads, overview.coverage.is_whole) == (20, True)
    assert counts(overview.statuses) == {"done": 16, "failed": 2, "paused": 2}
    [cause] = overview.errors.figures
    assert (cause.threads, "the carrier did not answer" in cause.label) == (2, True)
    assert counts(overview.waits.figures) == {"cancel_order": 2}
    assert [thread.id for thread in overview.waiting] == ["t6", "t16"]
    assert counts(overview.loops.figures) == {"track_parcel": 2}
    tools = {use.called.label: (use.called.times, use.failed.times) for use in overview.tools}
    assert (tools["refund_order"], tools["track_parcel"]) == ((6, 0), (12, 2))
    assert {thread.id for thread in overview.dearest[:2]} == {"t8", "t18"}
    assert {thread.id for thread in overview.longest[:2]} == {"t8", "t18"}
    assert overview.dollars == pytest.approx(sum(thread.calls()["cost"].sum() for thread in shop.threads()))


@pytest.mark.parametrize(
    "search",
    [
        *("", "status:failed,paused since:1d", 'user_id:"cy young"', "tool:task,refund_order", "order: late"),
        *("where:len(messages) > 3", "-status:paused tool:*"),
    ],
)
def test_each_figure_leads_to_exactly_its_threads(shop, search):
    found = [*figures((shop.overview(search), Service(shop).ask(OfferFilters(search))))]
    assert len(found) > 8
    assert {each.search: each.threads for each in found} == {
        each.search: len(shop.threads(each.search)) for each in found
    }


def test_a_thread_opens_on_the_step_in_question(shop):
    def opened(thread, search):
        concern = Service(shop).ask(FindConcern(thread, search))
        return shop.thread(thread).snapshot(concern.snapshot), concern.text

    overview = shop.overview()
    for search in (overview.errors.figures[0].search, "failed-tool:TRACK_parcel", "error:carrier tool:task"):
        assert "the carrier did not answer" in str(opened("t4", search)[0].status)
    assert opened("t6", overview.waits.figures[0].search)[0].questions
    assert opened("t8", overview.loops.figures[0].search)[0].values["messages"][0].text.startswith("Track")
    assert "refund_order" in str(opened("t1", "tool:refund_order")[0].values["messages"][-1])
    assert "refunded" in str(opened("t1", "node:TOOLS")[0].values["messages"][-1])
    assert shop.thread("t6").snapshot(overview.waiting[0].snapshot).questions
    assert opened("t1", "status:done refunded")[1] == "refunded"
    assert Service(shop).ask(FindConcern("t1", "status:done")) is None


def test_the_diagram_counts_edges_through_folded_middleware(shop):
    drawn = Service(shop).ask(DrawDiagram(traffic=shop.overview("tool:refund_order").edges))
    names = {shape.element: shape.key for shape in drawn.shapes if not shape.is_folded}
    ends = {edge: (names[start], names[end]) for start, end, edge in drawn.edges}
    assert {ends[edge]: times for edge, times, *_ in drawn.taken} == {
        ("__start__", "model"): 6,
        ("model", "tools"): 6,
        ("tools", "model"): 6,
        ("model", "__end__"): 6,
    }


def test_narrowing_drops_only_the_filters_that_it_makes_needless():
    assert narrowed("late STATUS:failed,paused", "status", "failed") == "status:failed late"
    assert narrowed("since:2020-01-01 sort:cost", "since", "2021-01-01") == "since:2021-01-01 sort:cost"
    for kept in ("meta.status:failed", "-status:failed", '"a status:failed b"', "status:paused"):
        assert narrowed(kept, "status", "failed") == f"status:failed {kept}"


def test_names_that_differ_in_letter_case_are_one_figure(app, debug):
    def model(state):
        name = state["messages"][0].content
        return {"messages": [AIMessage("", tool_calls=[{"name": name, "args": {}, "id": "1"}])]}

    def tools(state):
        return {"messages": [ToolMessage("ok", tool_call_id="1", name=state["messages"][0].content)]}

    graph = build("start>model model>tools", {"model": model, "tools": tools}, MessagesState).compile()
    for number, name in enumerate(("Look", "look")):
        app(graph, thread=f"t{number}").run({"messages": [name]})
    debugger = debug(graph, "app.sqlite")
    [use] = debugger.overview().tools
    assert use.called.threads == len(debugger.threads(use.called.search)) == 2


def test_each_count_on_the_diagram_leads_to_the_threads_that_took_that_edge(shop):
    overview = shop.overview("user_id:bob")
    drawn = Service(shop).ask(DrawDiagram(traffic=overview.edges, search=overview.search))
    found = sorted((times, len(shop.threads(search))) for _, times, search in drawn.taken)
    # Of Bob's 7 threads, one waits before its tool, and one fails in the courier.
    assert found == [(1, 1), (1, 1), (5, 5), (5, 5), (6, 6), (7, 7)]


def test_an_unknown_filter_is_named(shop):
    with pytest.raises(ForkpointError, match="`stauts"):
        shop.overview("stauts:failed")


def test_an_unknown_cost_is_not_zero(app, debug):
    def model(state):
        name = state["messages"][0].content
        used = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
        reply = AIMessage("hello", usage_metadata=used, response_metadata={"model_name": name})
        return {"messages": [] if name == "none" else [reply]}

    graph = build("start>model", {"model": model}, MessagesState).compile()
    for name in ("none", "home-made"):
        app(graph, thread=name).run({"messages": [name]})
    unknown = debug(graph, "app.sqlite").overview()
    assert (unknown.dollars, unknown.cost, unknown.unpriced, unknown.dearest) == (None, "unknown", 1, ())
    app(graph, thread="priced").run({"messages": ["gpt-4o"]})
    mixed = debug(graph, "app.sqlite").overview()
    assert mixed.cost.startswith("at least $")
    assert [thread.id for thread in mixed.dearest] == ["priced"]


def test_odd_values_lead_to_their_threads(app, debug):
    def fail(state):
        raise ValueError(state["messages"][0].content)

    graph = build("start>fail", {"fail": fail}, MessagesState).compile()
    odd = ['a "b", c', "Bob", " bob", "it's 100%_", "back\\slash\\", "ÄÖ ß", "ää\nstatus:done", "-x", ""]
    for number, text in enumerate(odd):
        own = app(graph, thread=f"t{number}")
        own.config["metadata"] = {"user_id": text, "status": "gold", "Odd key": text}
        with pytest.raises(ValueError):
            own.run({"messages": [text]})
    debugger = debug(graph, "app.sqlite")
    found = [*figures((debugger.overview(rows=None), Service(debugger).ask(OfferFilters())))]
    assert len(found) > 20
    assert [(each.search, each.threads) for each in found] == [
        (each.search, len(debugger.threads(each.search))) for each in found
    ]


@pytest.mark.parametrize("days", [0, 0.01, 0.9, 20, 200, 5000])
def test_periods_cover_all_and_stay_few_when_the_clocks_change(days, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        first = 1_792_888_200  # 02:30 on the night when the clocks go back
        bounds, _ = bounds_of(first, first + days * 86_400)
    time.tzset()
    assert bounds == sorted({*bounds})
    assert bounds[0] <= first <= first + days * 86_400 < bounds[-1]
    assert len(bounds) < 36


def test_figures_add_up_and_grow_while_the_index_fills(app, debug, monkeypatch):
    graph = build("start>a").compile()
    for number in range(12):
        app(graph, thread=f"t{number}").run({"log": []})
    may_go_on, facts = threading.Event(), Reading.facts

    def held(reading, row):
        assert row.thread != "t0" or may_go_on.wait(60)
        return facts(reading, row)

    monkeypatch.setattr(Reading, "facts", held)
    service = Service(debug(graph, "app.sqlite"))
    wait_until(lambda: service.ask(ReadOverview()).threads)
    early, offered = service.ask(ReadOverview()), service.ask(OfferFilters())
    may_go_on.set()
    assert (early.coverage.is_whole, offered.coverage.is_whole) == (False, False)
    assert counts(early.statuses)["done"] == sum(p.whole.threads for p in early.periods) == early.threads < 12
    wait_until(lambda: service.ask(ReadOverview()).coverage.is_whole)
    assert service.ask(ReadOverview()).threads == 12


def test_a_reply_that_the_app_did_not_store_makes_the_cost_a_lower_bound(app, debug):
    used = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
    judge = FakeListChatModel(responses=["fine"])
    nodes = {
        "write": lambda state: {
            "messages": [AIMessage("hello", usage_metadata=used, response_metadata={"model_name": "gpt-4o"})]
        },
        "review": lambda state: {"messages": [judge.invoke("Good?").text]},
    }
    graph = build("start>write write>review", nodes, MessagesState).compile()
    app(graph, thread="unreviewed").run({"messages": ["hi"]}, interrupt_before=["review"])
    app(graph, thread="reviewed").run({"messages": ["hi"]})
    overview = debug(graph, "app.sqlite").overview()
    assert (overview.cost, overview.unpriced) == ("at least $0.0052", 1)
