"""The rules that stand in for the report demo's two models.

Each decides from its messages alone, so an edited call or result changes the report.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from forkpoint.demos.offline import Call, OfflineModel, call

_HOSTS = re.compile(r"\b(?:Alder|Birch|Cedar|Dogwood)\b", re.IGNORECASE)
_PLAN = re.compile(r"(\w+) (\w+): \$(\d+) a month for ([1-9]\d*) GB")
_TODOS = ("Research each host's plans", "Rank the plans", "Write the report", "Mail it to the team")
_REPORT = "/report.md"
_TRIES = 5


def _request(messages: Sequence[BaseMessage]) -> tuple[list[str], dict[str, list[BaseMessage]]]:
    """The hosts in the last human message, and each tool's results since then."""
    hosts: list[str] = []
    tools: dict[str, str] = {}
    results: dict[str, list[BaseMessage]] = {}
    for message in messages:
        if message.type == "human":
            hosts, results = [*dict.fromkeys(map(str.title, _HOSTS.findall(message.text)))], {}
        tools |= {each["id"]: each["name"] for each in getattr(message, "tool_calls", ())}
        if name := tools.get(getattr(message, "tool_call_id", "")):
            results.setdefault(name, []).append(message)
    return hosts, results


def _rows(result: BaseMessage, *columns: str) -> list[dict[str, Any]]:
    """The rows with these columns. An error, or a result that somebody typed, may have none."""
    try:
        data = json.loads(result.text)
    except ValueError:
        return []
    rows = data.get("results") if isinstance(data, dict) else data
    if not isinstance(rows, list):
        return []
    return [row for row in rows if isinstance(row, dict) and row.keys() >= {*columns}]


class ResearcherModel(OfflineModel):
    def decide(self, messages: Sequence[BaseMessage], settings: Mapping[str, Any]) -> str | list[Call]:
        hosts, results = _request(messages)
        if not hosts:
            return "The task names no host that I know."
        if "web_search" not in results:
            return [call("web_search", query=f"{hosts[0]} hosting prices")]
        pages, tries = _rows(results["web_search"][-1], "url"), results.get("read_prices", [])
        if tries and (plans := _rows(tries[-1], "plan", "dollars", "gb")):
            return " ".join(
                f"{hosts[0]} {p['plan']}: ${p['dollars']} a month for {p['gb']} GB." for p in plans
            )
        if pages and len(tries) < _TRIES:
            return [call("read_prices", url=pages[0]["url"])]
        return f"I could not get {hosts[0]}'s prices."


def _todos(done: int) -> Call:
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(_TODOS)
    return call(
        "write_todos", todos=[{"content": c, "status": s} for c, s in zip(_TODOS, statuses, strict=False)]
    )


def _verdict(hosts: Sequence[str], plans: Sequence[dict[str, Any]]) -> str:
    said = [f"The cheapest plan is {p['host']} {p['plan']}, at ${p['dollars']} a month." for p in plans[:1]]
    said += [f"{host}'s prices are missing." for host in hosts if all(p["host"] != host for p in plans)]
    return " ".join(said)


def _report(hosts: Sequence[str], body: Sequence[str]) -> Call:
    return call(
        "write_file", file_path=_REPORT, content="\n".join([f"# Hosting: {', '.join(hosts)}", "", *body, ""])
    )


class LeadModel(OfflineModel):
    def decide(self, messages: Sequence[BaseMessage], settings: Mapping[str, Any]) -> str | list[Call]:
        hosts, results = _request(messages)
        if not hosts:
            return "I can compare the hosts Alder, Birch, Cedar and Dogwood. Which would you like?"
        if "write_todos" not in results:
            return [_todos(done=0), _report(hosts, ["Prices to follow."])]
        if "task" not in results:
            return [call("task", subagent_type="researcher", description=f"Find {h}'s plans") for h in hosts]
        if "rank_plans" not in results:
            found = _PLAN.findall(" ".join(result.text for result in results["task"]))
            rows = [{"host": h, "plan": plan, "dollars": int(d), "gb": int(gb)} for h, plan, d, gb in found]
            return [call("rank_plans", plans=rows)]
        plans = _rows(results["rank_plans"][-1], "host", "plan", "dollars", "gb")
        if len(results["write_todos"]) == 1:
            table = ["| Host | Plan | A month | Storage |", "|---|---|---|---|"]
            table += [f"| {p['host']} | {p['plan']} | ${p['dollars']} | {p['gb']} GB |" for p in plans]
            return [_report(hosts, [_verdict(hosts, plans), "", *table]), _todos(done=3)]
        if "send_report" not in results:
            return [call("send_report", to="team@example.org", file_path=_REPORT)]
        mailed = results["send_report"][-1]
        if getattr(mailed, "status", "") == "error":
            return f"{_verdict(hosts, plans)} The report is in {_REPORT}, and was not sent."
        if len(results["write_todos"]) == 2:
            return [_todos(done=4)]
        return f"{_verdict(hosts, plans)} {mailed.text}"
