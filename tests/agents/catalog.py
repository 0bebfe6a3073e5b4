"""Each agent, and how its own app runs it: with plain LangGraph, and no Forkpoint."""

import asyncio
import importlib
from dataclasses import dataclass, replace
from functools import partial

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command
from langgraph_sdk import get_sync_client

REQUEST = {"messages": [{"role": "user", "content": "Please see to it."}]}
APPROVAL = {"decisions": [{"type": "approve"}]}


@dataclass(frozen=True)
class Agent:
    reference: str
    builder: str = "build"
    """The function beside it that makes the graph from `model(role=, turns=)`."""
    is_async: bool = False
    answers: tuple = ()
    """What the app's user says to each question."""
    built: object = None

    @property
    def graph(self):
        module, _, variable = self.reference.partition(":")
        return self.built or getattr(importlib.import_module(module), variable)

    def build(self, model):
        return getattr(importlib.import_module(self.reference.partition(":")[0]), self.builder)(model)

    def on(self, providers, api="chat", folder=None, **settings):
        """This agent on a real client of the loopback server, which follows the same script.

        With a `folder`, its `reference` is a file there that another process can load.
        """
        agent = replace(self, built=self.build(partial(providers.chat_model, api, **settings)))
        if folder is None:
            return agent
        path = folder / "on_providers.py"
        path.write_text(
            f"from {self.reference.partition(':')[0]} import {self.builder}\n"
            "from providers import chat_model\n\n"
            f"graph = {self.builder}(\n"
            f"    lambda role, turns: chat_model({providers.url!r}, {api!r}, role, **{settings!r})\n)\n"
        )
        return replace(agent, reference=f"{path}:graph")

    def run(self, address, thread="t", inputs=None):
        """Write a thread to a SQLite file or a PostgreSQL database, and give the app's last result."""
        address, config = str(address), {"configurable": {"thread_id": thread}}
        inputs = inputs or [REQUEST, *(Command(resume=answer) for answer in self.answers)]
        is_postgres = address.startswith("postgresql:")

        async def run_async():
            async with (AsyncPostgresSaver if is_postgres else AsyncSqliteSaver).from_conn_string(
                address
            ) as saver:
                await saver.setup()
                graph = self.graph.copy({"checkpointer": saver})
                return [await graph.ainvoke(each, config) for each in inputs][-1]

        if self.is_async:
            return asyncio.run(run_async())
        with (PostgresSaver if is_postgres else SqliteSaver).from_conn_string(address) as saver:
            saver.setup()
            graph = self.graph.copy({"checkpointer": saver})
            return [graph.invoke(each, config) for each in inputs][-1]

    def run_on_server(self, url, name):
        """Write a thread on an Agent Server that has this agent under `name`, and give its id."""
        with get_sync_client(url=url, api_key=None) as client:
            thread = client.threads.create()["thread_id"]
            client.runs.wait(thread, name, input=REQUEST)
            for answer in self.answers:
                client.runs.wait(thread, name, command={"resume": answer})
        return thread


AGENTS = {
    "sync": Agent("agents.middleware:with_sync", "build_sync"),
    "async": Agent("agents.middleware:with_async", "build_async", is_async=True),
    "approval": Agent("agents.middleware:with_approval", "build_approval", answers=(APPROVAL,)),
    "deep": Agent("agents.deep:graph"),
    "supervisor": Agent("agents.supervisor:graph"),
    "functional": Agent("agents.functional:graph"),
}
