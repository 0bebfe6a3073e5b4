"""A node's traceback can be written on each Python."""

import traceback

from langgraph.graph import START, MessagesState, StateGraph

from forkpoint.graphs import tracebacks


def test_a_stack_takes_the_keyword_that_python_3_13_gives_it():
    stack = tracebacks._Stack(traceback.extract_stack(limit=1))
    assert "stack = tracebacks._Stack(" in "".join(stack.format(colorize=False))


def test_a_threads_timeout_keeps_its_frames_and_its_cause(debug):
    def fetch(state):
        raise TimeoutError("slow") from OSError("no route")

    graph = StateGraph(MessagesState).add_node(fetch).add_edge(START, "fetch").compile()
    shown = debug(graph).start({"messages": []}).traceback
    assert " in fetch: `raise TimeoutError" in tracebacks.raised_at(shown)
    assert "OSError: no route" in shown
