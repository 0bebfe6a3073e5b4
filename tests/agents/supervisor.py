"""A `langgraph-supervisor` team, whose handoffs are tools that return `Command(graph=PARENT)`."""

from langchain.agents import create_agent
from langgraph_supervisor import create_supervisor

from agents.model import Scripted, call
from agents.world import refund, search


def build(model):
    finder = create_agent(
        model(role="finder", turns=[[call("search", query="order 77")], "Found"]), [search], name="finder"
    )
    cashier = create_agent(
        model(role="cashier", turns=[[call("refund", order="77")], "Refunded"]), [refund], name="cashier"
    )
    boss = model(role="boss", turns=[[call("transfer_to_finder")], [call("transfer_to_cashier")], "Closed"])
    return create_supervisor([finder, cashier], model=boss).compile()


graph = build(Scripted)
