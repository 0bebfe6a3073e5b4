"""Each shortcut for long threads gives what the plain way gives, and saves the work it should."""

import itertools
import random
from typing import TypedDict

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

import internals
from forkpoint.sources import postgres_values
from forkpoint.sources.postgres_connection import ReadOnlyConnection
from forkpoint.workspace.workspace import Workspace
from graphs import Log, build, snapshots
from random_graphs import recorded

THREAD = {"configurable": {"thread_id": "t"}}


class Table(TypedDict, total=False):
    rows: list
    n: int


SETTING = build("start>count", {"count": lambda state: {"n": state.get("n", 0) + 1}}, Table).compile()


def row(number):
    return f"{number} {random.Random(number).randbytes(400).hex()}"


@pytest.fixture
def postgres(new_database):
    """The address of a database, and an app on it that stores whatever rows it is given."""
    address = new_database()
    with PostgresSaver.from_conn_string(address) as saver:
        saver.setup()
        yield address, SETTING.copy({"checkpointer": saver})


@pytest.fixture
def traffic(monkeypatch):
    """The bytes of values that each query to PostgreSQL brought."""
    sizes, rows = [], ReadOnlyConnection.rows

    def counted(self, *query):
        found = rows(self, *query)
        sizes.append(sum(len(cell) for each in found for cell in each if isinstance(cell, bytes)))
        return found

    monkeypatch.setattr(ReadOnlyConnection, "rows", counted)
    return sizes


@pytest.mark.parametrize("seed", range(4))
def test_values_sent_as_differences_equal_langgraphs(seed, postgres, debug, monkeypatch):
    monkeypatch.setattr(postgres_values, "GROUP_BYTES", 100_000)
    rng, (address, own), rows = random.Random(seed), postgres, [*map(row, range(30))]
    for number in range(30, 70):
        place = rng.randrange(len(rows))
        changed = [*rows[:place], row(number), *rows[place + 1 :]]
        rows = rng.choice([changed, rows[: max(len(rows) - 3, 1)], rows, *[[*rows, row(number)]] * 3])
        own.invoke({"rows": rows}, THREAD)
    theirs = {s.config["configurable"]["checkpoint_id"]: s.values for s in own.get_state_history(THREAD)}
    thread = debug(own, address).thread("t")
    for key in rng.sample([*theirs], len(theirs)):
        assert thread.snapshot(key).values == theirs[key]
    sums = {key: sum(int(r[-6:], 16) for r in v["rows"]) for key, v in theirs.items() if "rows" in v}
    watched = thread.watch("sum([int(r[-6:], 16) for r in rows])")
    assert {key: each.number for key, each in watched.items() if each.text} == sums
    past = [theirs[key].get("rows") for key in sorted(theirs, reverse=True)]
    changes = [now for now, before in itertools.pairwise(past) if now != before]
    assert [revision.value for revision in thread.snapshot().revisions("rows")] == changes


def test_a_value_that_was_replaced_is_not_built_on(postgres, debug):
    (address, own), rows = postgres, [*map(row, range(400))]
    own.invoke({"rows": rows}, THREAD)
    thread = debug(own, address).thread("t")
    assert thread.find(f"rows[0] == {row(0)!r}")
    redacted = [row(999), *rows[1:]]
    with psycopg.connect(address) as connection:
        blob = own.checkpointer.serde.dumps_typed(redacted)[1]
        connection.execute("UPDATE checkpoint_blobs SET blob = %s WHERE channel = 'rows'", [blob])
    own.invoke({"rows": [*redacted, row(30)]}, THREAD)
    assert thread.find(f"rows[0] == {row(0)!r}") == []


def test_a_scan_of_postgres_takes_few_queries_and_only_what_is_new(postgres, debug, traffic):
    address, own = postgres
    for length in range(30, 130):
        own.invoke({"rows": [*map(row, range(length))]}, THREAD)
    thread = debug(own, address).thread("t")
    thread.timeline()
    stored = sum(length * len(row(0)) for length in range(30, 130))

    def cost(expression):
        traffic.clear()
        assert thread.find(expression)
        return len(traffic), sum(traffic)

    # The writes hold every input, so their bytes come with any scan.
    _, without_rows = cost("n > 90")
    queries, with_rows = cost("len(rows) > 120")
    assert queries < 30
    assert 0 < with_rows - without_rows < stored / 2


def test_branches_that_go_back_to_an_early_value_do_not_have_it_fetched_again_and_again(
    postgres, debug, traffic, monkeypatch
):
    monkeypatch.setattr(postgres_values, "GROUP_BYTES", 1_000_000)
    address, own = postgres
    own.invoke({"rows": [*map(row, range(100))]}, THREAD)
    first = own.get_state(THREAD).config
    for number in range(100, 130):
        own.invoke({"rows": [row(number), *map(row, range(100))]}, first)
    thread = debug(own, address).thread("t")
    thread.timeline()
    traffic.clear()
    assert len(thread.find("len(rows) == 101")) == 60
    assert len(traffic) < 25


def test_a_list_of_threads_on_postgres_reads_no_state(postgres, debug, traffic):
    address, own = postgres
    for thread, pauses in (("done", []), ("unfinished", ["count"])):
        config = {"configurable": {"thread_id": thread}}
        own.invoke({"n": 0}, config)
        own.invoke({"rows": [row(0)] * 20}, config, interrupt_before=pauses)
    traffic.clear()
    assert [thread.status for thread in debug(own, address).threads()] == ["unfinished", "done"]
    assert sum(traffic) < len(row(0))


@pytest.mark.parametrize("seed", range(200, 215))
@pytest.mark.parametrize("has_graph", [True, False])
def test_a_scan_sees_what_each_snapshot_holds(seed, has_graph, app, debug):
    rng, own = recorded(seed, app)
    thread = debug(own.graph, own.path).thread("t")
    for start in rng.sample(snapshots(thread)[1:], 2):
        start.edit({"trail": ["edited"]}).run()
    thread = thread if has_graph else debug(None, own.path).thread("t")
    for expression in ("len(trail)", "total", "len(state['trail']) + total"):
        expected = {
            each.id: eval(expression, {"state": each.values, **each.values})
            for each in snapshots(thread)
            if {"trail", "total"} <= each.values.keys()
        }
        watched = thread.watch(expression)
        assert expected
        assert {key: watched[key].number for key in expected} == expected


@pytest.mark.parametrize("seed", range(300, 310))
def test_a_thread_that_was_kept_up_to_date_equals_one_read_anew(seed, app, debug):
    rng, own = recorded(seed, app)
    thread, other = (debug(own.graph, own.path).thread("t") for _ in range(2))
    for _ in range(12):
        start = rng.choice(snapshots(rng.choice([thread, thread, other]))[1:])
        if start.step.ours and rng.random() < 0.3:
            start.delete_branch()
        elif rng.random() < 0.5:
            start.run(single_step=True)
        else:
            internals.outermost(start).edit({"peak": 3})
        assert internals.rows(thread) == internals.rows(debug(own.graph, own.path).thread("t"))


def test_a_run_reads_only_the_rows_that_are_new(debug, monkeypatch):
    end = debug(SETTING).start({"n": 0})
    for _ in range(30):
        end = end.run({"rows": []})
    read, placed = [], Workspace.placed

    def counted(*arguments, **narrowing):
        read.extend(found := placed(*arguments, **narrowing))
        return found

    monkeypatch.setattr(Workspace, "placed", counted)
    assert end.run({"rows": []}).values["n"] == 32
    assert len(read) == 3


def test_each_send_is_checked_alone_with_its_own_argument(debug):
    calls, factors = [], {}

    def work(n):
        calls.append(n)
        return {"log": [n * factors.get(n, 1)]}

    builder = StateGraph(Log).add_node(work).add_node("beside", lambda _: {"x": 1}).add_edge(START, "beside")
    builder.add_conditional_edges(START, lambda _: [Send("work", n) for n in range(12)], ["work"])
    debugger = debug(builder.compile())
    debugger.start({"x": 0})
    calls.clear()
    factors[7] = 2
    verdicts = [*debugger.check(["*"])]
    assert sorted(calls) == [*range(12)]
    assert [(c.before, c.after) for v in verdicts for c in v.changes] == [(7, 14)]
    assert [v.outcome for v in verdicts].count("same") == 12


@pytest.mark.parametrize(
    ("stored", "typed"), [("STRASSE", "straße"), ("Straße", "STRASSE"), ("ﬁx", "Fix"), ("Ünd OK", "ok")]
)
def test_text_is_found_in_any_letter_case(stored, typed, debug):
    thread = debug(SETTING).start({"rows": [stored]}).thread
    assert [hit.excerpt for hit in thread.search(typed)] == [stored]


def test_an_export_holds_each_item_of_a_changing_list_once(debug):
    rows = [*map(row, range(100))]
    end = debug(SETTING).start({"rows": rows})
    for number in range(20):
        rows[number] = row(100 + number)
        end = end.run({"rows": rows})
    file = end.thread.export("table")
    assert file.stat().st_size < 2 * len("".join(rows))
    again = debug(SETTING, workspace="other").import_thread(file)
    assert [each.values for each in snapshots(again)] == [each.values for each in snapshots(end.thread)]
