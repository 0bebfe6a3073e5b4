"""The functional API's tool loop, as LangGraph's guide builds it from `@task` and `@entrypoint`."""

from langgraph.func import entrypoint, task
from langgraph.graph import add_messages

from agents.model import Scripted, call
from agents.world import balance, pay

TOOLS = {each.name: each for each in (balance, pay)}
TURNS = [[call("balance", account="a")], [call("pay", amount=70)], [call("balance", account="a")], "Paid"]


@task
def use(tool_call):
    return TOOLS[tool_call["name"]].invoke(tool_call)


def build(model):
    teller = model(role="teller", turns=TURNS).bind_tools([*TOOLS.values()])

    @task
    def ask(messages):
        return teller.invoke(messages)

    @entrypoint()
    def graph(request: dict):
        messages = add_messages([], request["messages"])
        while True:
            reply = ask(messages).result()
            results = [future.result() for future in [*map(use, reply.tool_calls)]]
            messages = add_messages(messages, [reply, *results])
            if not results:
                return {"messages": messages}

    return graph


graph = build(Scripted)
