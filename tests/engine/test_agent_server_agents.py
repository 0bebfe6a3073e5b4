"""A thread on an Agent Server reads, replays and checks as the same thread does from SQLite."""

import datetime
import re

import pytest
from langgraph.types import Command
from langgraph_sdk import get_sync_client

import internals
import served_graphs
from agents.catalog import AGENTS, APPROVAL, REQUEST
from features import cases
from forkpoint import ForkpointError
from forkpoint.sources.agent_server.history import History
from graphs import before, snapshots
from servers import agent_server, server_digest

COUNT = {"x": 2}
RUNS = {
    **{
        name: [COUNT]
        for name in ("fan_out", "joins", "deferred", "routed", "commands", "overwriting", "twice")
    },
    "questions": [COUNT, Command(resume="one"), Command(resume="two")],
    "nested_questions": [COUNT, Command(resume="one")],
    "sibling": [COUNT, Command(resume="yes")],
    "memory": [COUNT, {"log": ["again"]}],
    "rich": [{"count": 0}],
    "delegating": [REQUEST],
    "bare_list": [[{"role": "user", "content": "hello"}]],
    "modelled": [COUNT],
}
OTHERS = (
    "commanding_sibling",
    "unseen_keys",
    "charging",
    "remembering",
    "configured_fan_out",
    "failing",
    "two_askers",
    "approving_inside",
    "dated",
)
SUBAGENTS, OWN_IDS = "served history of subagents", "id for each interrupt of a node"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    graphs = {name: f"served_graphs:{name}" for name in (*RUNS, *OTHERS)}
    with agent_server(tmp_path_factory.mktemp("served"), graphs) as address:
        yield address


@pytest.fixture
def client(url):
    with get_sync_client(url=url, api_key=None) as connected:
        yield connected


def graph_of(name):
    graph = getattr(served_graphs, name)
    return graph.compile() if hasattr(graph, "compile") else graph


@pytest.fixture
def served(debug, url, client):
    """Runs a graph on the server, and gives that thread as Forkpoint reads it."""

    def run(name, *inputs, **settings):
        thread = client.threads.create()["thread_id"]
        for each in inputs:
            given = {"command": {"resume": each.resume}} if isinstance(each, Command) else {"input": each}
            client.runs.wait(thread, name, **given, **settings)
        return debug(graph_of(name), url).thread(thread)

    return run


def shape(value):
    """The value with its types, and without the ids, times and tool results that differ between runs."""
    if hasattr(value, "additional_kwargs"):
        return type(value).__name__, shape(vars(value))
    if isinstance(value, dict):
        varying = ("id", "created_at", "modified_at", "receipt", "remaining_steps", "checkpoint_ns")
        varying += ("run_model_call_count",)
        return {key: shape(value[key]) for key in sorted(value, key=str) if key not in varying}
    if isinstance(value, list | tuple):
        return [shape(item) for item in value]
    if isinstance(value, str) and re.search(r"call_|[0-9a-f-]{36}|result|\[-?\d|Paid|^-?\d\d", value):
        return re.sub(r"call_[0-9a-f]{12}|[0-9a-f-]{36}|-?\d+", "N", value)
    return value


def described(each, depth=0):
    yield depth, each.nodes, each.next, shape(each.values)
    yield from ((task.node, shape(task.input), shape(task.output), task.error) for task in each.tasks)
    yield from ((asked.node, shape(asked.value), asked.pending) for asked in each.questions)
    for inside in inner(each):
        yield from described(inside, depth + 1)


def inner(snapshot):
    return [
        each for node in dict.fromkeys(snapshot.next) if node != "__start__" for each in snapshot.inner(node)
    ]


def everywhere(found):
    for each in found:
        yield each
        yield from everywhere(inner(each))


def reading(thread):
    return [line for each in snapshots(thread) for line in described(each)]


@pytest.mark.parametrize("name", cases([name for name in AGENTS if name != "sync"], deep=SUBAGENTS))
def test_an_agent_reads_as_from_sqlite(name, debug, agents_url):
    agent = AGENTS[name]
    agent.run("app.sqlite")
    on_server = debug(agent.graph, agents_url).thread(agent.run_on_server(agents_url, name))
    assert reading(on_server) == reading(debug(agent.graph, "app.sqlite").thread("t"))


@pytest.mark.parametrize(
    "name", cases(RUNS, delegating=SUBAGENTS, questions=OWN_IDS, nested_questions=OWN_IDS)
)
def test_a_graph_reads_as_from_sqlite(name, debug, app, served):
    own = app(graph_of(name))
    for each in RUNS[name]:
        own.run(each)
    assert reading(served(name, *RUNS[name])) == reading(debug(graph_of(name), own.path).thread("t"))


@pytest.mark.parametrize("name", [name for name, inputs in RUNS.items() if len(inputs) == 1])
def test_a_replay_from_any_step_ends_in_the_servers_state(name, served):
    thread = served(name, *RUNS[name])
    end = shape(thread.snapshot().values)
    for start in [*everywhere(snapshots(thread)[:-1])]:
        assert shape(start.run().values) == end


def test_a_joins_node_that_the_server_lists_a_step_early_runs_once(served, monkeypatch):
    told = History.snapshots

    def saved_late(history, ns):
        found = told(history, ns)
        for each in found:
            if [task["name"] for task in each["tasks"]] == ["b2"]:
                each["tasks"].append(
                    {"id": "early", "name": "c", "path": ["__pregel_pull", "c"], "result": None}
                )
        return found

    monkeypatch.setattr(History, "snapshots", saved_late)
    start = before(served("joins", COUNT).snapshot(), "b2")
    assert start.run().values["log"] == ["a", "b", "b2", "c", "d"]


@pytest.mark.parametrize("name", RUNS)
def test_check_finds_no_difference(name, debug, url, served):
    thread, debugger = served(name, *RUNS[name]), debug(graph_of(name), url)
    verdicts = [*debugger.check(internals.nodes(debugger), [thread.id], allow="*")]
    assert verdicts
    assert [(v.node, v.outcome, v.changes, v.detail) for v in verdicts if v.outcome != "same"] == []


def test_the_answers_come_from_the_threads_runs(served):
    asking = before(served("questions", *RUNS["questions"]).snapshot(), "ask")
    assert [question.answer for question in asking.questions] == ["one", "two"]


@pytest.mark.parametrize("name", ["questions", "nested_questions"])
def test_a_second_question_is_answered_after_the_first_answer(served, name):
    log = served(name, COUNT, Command(resume="one")).snapshot().answer("two").values["log"]
    assert log[log.index("one") + 1] == "two"


@pytest.mark.needs("id for each interrupt of a node")
def test_a_copied_thread_has_no_runs_so_its_second_question_is_refused(served, client, debug, url):
    copy = client.threads.copy(served("questions", COUNT, Command(resume="one")).id)
    with pytest.raises(ForkpointError, match="earlier answers"):
        debug(graph_of("questions"), url).thread(copy["thread_id"]).snapshot().answer("two")


@pytest.mark.needs(SUBAGENTS)
def test_a_subagents_question_is_answered_though_the_root_graph_lacks_its_node(served, effects):
    waiting = served("approving_inside", REQUEST).snapshot()
    assert [question.node for question in waiting.questions] == ["tools:HumanInTheLoopMiddleware.after_model"]
    assert waiting.answer(APPROVAL).values["messages"][-1].text == "Done: Settled: refunded 77"
    assert effects == ["refund 77"]


def test_answers_given_by_id_reach_their_own_tasks(served, client, debug, url):
    waiting = served("two_askers", COUNT).snapshot()
    for question in reversed(waiting.questions):
        client.runs.wait(
            waiting.thread.id, "two_askers", command={"resume": {question.id: question.node * 2}}
        )
    past = debug(graph_of("two_askers"), url).thread(waiting.thread.id).snapshot(waiting.id)
    assert [(question.node, question.answer) for question in past.questions] == [("a", "aa"), ("b", "bb")]


def test_a_finished_sibling_of_a_paused_task_still_leads_on(served):
    assert served("sibling", COUNT).snapshot().answer("yes").values["log"] == ["yes", "pay", "ship"]


def test_an_entrypoint_has_its_input_and_what_it_returned_before(served):
    thread = served("charging", COUNT, Command(resume="a"), {"x": 5}, Command(resume="b"))
    second = [each for each in snapshots(thread) if each.next][-1]
    assert second.run().answer("c").values == {"paid": 7, "ok": "c"}


def test_a_paused_entrypoint_does_not_repeat_its_tasks_unasked(served):
    waiting = served("charging", COUNT).snapshot()
    with pytest.raises(ForkpointError, match="results of the @task functions"):
        waiting.answer("a")
    assert waiting.run(replay_all=True).answer("a").values == {"paid": 2, "ok": "a"}


def test_a_finished_siblings_command_is_not_guessed(served):
    with pytest.raises(ForkpointError, match="where `pay`, which has finished, leads"):
        served("commanding_sibling", COUNT).snapshot().answer("yes")


@pytest.mark.needs(SUBAGENTS)
def test_a_key_that_the_server_hides_is_said_to_be_and_can_be_given(served):
    polishing = before(served("unseen_keys", COUNT).snapshot(), "hire").inner("hire")[2]
    assert (polishing.next, polishing.values) == (("polish",), {"draft": "(not given out by the server)"})
    with pytest.raises(ForkpointError, match="does not give out `draft` inside `hire`"):
        polishing.run()
    assert polishing.edit({"draft": "b"}).run().values["log"] == ["b!"]


def test_a_router_that_could_do_more_than_look_is_asked_only_for_a_run(served):
    sending = before(served("configured_fan_out", COUNT).snapshot(), "work", "work")
    assert {task.input for task in sending.tasks} == {"(not given out by the server)"}
    assert sending.run().values["log"] == ["plan", 0, 1]


def test_check_skips_what_it_cannot_rerun_or_compare(served, debug, url):
    thread = served("configured_fan_out", COUNT)
    verdicts = debug(graph_of("configured_fan_out"), url).check("*", [thread.id])
    assert [(each.outcome, "the server" in each.detail) for each in verdicts] == [("skipped", True)] * 3


def test_a_history_that_the_server_itself_cannot_read_is_not_shown_as_empty(served):
    # Only older servers fail on a date in a Pydantic state.
    try:
        assert served("dated", COUNT).snapshot().values["due"] == datetime.date(2027, 1, 2)
    except ForkpointError as error:
        assert re.search(r"fails to read this thread's history .* due", str(error))


def test_a_failure_shows_on_its_step(served):
    end = served("failing", COUNT, raise_error=False).snapshot()
    assert (end.status.name, end.next, end.error) == ("failed", ("bad",), "ValueError('no luck')")


def test_a_thread_stored_only_at_each_runs_end_is_answered(served):
    waiting = served("sibling", COUNT, durability="exit").snapshot()
    assert waiting.answer("yes").values["log"] == ["yes", "pay", "ship"]


def test_the_apps_own_update_and_replay_are_branches(served, client, debug, url):
    thread = served("fan_out", COUNT)
    sending = before(thread.snapshot(), "work", "work")
    client.runs.wait(thread.id, "fan_out", checkpoint_id=sending.id)
    client.threads.update_state(thread.id, {"x": 3}, as_node="plan")
    again = debug(graph_of("fan_out"), url).thread(thread.id)
    assert again.snapshot().next == ("work",) * 3
    assert again.snapshot().run().values["log"][-3:] == [0, 1, 2]
    replayed = [each for each in snapshots(again) if each.next == ("work", "work")][-1]
    assert replayed.run().values["log"] == ["plan", 0, 1]


@pytest.mark.needs(SUBAGENTS)
def test_without_the_graph_a_subagents_steps_still_show(debug, agents_url):
    thread = debug(None, agents_url).thread(AGENTS["deep"].run_on_server(agents_url, "deep"))
    delegating = before(thread.snapshot(), "tools", "tools")
    assert {each.metadata["lc_agent_name"] for each in delegating.inner("tools")} == {"researcher", "ops"}


def test_a_replay_has_the_runs_context_and_the_servers_store(served, client, url):
    client.store.put_item(["notes"], "kept", {"text": "kept"})
    thread = served("remembering", COUNT, context={"lang": "de"})
    client.store.delete_item(["notes"], "seen")
    digest = server_digest(url, thread.id)
    end = before(thread.snapshot(), "remember").run()
    assert end.values["log"] == ["de", "kept"]
    assert [(item.key, item.ours) for item in end.store()] == [("kept", False), ("seen", True)]
    assert server_digest(url, thread.id) == digest
