"""Where nothing can run, the fronts are not told what a run would lack."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore

import internals
from forkpoint.pregel import support
from forkpoint.service.records import Place
from forkpoint.service.requests.standing import ReadStanding


def recall(state: MessagesState, *, store: BaseStore):
    return {}


@pytest.mark.parametrize("reason", [None, "This LangGraph is too old."])
def test_a_missing_store_is_named_only_where_a_run_can_start(app, debug, monkeypatch, reason):
    monkeypatch.setattr(support, "why_read_only", lambda folder: reason)
    builder = StateGraph(MessagesState).add_node(recall).add_edge(START, "recall")
    source = app(builder.compile(interrupt_before=["recall"]))
    source.run({"messages": "hi"})
    standing = internals.ask(debug(builder.compile(), source.path), ReadStanding(Place("t")))
    assert (standing.lack is None) == bool(reason)
