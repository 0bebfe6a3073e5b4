"""Names that a script gives the Python API are read as people type them."""

from typing import Literal, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from forkpoint.errors import ForkpointError


class State(TypedDict):
    count: int


def choose(state) -> Command[Literal["left", "right"]]:
    return Command(goto="left")


@pytest.fixture
def thread(debug):
    builder = StateGraph(State).add_node(choose).add_edge(START, "choose")
    graph = builder.add_node("left", lambda _: None).add_node("right", lambda _: None).compile()
    return debug(graph).start({"count": 0}).thread


def test_goto_takes_one_name_as_it_takes_a_list(thread):
    before = thread.snapshot(thread.steps_of("choose")[0].parent_id)
    assert before.act_as("choose", goto="right").next == ("right",)


def test_steps_of_a_node_in_any_letter_case(thread):
    assert thread.steps_of(" Left ") == thread.steps_of("left") != []


def test_a_node_that_never_ran_has_no_steps(thread):
    assert thread.steps_of("right") == []
    with pytest.raises(ForkpointError, match="no node `rigth`"):
        thread.steps_of("rigth")


def test_totals_in_any_letter_case(thread):
    pytest.importorskip("pandas")
    assert thread.totals(" Node ").index.name == "node"
    with pytest.raises(ForkpointError, match="not by 'nodes'"):
        thread.totals("nodes")


def test_a_path_in_the_home_of_no_user_is_only_a_missing_file(debug):
    with pytest.raises(ForkpointError, match="no file"):
        debug("~no-such-user/agent.py:graph")
    with pytest.raises(ForkpointError, match="no file"):
        debug(db="~no-such-user/app.sqlite")
