"""The calls of one `ToolNode` run side by side. Each gets its own answers and its own subgraphs."""

import asyncio
import threading
import uuid

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from graphs import before, build, texts

WHERE_CALLS_ARE_KNOWN = [
    "workspace",
    pytest.param("source", marks=pytest.mark.needs("tool call ids in checkpoints")),
]


class Race:
    """Makes the tools get to their work in the order of `names`."""

    def __init__(self, names):
        self.set(names)

    def set(self, names):
        self.names, self.done = names, {name: threading.Event() for name in names}

    def tool(self, name, work):
        def run():
            """Do the work."""
            done = self.done
            for earlier in self.names[: self.names.index(name)]:
                assert done[earlier].wait(20)
            try:
                return f"{name}={work(name)}"
            finally:
                done[name].set()

        return StructuredTool.from_function(run, name=name)

    def graph(self, work):
        calls = [{"name": name, "args": {}, "id": f"call {name}"} for name in sorted(self.names)]
        nodes = {
            "model": lambda state: {"messages": [AIMessage("", tool_calls=calls)]},
            "tools": ToolNode([self.tool(call["name"], work) for call in calls]),
        }
        return build("start>model model>tools", nodes, MessagesState).compile()


def answer_all(snapshot, race, orders, reply):
    for order in orders:
        race.set(order)
        question = next(question for question in snapshot.questions if question.pending)
        snapshot = snapshot.answer(reply(question), question.id)
    return texts(snapshot)[2:]


@pytest.mark.parametrize("orders", [["abc"] * 3, ["cba"] * 3, ["bca", "acb", "cab"]])
def test_an_answer_reaches_the_call_that_asked(started, orders):
    race = Race("abc")
    paused = started(race.graph(interrupt), {"messages": ["go"]})
    assert answer_all(paused, race, orders, lambda question: question.value.upper()) == ["a=A", "b=B", "c=C"]


@pytest.mark.parametrize("text", [lambda: "Sure?", uuid.uuid4])
def test_questions_that_are_alike_or_change_are_told_apart_by_their_call(debug, text):
    race = Race("ab")
    paused = debug(race.graph(lambda name: interrupt(text()))).start({"messages": ["go"]})
    answers = answer_all(paused, race, ["ba", "ba"], lambda question: question.note.split("`")[1].upper())
    assert answers == ["a=A", "b=B"]


def test_the_step_says_that_the_app_did_not_record_who_asked(app, debug):
    own = app(Race("ab").graph(lambda name: interrupt("Sure?")))
    own.run({"messages": ["go"]})
    (question,) = debug(own.graph, own.path).thread("t").snapshot().questions
    assert "Several calls here can ask (`a`, `b`)" in question.note


def test_the_only_call_that_can_ask_takes_its_answer_though_the_text_has_changed(started):
    def ask():
        """Ask."""
        return interrupt(uuid.uuid4().hex)

    def look():
        """Look."""
        return "seen"

    calls = [{"name": name, "args": {}, "id": name} for name in ("look", "ask")]
    graph = build("start>tools", {"tools": ToolNode([look, ask])}, MessagesState).compile()
    paused = started(graph, {"messages": [AIMessage("", tool_calls=calls)]})
    assert (paused.questions[0].note, texts(paused.answer("y"))[1:]) == ("", ["seen", "y"])


def test_async_tools_keep_their_answers_apart(debug):
    turns = {"a": 0, "b": 50}

    def asking(name):
        async def ask():
            """Ask."""
            for _ in range(turns[name]):
                await asyncio.sleep(0)
            return f"{name}={interrupt(name)}"

        return StructuredTool.from_function(coroutine=ask, name=name)

    calls = [{"name": name, "args": {}, "id": name} for name in turns]
    graph = build("start>tools", {"tools": ToolNode([*map(asking, turns)])}, MessagesState).compile()
    snapshot = debug(graph).start({"messages": [AIMessage("", tool_calls=calls)]})
    for _ in turns:
        turns["a"], turns["b"] = turns["b"], turns["a"]
        snapshot = snapshot.answer(snapshot.interrupts[0].value.upper())
    assert texts(snapshot)[1:] == ["a=A", "b=B"]


@pytest.mark.parametrize("started", WHERE_CALLS_ARE_KNOWN, indirect=True)
def test_each_call_resumes_its_own_subgraph(started):
    race, ran = Race("ab"), []
    ask = {"ask": lambda state: {"log": [interrupt(state["log"][0])]}}
    inner = build("start>pay pay>ask", ask, calls=ran).compile()
    paused = started(
        race.graph(lambda name: " ".join(inner.invoke({"log": [name]})["log"])), {"messages": ["go"]}
    )
    answers = answer_all(paused, race, ["ba", "ba"], lambda question: question.value.upper())
    assert (answers, ran) == (["a=a pay A", "b=b pay B"], ["pay", "pay"])


@pytest.mark.parametrize("started", WHERE_CALLS_ARE_KNOWN, indirect=True)
def test_an_edit_inside_one_calls_subgraph_leaves_the_other_alone(started):
    race, ran = Race("ab"), []
    inner = build("start>pay", calls=ran).compile()
    end = started(
        race.graph(lambda name: " ".join(inner.invoke({"log": [name]})["log"])), {"messages": ["go"]}
    )
    first = next(each for each in before(end, "tools").inner("tools") if each.values["log"] == ["a"])
    race.set("ba")
    assert (texts(first.edit({"log": ["X"]}).run())[2:], len(ran)) == (["a=X pay", "b=b pay"], 3)


def test_a_run_does_not_pause_while_a_call_beside_the_question_is_at_work(debug):
    paid = []

    async def ask():
        """Ask."""
        return interrupt("Sure?")

    async def pay():
        """Pay."""
        await asyncio.sleep(0.3)
        paid.append(True)

    calls = [{"name": name, "args": {}, "id": name} for name in ("ask", "pay")]
    graph = build("start>tools", {"tools": ToolNode([ask, pay])}, MessagesState).compile()
    paused = debug(graph).start({"messages": [AIMessage("", tool_calls=calls)]})
    assert (paused.status.name, paid) == ("paused", [True])
