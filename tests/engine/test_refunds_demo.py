"""The refunds demo goes wrong as its lesson says, and its model reads the request."""

from collections import Counter

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from forkpoint.demos import catalog, refunds
from forkpoint.demos.refunds_model import UnreliableModel
from forkpoint.project import demo_targets

COMPLAINT = "My blender from order 2041 broke. I want my money back."


def policies(system=refunds.PROMPT, tools=refunds.TOOLS, **parameters):
    before = refunds.graph.invoke({"messages": [HumanMessage(COMPLAINT)]})["messages"][:3]
    model = UnreliableModel().bind_tools(tools, **parameters)
    replies = [model.invoke([SystemMessage(system), *before]) for _ in range(100)]
    return Counter(reply.tool_calls[0]["args"]["name"] for reply in replies)


def test_the_seeded_thread_makes_a_wrong_refund_long_after_reading_the_wrong_policy(debug):
    debugger = debug(next(target for target in demo_targets() if target.name == "refunds"))
    catalog.seed_demo(debugger)
    end = debugger.threads()[0].snapshot().values
    calls = [call for message in end["messages"] if message.type == "ai" for call in message.tool_calls]
    assert [call["name"] for call in calls][1:] == ["read_policy", "check_customer", "open_case", "refund"]
    assert (calls[1]["args"], end["refunded"]) == ({"name": "standard"}, 89)


def test_the_system_prompt_the_tools_and_the_temperature_change_the_rate():
    assert 40 < policies()["standard"] < 60
    assert 15 < policies(refunds.PROMPT.rpartition("\n")[0])["standard"] < 35
    assert policies(f"{refunds.PROMPT} Read the policy of the order's category.") == {"clearance": 100}
    tools = [*map(convert_to_openai_tool, refunds.TOOLS)]
    tools[1]["function"]["description"] = "Read the policy for the order's category."
    assert policies(tools=tools) == {"clearance": 100}
    assert policies("Help.", temperature=0) == {"clearance": 100}


@pytest.mark.parametrize(
    ("said", "reply"),
    [("Hello", "Which order"), ("Order 999", "There is no order 999"), ("Order 2042", "refunded $35")],
)
def test_other_messages_get_a_fitting_reply(said, reply):
    assert reply in refunds.graph.invoke({"messages": [said]})["messages"][-1].text
