"""Polls and bulk reads notice what the app writes, and read little else."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from forkpoint.service.requests.threads import TakePulse
from forkpoint.service.service import Service
from forkpoint.sources import pace, postgres
from forkpoint.sources.opening import open_source
from forkpoint.sources.saver import SaverSource
from forkpoint.values.codec import Codec
from graphs import build

ORDERS = {
    "newest first": lambda rows: sorted(rows, key=lambda row: row.checkpoint["id"], reverse=True),
    "oldest first": lambda rows: sorted(rows, key=lambda row: row.checkpoint["id"]),
    "by thread": list,
}


class Counting(BaseCheckpointSaver):
    """Another vendor's saver, which notes how many rows each `list` gave."""

    def __init__(self, inner, order):
        super().__init__()
        self.inner, self.order, self.calls = inner, order, []

    def list(self, config, *, limit=None):
        rows = [*self.inner.list(config)] if config else self.order(self.inner.list(None))
        self.calls.append(len(rows[:limit]))
        return iter(rows[:limit])


def run(saver, *threads):
    for thread in threads:
        build("start>a a>b").compile(saver).invoke({"x": 0}, {"configurable": {"thread_id": thread}})


def fail(saver, thread):
    """Adds a write and no checkpoint."""
    newest = saver.get_tuple({"configurable": {"thread_id": thread}})
    saver.put_writes(newest.config, [("__error__", "no")], "task")


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=1)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def following(order, count=20):
    run(inner := InMemorySaver(), *map(str, range(count)))
    saver = Counting(inner, ORDERS[order])
    return inner, saver.calls, SaverSource(saver, "graph", Codec())


@pytest.mark.parametrize("order", ORDERS)
def test_a_poll_reads_a_few_rows_of_a_third_party_saver(order, clock):
    _, calls, source = following(order)
    first = source.pulse(26)
    assert calls == [80]
    calls.clear()
    assert source.pulse(26) == first
    assert (len(calls), sum(calls) <= 5) == (4, True)


@pytest.mark.parametrize("count", [0, 1, 20])
@pytest.mark.parametrize("order", ORDERS)
def test_whatever_the_app_does_shows_in_any_order_of_listing(order, count, clock):
    inner, _, source = following(order, count)
    for act, thread in [(run, "new"), (run, "0"), (fail, "0"), (run, "newer")]:
        before, mark = source.pulse(26), source.changes(None).mark
        act(inner, thread)
        clock.seconds += 5
        assert (source.pulse(26) != before, source.changes(mark).threads) == (True, {thread})
    inner.delete_thread("0")
    clock.seconds += 60
    assert [thread for thread, _ in source.heads()] == ["newer", "new", *map(str, range(count - 1, 0, -1))]


def test_a_saver_that_lists_newest_first_shows_new_threads_at_once_without_a_whole_read(clock):
    inner, calls, source = following("newest first")
    source.pulse(26)
    calls.clear()
    run(inner, "3", "new")
    assert ([thread for thread, _ in source.heads()][:3], max(calls)) == (["new", "3", "19"], 16)


def test_a_slow_first_read_does_not_hold_up_the_polls_after_it(debug, clock):
    def slowly(rows):
        clock.seconds += 0 if saver.calls else 30
        return ORDERS["newest first"](rows)

    run(inner := InMemorySaver(), "a", "b")
    saver = Counting(inner, slowly)
    engine = Service(debug(None, saver))
    first = engine.ask(TakePulse(None, 26))
    run(inner, "new")
    assert engine.ask(TakePulse(None, 26)) != first


def test_work_that_stays_slow_is_given_rests(clock):
    paced, were_due = pace.Pace(), []
    for _ in range(2):
        with paced:
            clock.seconds += 1
        were_due.append(paced.is_due)
    clock.seconds += 20
    assert [*were_due, paced.is_due] == [True, False, True]


def test_a_new_thread_in_memory_shows_at_once(clock):
    run(saver := InMemorySaver(), "a", "b")
    source = SaverSource(saver, "graph", Codec())
    mark = source.changes(None).mark
    run(saver, "c")
    assert source.changes(mark).threads == {"c"}


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    is_file = request.param == "sqlite"
    address = "app.sqlite" if is_file else request.getfixturevalue("new_database")()
    with (SqliteSaver if is_file else PostgresSaver).from_conn_string(address) as saver:
        saver.setup()
        run(saver, *"abcd")
        with contextlib.closing(open_source(address, Path(), "", Codec(), None)) as source:
            yield saver, source


def test_a_database_tells_which_threads_changed_since_a_mark(store):
    saver, source = store
    unknown, mark = source.changes(None)
    assert (unknown, source.changes(mark).threads) == (None, set())
    run(saver, "a")
    fail(saver, "c")
    assert source.changes(mark).threads == {"a", "c"}
    mark = source.changes(mark).mark
    for thread in "ac":
        saver.delete_thread(thread)
    run(saver, "e")
    assert source.changes(mark).threads in (None, {"e"})


def test_a_batch_holds_what_the_source_does(store):
    _, source = store
    batch = source.batch(["a", "c"])
    assert [*batch.heads()] == [head for head in source.heads() if head[0] in "ac"]
    ids = [key for key, _ in source.links("c", "")]
    assert batch.links("c", "") == source.links("c", "")
    assert batch.metadata("c", "", ids) == source.metadata("c", "", ids)
    assert sorted(batch.writes("c", "", ids[:2])) == sorted(source.writes("c", "", ids[:2]))


def test_the_list_is_whole_after_its_first_page_was_deleted(store, monkeypatch):
    saver, source = store
    monkeypatch.setattr(postgres, "_FIRST_PAGE", 2)
    assert [thread for thread, _ in source.heads()] == [*"dcba"]
    for thread in "cd":
        saver.delete_thread(thread)
    run(saver, "a")
    assert [thread for thread, _ in source.heads()] == [*"ab"]
