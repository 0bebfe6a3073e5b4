"""A `deepagents` agent with files, todos, and two subagents of one shape that differ in prompt and tools."""

from importlib.metadata import version

from deepagents import create_deep_agent
from langchain.agents.middleware import TodoListMiddleware
from packaging.version import Version

from agents.model import Scripted, call
from agents.world import restart, search


def _todos(status):
    steps = ("research", "check the service", "write the report")
    return call("write_todos", todos=[{"content": step, "status": status} for step in steps])


researcher = {
    "name": "researcher",
    "description": "Researches a topic.",
    "system_prompt": "You research.",
    "tools": [search],
    "model": Scripted(
        role="researcher",
        turns=[
            [call("search", query="CDC")],
            [call("write_file", file_path="/notes.md", content="notes on CDC")],
            "Researched",
        ],
    ),
}
ops = {
    "name": "ops",
    "description": "Looks after services.",
    "system_prompt": "You operate.",
    "tools": [search, restart],
    "model": Scripted(
        role="ops",
        turns=[
            [call("search", query="CDC"), call("restart", service="kafka")],
            [call("write_file", file_path="/ops.md", content="kafka is down")],
            "Operated",
        ],
    ),
}
lead = Scripted(
    role="lead",
    turns=[
        [_todos("pending")],
        [
            call("task", subagent_type="researcher", description="research CDC"),
            call("task", subagent_type="ops", description="check kafka"),
        ],
        [call("write_file", file_path="/report.md", content="the report"), _todos("completed")],
        "Reported",
    ],
)
# Before 0.7 a deep agent has its to-do list already.
todos = [TodoListMiddleware()] if Version(version("deepagents")) >= Version("0.7") else []
graph = create_deep_agent(lead, subagents=[researcher, ops], middleware=todos)


def build(model):
    def like(scripted):
        return model(role=scripted.role, turns=scripted.turns)

    subagents = [each | {"model": like(each["model"])} for each in (researcher, ops)]
    return create_deep_agent(like(lead), subagents=subagents, middleware=todos)
