"""A factory builds each thread's own graph, from the config and context that the app had."""

import contextlib
import sys
from pathlib import Path

import pytest
from langchain_core.runnables import RunnableConfig
from langgraph_sdk.runtime import ServerRuntime

import internals
from forkpoint import GraphLoadError
from graphs import build
from runs_of_apps import past, ran, said


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def tiered(tier):
    edges = "start>a a>perks perks>lounge lounge>gift" if tier == "gold" else "start>a"
    return build(edges, {"a": lambda _: {"log": [tier]}}).compile()


def by_default(config):
    return tiered(config["configurable"].get("tier", "free"))


def by_key(runtime_config: RunnableConfig):
    return tiered(runtime_config["configurable"]["tier"])


def by_metadata(config, /):
    return tiered(config["metadata"]["tier"])


def by_thread(config):
    return tiered(config["configurable"]["thread_id"])


@contextlib.asynccontextmanager
async def by_context(server: ServerRuntime):
    yield tiered(server.execution_runtime.context.tier)


@pytest.mark.parametrize("factory", [by_default, by_key, by_metadata, by_thread, by_context])
def test_a_factory_builds_each_threads_own_graph(debug, app, factory):
    logs = {
        tier: ran(app, tiered(tier), {"tier": tier}, tier).history()[-1].values for tier in ("gold", "free")
    }
    debugger = debug(factory, "app.sqlite")
    assert [(thread.id, thread.status) for thread in debugger.threads()] == [
        ("free", "done"),
        ("gold", "done"),
    ]
    assert {verdict.outcome for verdict in debugger.check(["a", "gift"])} == {"same"}
    assert "gift" in internals.nodes(debugger)
    for tier, values in logs.items():
        assert past(debugger, tier).run().values == values


def test_a_factory_follows_changed_settings_and_each_turns_own(debug, app):
    ran(app, tiered("free"), {"tier": "free"})
    ran(app, tiered("gold"), {"tier": "gold"})
    start = past(debug(by_default, "app.sqlite"))
    assert start.run().values["log"] == ["free"]
    start.thread.configure(configurable={"tier": "silver"})
    assert start.run().values["log"] == ["silver"]


def test_a_saved_test_calls_the_factory_with_the_threads_config(debug, app):
    ran(app, build("start>a a>gold").compile(), {"tier": "gold"})
    Path("tiers.py").write_text(
        "from graphs import build\n"
        "def made(config): return build('start>a a>' + config['configurable']['tier']).compile()"
    )
    debugger = debug("tiers.py:made", "app.sqlite")
    code = {"__file__": "test_it.py"}
    exec(debugger.thread("t").snapshot()._as_test(), code)
    assert "gold" in code["graph"].nodes


def test_a_factory_that_lacks_a_value_says_how_to_give_it(debug):
    debugger = debug(by_key)
    with pytest.raises(GraphLoadError, match=r"KeyError: 'tier'.*--configurable"):
        debugger.start({"x": 0})
    assert said(debugger.start({"x": 0}, "t", configurable={"tier": "free"})) == "free"
    assert said(past(debug(by_key)).run()) == "free"


def test_what_a_factory_opens_is_closed(debug):
    held = []

    @contextlib.contextmanager
    def factory(config):
        held.append(config["configurable"]["thread_id"])
        yield tiered("free")
        held.remove(config["configurable"]["thread_id"])

    debugger = debug(factory)
    for _ in range(20):
        debugger.start({"x": 0})
    assert len(held) < 20
    debugger.close()
    assert held == []
