"""Every agent on every store: an unchanged replay from any step is the app's own run, and harms nothing."""

import hashlib
from dataclasses import dataclass

import psycopg
import pytest
from langchain_core.messages import BaseMessage
from langgraph_sdk import get_sync_client

import internals
from agents.catalog import AGENTS
from servers import server_digest

# An Agent Server runs every graph with `astream`, so it cannot run sync middleware itself.
PAIRS = [
    (name, store)
    for store in ("sqlite", "postgres", "server")
    for name in AGENTS
    if (name, store) != ("sync", "server")
]


@dataclass
class Source:
    address: str
    thread: str
    result: dict
    """The state that the app ended in."""
    digest: object


def postgres_digest(address):
    with psycopg.connect(address) as connection:
        tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
        return [sorted(connection.execute(f"SELECT t::text FROM {name} t").fetchall()) for name in tables]


@pytest.fixture
def source(request, name, store, tmp_path, effects):
    agent = AGENTS[name]
    if store == "server":
        url = request.getfixturevalue("agents_url")
        thread = agent.run_on_server(url, name)
        with get_sync_client(url=url, api_key=None) as client:
            result = client.threads.get_state(thread)["values"]
        return Source(url, thread, result, lambda: server_digest(url, thread))
    if store == "postgres":
        address = request.getfixturevalue("new_database")()
        return Source(address, "t", agent.run(address), lambda: postgres_digest(address))
    path = tmp_path / "app.sqlite"
    return Source(path, "t", agent.run(path), lambda: hashlib.sha256(path.read_bytes()).hexdigest())


def comparable(values):
    """Without what differs between any two runs of the app: ids, and where a subagent's steps are kept."""

    def message(item):
        fields = item.model_dump() if isinstance(item, BaseMessage) else item
        calls = [(call["name"], call["args"]) for call in fields.get("tool_calls", ())]
        artifact = {k: v for k, v in (fields.get("artifact") or {}).items() if k != "checkpoint_ns"}
        return fields["type"], fields["content"], fields.get("name"), fields.get("status"), calls, artifact

    shown = {key: values.get(key) for key in ("files", "todos")}
    return shown | {"messages": [*map(message, values["messages"])]}


def every_snapshot(thread):
    def walk(rows):
        for row in rows:
            yield thread.snapshot(row.step.id)
            if row.step.nested:
                yield from walk(internals.rows_inside(thread, row.step.id))

    return [*walk(internals.rows(thread))]


def replayed(snapshot, answers):
    end = snapshot.run()
    for answer in answers:
        if any(question.pending for question in end.questions):
            end = end.answer(answer)
    return end


SERVED_SUBAGENTS = pytest.param("deep", "server", marks=pytest.mark.needs("served history of subagents"))


@pytest.mark.parametrize(
    ("name", "store"), [SERVED_SUBAGENTS if pair == ("deep", "server") else pair for pair in PAIRS]
)
def test_an_unchanged_replay_is_the_apps_own_run(name, store, source, debug, effects):
    agent, before = AGENTS[name], source.digest()
    effects.clear()
    debugger = debug(agent.graph, source.address, context={})
    thread = debugger.thread(source.thread)
    verdicts = [*debugger.check(internals.nodes(debugger), [thread.id])]
    snapshots = every_snapshot(thread)
    assert any(snapshot.path for snapshot in snapshots) == (name in ("deep", "supervisor"))

    for snapshot in snapshots:
        end = replayed(snapshot, agent.answers)
        place = snapshot.path, snapshot.nodes, snapshot.next
        assert (end.status.name, end.status.detail) == ("done", ""), (place, end.traceback)
        assert comparable(end.values) == comparable(source.result), place

    assert effects == []
    assert [verdict for verdict in verdicts if verdict.outcome not in ("same", "skipped")] == []
    assert all(verdict.detail.startswith("needs ") for verdict in verdicts if verdict.outcome == "skipped")
    assert any(verdict.outcome == "same" for verdict in verdicts) or name == "functional"
    assert source.digest() == before
