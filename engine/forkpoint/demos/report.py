"""An agent that plans, hands research to parallel subagents, writes a report and asks before mailing it.

The hosts and their pages are made up, and two go wrong. Cedar's first page is down, and the researcher
retries it instead of trying the next. Dogwood's has a price that `read_prices` cannot parse.
This is the one demo that needs `langchain`.
"""

import json
from typing import Annotated, Any, NotRequired

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    TodoListMiddleware,
)
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.types import Command

from forkpoint.demos.report_models import LeadModel, ResearcherModel

_MOST_STEPS = 200
"""Each middleware is a step, and LangGraph 1.0 would stop at 25."""
PAGES = {
    "https://alder.example/pricing": "Starter, 9, 20\nTeam, 29, 100",
    "https://birch.example/pricing": "Basic, 12, 50\nPro, 35, 250",
    "https://cedar.example/plans": "Solo, 6, 25\nStudio, 24, 120",
    "https://dogwood.example/pricing": "Small, 8, 10\nEnterprise, contact us, 500",
    "https://dogwood.example/plans": "Small, 8, 10\nLarge, 40, 500",
}
"""Each line is a plan: its name, its dollars a month and its gigabytes."""


@tool
def web_search(query: str) -> str:
    """Search the web."""
    host = next(iter(query.split()), "nobody")
    pages = {"pricing": "Pricing", "plans": "All plans compared", "status": "Service status"}
    results = [
        {
            "title": f"{title} | {host.title()}",
            "url": f"https://{host.lower()}.example/{page}",
            "score": round(0.94 - rank * 0.17, 2),
        }
        for rank, (page, title) in enumerate(pages.items())
    ]
    return json.dumps({"query": query, "results": results})


@tool
def read_prices(url: str) -> str:
    """The plans on a pricing page."""
    if url not in PAGES:
        raise ToolException(f"503 Service Unavailable: {url}. Try again later.")
    rows = [line.split(", ") for line in PAGES[url].splitlines()]
    return json.dumps([{"plan": plan, "dollars": int(price), "gb": int(gb)} for plan, price, gb in rows])


read_prices.handle_tool_error = True

researcher = create_agent(
    ResearcherModel(),
    [web_search, read_prices],
    system_prompt="Find one host's plans, and reply with each plan's price and storage.",
    middleware=[ModelCallLimitMiddleware(run_limit=12)],
    name="researcher",
).with_config(recursion_limit=_MOST_STEPS)
SUBAGENTS = {"researcher": researcher}


@tool
def task(subagent_type: str, description: str) -> str:
    """Hand a task to a subagent, and get its last reply."""
    result = SUBAGENTS[subagent_type].invoke({"messages": [{"role": "user", "content": description}]})
    return str(result["messages"][-1].text)


@tool
def rank_plans(plans: list[dict[str, Any]]) -> str:
    """The plans, cheapest first, with what a gigabyte costs."""
    rows = [plan | {"cents_per_gb": round(100 * plan["dollars"] / plan["gb"])} for plan in plans]
    return json.dumps(sorted(rows, key=lambda row: row["dollars"]))


@tool
def send_report(to: str, file_path: str) -> str:
    """Mail a file. The demo only says that it did."""
    return f"Sent {file_path} to {to}."


@tool
def write_file(file_path: str, content: str, call_id: Annotated[str, InjectedToolCallId]) -> Command[Any]:
    """Create or replace a file in the agent's state."""
    result = ToolMessage(f"Wrote {file_path}.", tool_call_id=call_id)
    return Command(update={"files": {file_path: content}, "messages": [result]})


def merge_files(files: dict[str, str], written: dict[str, str]) -> dict[str, str]:
    return files | written


class FilesState(AgentState[Any]):
    files: Annotated[NotRequired[dict[str, str]], merge_files]


class FilesMiddleware(AgentMiddleware[FilesState]):
    state_schema = FilesState
    tools = (write_file,)


MIDDLEWARE: list[AgentMiddleware[Any, Any]] = [
    TodoListMiddleware(),
    FilesMiddleware(),
    ModelCallLimitMiddleware(run_limit=20),
    HumanInTheLoopMiddleware({"send_report": True}),
]
graph = create_agent(
    LeadModel(),
    [task, rank_plans, send_report],
    system_prompt="Compare web hosts. Plan first, have each host researched, then write and send a report.",
    middleware=MIDDLEWARE,
    name="report",
).with_config(recursion_limit=_MOST_STEPS)
