"""A thread is listed and run under the graph that wrote it, and any other graph only shows it."""

import json
import sys
from pathlib import Path
from typing import TypedDict

import pytest
from langchain.agents import create_agent

import internals
from agents.catalog import AGENTS, REQUEST
from agents.model import Scripted
from agents.world import balance, pay
from forkpoint import ForkpointError
from forkpoint.project import targets
from forkpoint_ui.cli import main
from graphs import before, build

TWO_GRAPHS = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    text: str
    total: int

def chain(*names):
    builder = StateGraph(State).add_sequence([(n, lambda state, n=n: {"text": n}) for n in names])
    return builder.add_edge(START, names[0]).compile()

orders, triage = chain("read", "check", "ship"), chain("read", "check", "escalate")
"""
TIERED = f"""{TWO_GRAPHS}
def tiered(config):
    return chain("read", config["configurable"]["tier"])
"""
TWO_AGENTS = """
from langchain.agents import create_agent
from agents.model import Scripted, call
from agents.world import pay, search

teller = create_agent(Scripted(role="teller", turns=[[call("pay", amount=1)], "Paid"]), [pay])
scout = create_agent(Scripted(role="scout", turns=[[call("search", query="x")], "Found"]), [search])
"""


class Ticket(TypedDict, total=False):
    text: str
    label: str
    urgency: int
    owner: str


class Order(TypedDict, total=False):
    text: str
    total: int


TICKET = {"text": "help", "label": "billing", "urgency": 2, "owner": "sam"}
TRIAGE = build("start>read read>route", {"read": lambda _: TICKET, "route": lambda _: {}}, Ticket).compile()
ORDERS = build(
    "start>read read>ship", {"read": lambda _: {"total": 1}, "ship": lambda _: {}}, Order
).compile()


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def ids(debugger, **options):
    return [thread.id for thread in debugger.threads(**options)]


def written(app, source, **inputs):
    """Run each named graph of the source once, into one database, as the thread of that name."""
    Path("bureau.py").write_text(source)
    module = {}
    exec(source, module)
    for name, input in inputs.items():
        app(module[name], thread=name).run(input)
    return "app.sqlite"


@pytest.fixture
def shared(app):
    app(TRIAGE, thread="ticket").run({"text": "help"})
    orders = app(ORDERS, thread="order")
    orders.run({"text": "socks"})
    return orders


def test_each_graph_lists_its_own_threads(debug, shared):
    orders = debug(ORDERS, shared.path)
    assert (ids(orders), ids(orders, others=True)) == (["order"], ["ticket"])
    assert ids(orders, search="help") == []
    assert ids(debug(TRIAGE, shared.path)) == ["ticket"]
    assert ids(debug(None, shared.path)) == ["order", "ticket"]
    assert {verdict.thread_id for verdict in orders.check(["read"])} == {"order"}


def test_another_graphs_thread_shows_whole_and_is_never_run_or_applied(debug, shared):
    branch = debug(TRIAGE, shared.path).thread("ticket").snapshot().edit({"urgency": 3})
    orders, digest = debug(ORDERS, shared.path), shared.digest()
    thread = orders.thread("ticket")
    past = before(thread.snapshot(), "read")
    assert thread.snapshot().values == TICKET | {"urgency": 3}
    assert "`label`, `owner`, `urgency`" in str(thread.other_graph)
    for action in (
        past.run,
        lambda: past.edit({"text": "x"}),
        lambda: past.repeat(2),
        thread.snapshot(branch.id).apply_to_source,
        lambda: [*orders.check(["read"], ["ticket"])],
    ):
        with pytest.raises(ForkpointError, match="belongs to another graph"):
            action()
    assert shared.digest() == digest


def test_an_import_of_another_graph_is_not_run(debug, shared):
    file = debug(TRIAGE, shared.path).thread("ticket").export("t.forkpoint")
    thread = debug(ORDERS).import_thread(file)
    assert thread.snapshot().values == TICKET
    with pytest.raises(ForkpointError, match="another graph"):
        before(thread.snapshot(), "read").run()


class Fewer(TypedDict, total=False):
    text: str
    label: str
    urgency: int
    team: str


@pytest.mark.parametrize(
    ("edges", "state"),
    [
        ("start>read read>assign", Ticket),
        ("start>read", Ticket),
        ("start>greet greet>read read>route route>close", Ticket),
        ("start>read read>assign", Fewer),
    ],
    ids=["renamed", "removed", "added", "node and key renamed"],
)
def test_changed_code_is_the_same_graph(debug, shared, edges, state):
    nodes = {name: lambda _: {"label": "new"} for name in edges.replace(">", " ").split() if name != "start"}
    debugger = debug(build(edges, nodes, state).compile(), shared.path)
    assert "ticket" in ids(debugger)
    assert before(debugger.thread("ticket").snapshot(), "read").run().values["label"] == "new"


def test_a_thread_of_rewritten_code_can_be_adopted(debug, shared):
    debug(ORDERS, shared.path).thread("ticket").adopt()
    again = debug(ORDERS, shared.path)
    assert ids(again) == ["order", "ticket"]
    assert before(again.thread("ticket").snapshot(), "read").run().values["total"] == 1


@pytest.mark.parametrize("in_a_project", [False, True])
def test_a_neighbour_that_fits_better_has_the_thread(debug, app, in_a_project):
    db = written(app, TWO_GRAPHS, orders={"text": ""}, triage={"text": ""})
    graph, name = "bureau.py:orders", "bureau:triage"
    if in_a_project:
        Path("first.py").write_text("from bureau import orders as graph")
        graphs = {"orders": "./first.py:graph", "triage": "./bureau.py:triage"}
        Path("langgraph.json").write_text(json.dumps({"graphs": graphs}))
        graph, name = targets(".")[0], "triage"
    debugger = debug(graph, db)
    assert ids(debugger) == ["orders"]
    assert debugger.thread("triage").other_graph.name == name


def test_a_thread_started_here_stays_with_its_graph(debug, app):
    db = written(app, TWO_GRAPHS, orders={"text": ""})
    thread = debug("bureau.py:triage", db).start({"text": ""}, pause_before=["check"]).thread
    assert debug("bureau.py:orders", db).thread(thread.id).other_graph.name == "bureau:triage"


def test_agents_of_one_shape_are_told_apart_by_their_tools(debug, app):
    db = written(app, TWO_AGENTS, teller=REQUEST, scout=REQUEST)
    assert (ids(debug("bureau.py:teller", db)), ids(debug("bureau.py:scout", db))) == (["teller"], ["scout"])


def test_agents_of_one_shape_are_told_apart_by_their_names(debug, app):
    agents = {name: create_agent(Scripted(role=name, turns=["Hi"]), name=name) for name in ("ann", "bob")}
    for name, agent in agents.items():
        app(agent, thread=name).run(REQUEST)
    assert ids(debug(agents["ann"], "app.sqlite")) == ["ann"]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_real_agents_in_one_database(debug, request, kind):
    db = "app.sqlite" if kind == "sqlite" else request.getfixturevalue("new_database")()
    names = ("sync", "deep", "supervisor", "functional")
    for name in names:
        AGENTS[name].run(db, name)
    for name in names:
        assert ids(debug(AGENTS[name].graph, db)) == [name]


def test_an_agent_that_lost_its_middleware_is_the_same_graph(debug):
    AGENTS["async"].run("app.sqlite")
    plain = create_agent(Scripted(role="teller", turns=["Paid"]), [balance, pay])
    assert ids(debug(plain, "app.sqlite")) == ["t"]


def test_real_agents_on_one_server(debug, agents_url):
    names = ("async", "approval", "deep", "supervisor", "functional")
    threads = {name: AGENTS[name].run_on_server(agents_url, name) for name in names}
    for name in names:
        listed = ids(debug(AGENTS[name].graph, agents_url))
        assert [each for each, thread in threads.items() if thread in listed] == [name]


def test_the_command_line_lists_others_and_local_work_apart(debug, app, capsys):
    db = written(app, TWO_GRAPHS, orders={"text": ""}, triage={"text": ""})
    before(debug("bureau.py:orders", db).thread("orders").snapshot(), "ship").edit({"total": 1})

    def printed(*words):
        assert main([words[0], "bureau.py:orders", *words[1:], "--db", db, "--workspace", "workspace"]) == 0
        return capsys.readouterr().out

    own, hint = printed("threads").splitlines()
    assert own.startswith("orders  done (here: ready)")
    assert "--others" in hint
    assert printed("threads", "--others").startswith("triage  bureau:triage  done")
    assert "belongs to the graph `bureau:triage`" in printed("show", "triage")


def test_a_factory_that_fails_for_a_neighbours_thread_does_not_claim_it(debug, app):
    written(app, TIERED, triage={"text": "help"})
    own = app(build("start>read read>gold", {"read": lambda _: {}, "gold": lambda _: {}}, Order).compile())
    own.config["configurable"]["tier"] = "gold"
    own.run({"text": "buy"})
    debugger = debug("bureau.py:tiered", own.path)
    assert ids(debugger) == ["t"]
    assert debugger.thread("triage").other_graph.name == "bureau:triage"


def test_a_factorys_thread_is_found_behind_many_newer_ones_of_a_neighbour(debug, app):
    Path("bureau.py").write_text(TIERED)
    own = app(build("start>read read>gold", {"read": lambda _: {}, "gold": lambda _: {}}, Order).compile())
    own.config["configurable"]["tier"] = "gold"
    own.run({"text": "buy"})
    for number in range(8):
        app(TRIAGE, thread=f"ticket {number}").run({"text": "help"})
    debugger = debug("bureau.py:tiered", own.path)
    assert [*internals.nodes(debugger)] == ["read", "gold"]


def test_a_command_says_which_of_a_projects_graphs_it_took(app, capsys):
    db = written(app, TWO_GRAPHS, triage={"text": ""})
    graphs = {name: f"./bureau.py:{name}" for name in ("orders", "triage")}
    Path("langgraph.json").write_text(json.dumps({"graphs": graphs}))
    assert main(["threads", ".", "--db", db]) == 0
    assert "Using the graph `orders`. For another, pass --name: triage." in capsys.readouterr().err
    assert main(["threads", ".", "--db", db, "--name", "triage"]) == 0
    assert "--name" not in capsys.readouterr().err
