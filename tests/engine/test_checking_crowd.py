"""Today's code on many threads of a deep agent, in SQLite and in PostgreSQL."""

import time

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from forkpoint import ForkpointError
from forkpoint.errors import GoneError
from forkpoint.history.usage import calls_of_thread
from forkpoint.service.records import Folds
from forkpoint.service.requests.checking import (
    CheckChoice,
    CheckSetup,
    FollowCheck,
    ForecastCheck,
    OfferCheck,
    ShowVerdict,
    StartCheck,
)
from forkpoint.service.requests.status import GetHandover
from forkpoint.service.service import LocalEngine

pytest.importorskip("deepagents")

from agents import crowd


@pytest.fixture(scope="module")
def sqlite_shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.sqlite"
    with SqliteSaver.from_conn_string(str(path)) as saver:
        crowd.write(saver, 7)
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request):
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_shop")
    postgres = pytest.importorskip("langgraph.checkpoint.postgres")
    address = request.getfixturevalue("new_database")()
    with postgres.PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        crowd.write(saver, 7)
    return address


def lines(check):
    return [(group.node, str(group)) for group in check.groups()]


def test_a_fix_shows_as_one_group_and_a_subagents_failure_as_another(debug, shop):
    debugger = debug(crowd.fixed, shop)
    plan = debugger.plan_check()
    assert plan.summary.startswith("7 threads, 13 tasks, 13 model calls, about 1")
    made = [each.call for thread in debugger.threads() for each in calls_of_thread(thread._history)]
    assert plan.tokens == sum(call.input_tokens + call.output_tokens for call in made)
    assert plan.cost.dollars == pytest.approx(sum(call.cost for call in made))
    check = plan.run().wait()
    assert lines(check) == [
        ("model", "3 × refund_order → lookup_order"),
        ("model", "9 × same"),
        ("tools:model", "1 × same"),
    ]
    late = check.groups()[0].verdicts[0]
    assert (late.thread_id, late.brief) == ("t5", 'refund_order("98705") → lookup_order("98705")')
    assert [change.path for change in late.changes] == ["messages[0].tool_calls[0].name"]
    assert debugger.thread("t5").snapshot(late.step_id).nodes == ("model",)

    plan = debugger.plan_check(
        ["tools", "tools:tools"], with_failed=True, allow=" Track_Parcel, lookup_order"
    )
    assert plan.needs == ["refund_order", "task"]
    assert lines(plan.run().wait()) == [
        ("tools:tools", "1 × still fails: TimeoutError('the carrier did not answer for order …')"),
        ("tools", "3 × needs refund_order"),
        ("tools", "1 × needs task"),
        ("tools", "2 × same"),
    ]
    assert debugger._opened.workspace.threads() == []


def test_postgresql_is_asked_for_a_threads_metadata_at_once(debug, new_database, monkeypatch):
    postgres, address = pytest.importorskip("langgraph.checkpoint.postgres"), new_database()
    with postgres.PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        crowd.write(saver, 1)
    debugger, asked = debug(crowd.graph, address), []
    plan, source = debugger.plan_check(), debugger._opened.source
    read = source.metadata
    monkeypatch.setattr(source, "metadata", lambda *given: asked.append(given) or read(*given))
    for work in (debugger.plan_check, lambda: plan.run(at_once=1).wait()):
        debugger._opened.forget("t0")
        asked.clear()
        work()
        assert len(asked) <= 3


def test_threads_are_picked_by_filter_id_and_number(debug, sqlite_shop):
    plan = debug(crowd.graph, sqlite_shop).plan_check
    assert plan(search="user_id:BOB").threads == ["t4", "t1"]
    assert plan(threads=[" T1", "t2", "t1", "t4"], search="user_id:bob").threads == ["t1", "t4"]
    assert plan(threads="t2").threads == ["t2"]
    assert plan(limit=2).threads == ["t6", "t5"]
    assert plan(search="user_id:nobody").notes == ["No thread matches."]
    assert plan("tools:model").notes == ["Left out: 6 threads with no task of these nodes."]
    for wrong, cause in [({"limit": 0}, "not 0"), ({"nodes": "modle"}, "no node `modle`")]:
        with pytest.raises(ForkpointError, match=cause):
            plan(**wrong)


def test_a_plan_says_that_its_limit_left_threads_out(debug, sqlite_shop):
    plan = debug(crowd.graph, sqlite_shop).plan_check
    assert plan(limit=2).notes == ["Left out: the other threads that match. The limit is 2."]
    assert plan(limit=7).notes == []
    assert plan(threads=["t0", "t1", "t2"], limit=2).notes == ["Left out: 1 more thread. The limit is 2."]
    assert plan(search="status:done,failed,paused").notes == []
    assert plan(search="user_id:ann", limit=1).notes == ["Left out: 2 more threads. The limit is 1."]
    assert plan(limit=2).notes == ["Left out: 5 more threads. The limit is 2."]


def test_a_task_that_is_the_same_says_what_it_did(debug, sqlite_shop):
    assert [each.brief for each in debug(crowd.graph, sqlite_shop).check(threads="t0")] == [
        'lookup_order("98700")',
        '"Here is what I found: order 98700 has shipped"',
    ]


def test_a_task_that_runs_a_subagent_counts_its_calls_only_if_it_may(debug, sqlite_shop):
    plan = debug(crowd.graph, sqlite_shop).plan_check
    assert [plan("tools", ["t4"], with_failed=True, allow=a).model_calls for a in ("", "task")] == [0, 1]


def finished(engine, check, **more):
    while (state := engine.ask(FollowCheck(check, **more))).status in ("planning", "running"):
        time.sleep(0.02)
    return state


def test_a_front_plans_runs_and_reads_a_check_and_keeps_it_over_a_restart(debug, sqlite_shop):
    engine, choice = LocalEngine(debug(crowd.fixed, sqlite_shop)), CheckChoice(threads=("t0", "t1", "t3"))
    assert "tools:model" in engine.ask(OfferCheck()).nodes
    forecast = engine.ask(ForecastCheck(choice))
    assert (forecast.tasks, forecast.cost) == (6, "Likely cost: about $0.0010")
    check = engine.ask(StartCheck(choice, CheckSetup(ignore="nothing"), forecast.id))
    state = finished(engine, check)
    assert (state.status, state.summary, state.groups[0].rows) == ("done", "2 different, 4 same", ())
    assert "`nothing` matched nothing" in state.notes[0]

    later = LocalEngine(debug(crowd.graph, sqlite_shop))
    with pytest.raises(GoneError):
        later.ask(FollowCheck(check))
    later.ask(engine.ask(GetHandover()))
    assert (later.ask(OfferCheck()).latest, later.ask(FollowCheck(check))) == (check, state)
    rows = later.ask(FollowCheck(check, Folds((state.groups[0].part,)))).groups[0].rows
    assert [row.place.thread for row in rows] == ["t1", "t3"]
    ((_, path),) = later.ask(ShowVerdict(check, rows[0].number)).ignorable
    assert path == "messages[*].tool_calls[*].name"
    assert later.ask(FollowCheck(check, setup=CheckSetup(ignore=path))).summary == "6 same"


def test_a_front_is_told_why_a_check_did_not_begin(debug, sqlite_shop):
    engine = LocalEngine(debug(crowd.graph, sqlite_shop))
    state = finished(engine, engine.ask(StartCheck(CheckChoice(nodes=("modle",)))))
    assert (state.status, "no node `modle`" in state.problem) == ("failed", True)
    with pytest.raises(ForkpointError, match="between 1 and 64"):
        engine.ask(ForecastCheck(CheckChoice(), CheckSetup(at_once=0)))
