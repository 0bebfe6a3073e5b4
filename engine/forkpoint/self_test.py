"""Tries Forkpoint's promises on a tiny agent, for a version of LangGraph that no test has seen."""

import tempfile
import threading
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from langsmith import tracing_context

from forkpoint.api.debugger import Debugger
from forkpoint.pregel import support

_PATIENCE_SECONDS = 60


class _State(MessagesState):
    amount: int
    answer: str


class _BrokenPromiseError(Exception):
    pass


def _agent(paid: list[int]) -> Any:
    """Pays through a `ToolNode`, pays from a node of its own, and then asks inside a subgraph."""

    @tool
    def pay(amount: int) -> str:
        """Pay an amount."""
        paid.append(amount)
        return f"paid {amount}"

    def plan(state: _State) -> dict[str, Any]:
        call = {"name": "pay", "args": {"amount": state["amount"]}, "id": "call"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    def tip(state: _State) -> None:
        pay.invoke({"amount": -state["amount"]})

    def ask(state: _State) -> dict[str, Any]:
        return {"answer": interrupt("Anything else?")}

    asking = StateGraph(_State).add_node(ask).add_edge(START, "ask").compile()
    steps: Any = [plan, ("wait", lambda _: None), ("tools", ToolNode([pay])), tip, ("asking", asking)]
    return StateGraph(_State).add_sequence(steps).add_edge(START, "plan").compile(InMemorySaver())


def _expect(promise: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise _BrokenPromiseError(f"{promise} (expected {wanted!r}, found {found!r})")


def _try_promises(workspace: Path) -> None:
    paid: list[int] = []
    graph, config = _agent(paid), {"configurable": {"thread_id": "t"}}
    with tracing_context(enabled=False):
        graph.invoke({"amount": 1}, config, durability="sync")
    stored = [*graph.get_state_history(config)]
    support.exempt(workspace)
    with Debugger(graph, graph.checkpointer, workspace) as debugger:
        thread = debugger.thread("t")
        for state in stored:
            read = thread.snapshot(state.config["configurable"]["checkpoint_id"])
            _expect("history is read wrongly", (read.values, read.next), (state.values, state.next))
        first = thread.snapshot(stored[-2].config["configurable"]["checkpoint_id"])
        _expect("an answer is lost", thread.snapshot().answer("no").values.get("answer"), "no")
        paid.clear()
        replayed = first.run(pause_before=["wait"])
        _expect("a breakpoint is missed", replayed.next, ("wait",))
        _expect(
            "a recorded tool call is not replayed",
            (first.run(pause_before=["tip"]).next, paid),
            (("tip",), []),
        )
        edited = first.edit({"amount": 2})
        _expect("a single step goes too far", edited.run(single_step=True).next, ("wait",))
        held = edited.run()
        _expect("a new tool call is not held", (held.next, paid), (("tools",), []))
        held = held.run()
        _expect("a node's own tool call is not held", (held.next, paid), (("tip",), [2]))
        _expect("a held tool call does not run once", (held.run().next, paid), (("asking",), [2, -2]))
    _expect("the source is written", [*graph.get_state_history(config)] == stored, True)


def first_fault() -> str | None:
    """What goes wrong on this version, if anything does."""
    outcome: list[str | None] = []

    def attempt() -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="forkpoint-", ignore_cleanup_errors=True) as folder:
                _try_promises(Path(folder))
            outcome.append(None)
        except _BrokenPromiseError as error:
            outcome.append(str(error))
        except Exception as error:
            outcome.append(repr(error))

    # On a thread, since on an unknown version a run may never end.
    worker = threading.Thread(target=attempt, name="forkpoint-self-test", daemon=True)
    worker.start()
    worker.join(_PATIENCE_SECONDS)
    return outcome[0] if outcome else "a run did not end"
