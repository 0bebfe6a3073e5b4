"""What a plan foretells is what its check then does."""

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.prebuilt import ToolNode

from agents.catalog import AGENTS
from agents.model import Scripted, call
from graphs import build
from model_steps import single


@pytest.mark.parametrize("name", ["sync", "supervisor", "functional"])
def test_the_plan_has_the_calls_that_are_made_and_the_tools_that_are_needed(
    debug, name, monkeypatch, effects
):
    AGENTS[name].run("app.sqlite")
    debugger, made, generate = debug(AGENTS[name].graph, "app.sqlite", context={}), [], Scripted._generate
    monkeypatch.setattr(
        Scripted, "_generate", lambda *given, **more: made.append(1) or generate(*given, **more)
    )
    effects.clear()
    plan = debugger.plan_check("*")
    assert made == []
    assert {*plan.needs} >= {*plan.run().wait().needs} != set()
    assert effects == []

    made.clear()
    plan = debugger.plan_check("*", allow=plan.needs)
    check = plan.run().wait()
    assert (plan.needs, check.needs, plan.model_calls) == ([], [], len(made))
    assert (plan.tokens, plan.cost.dollars) == (15 * len(made), None)


def test_a_model_inside_an_allowed_tool_makes_the_cost_unknown(debug, app):
    model = FakeListChatModel(responses=["Short."])

    @tool
    def summarize() -> str:
        """Summarize."""
        return model.invoke("Summarize.").text

    graph = single(ToolNode([summarize]))
    own = app(graph)
    own.run({"messages": [AIMessage("", tool_calls=[call("summarize") | {"id": "1"}])]})
    plan = debug(graph, own.path).plan_check
    assert [plan("node", allow=allow).likely_cost for allow in ("", "summarize")] == [
        "Likely cost: none is recorded",
        "Likely cost: unknown",
    ]


@pytest.mark.parametrize("maker", ["class", "init_chat_model"])
def test_a_node_that_makes_its_own_model_is_checked_by_default(debug, app, maker):
    nodes = {
        "class": lambda state: {"x": state["x"] and FakeListChatModel(responses=["1"]).invoke("?").text},
        "init_chat_model": lambda state: {"x": state["x"] and init_chat_model("none").invoke("?").text},
    }
    graph = build("start>judge", {"judge": nodes[maker]}).compile()
    app(graph).run({"x": 0})
    assert debug(graph, "app.sqlite").plan_check().summary.startswith("1 thread, 1 task")
