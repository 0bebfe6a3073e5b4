"""The model of the refunds demo: rules with one unreliable choice, which policy to read.

It reads its request. The odds of the right policy are:

- certain, if the system prompt or the policy tool's description speaks of the category or of clearance
- about one in two, if the system prompt hurries it
- three in four otherwise

A lower temperature favours the likelier choice, and it calls only the tools that it is offered.
"""

import json
import random
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from langchain_core.messages import BaseMessage

from forkpoint.demos.offline import Call, OfflineModel, call

_SEED = 1670
_HURRY = re.compile(r"\b(quick|fast|hurry|happy)", re.IGNORECASE)
_TIED = re.compile(r"categor|clearance", re.IGNORECASE)
_NO_REFUNDS = re.compile(r"\b(never|no|not|don't)( give| make| any)* refunds?\W*$", re.IGNORECASE)


@lru_cache(maxsize=256)
def _dice(conversation: str | None) -> random.Random:
    """Each conversation has its own dice with one seed, so everybody's first try goes wrong."""
    return random.Random(_SEED)


def _odds_of_care(system: str, policy_tool: Mapping[str, Any], temperature: float) -> float:
    arguments = policy_tool.get("parameters", {}).get("properties", {}).values()
    described = [each.get("description") or "" for each in (policy_tool, *arguments)]
    if any(map(_TIED.search, [system, *described])):
        return 1
    odds = 0.48 if _HURRY.search(system) else 0.75
    return float(1 / (1 + (1 / odds - 1) ** (1 / max(temperature, 0.01))))


def _order(found: str) -> dict[str, Any] | None:
    try:
        order = json.loads(found)
        return {key: order[key] for key in ("price", "category", "customer")}
    except (ValueError, LookupError, TypeError):
        return None


class UnreliableModel(OfflineModel):
    temperature: float = 1

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model_name": self.model_name, "temperature": self.temperature}

    def decide(self, messages: Sequence[BaseMessage], settings: Mapping[str, Any]) -> str | list[Call]:
        asked = max((n for n, message in enumerate(messages) if message.type == "human"), default=None)
        number = None if asked is None else re.search(r"\d{3,}", messages[asked].text)
        if asked is None or number is None:
            return "Which order is this about? For example, 2041."
        system = "\n".join(message.text for message in messages if message.type == "system")
        tools = {tool["function"]["name"]: tool["function"] for tool in settings.get("tools", ())}
        names = {each["id"]: each["name"] for m in messages[asked:] for each in getattr(m, "tool_calls", ())}
        results = {names.get(getattr(m, "tool_call_id", "")): m.text for m in messages[asked:]}

        def is_due(name: str) -> bool:
            return name in tools and name not in results

        if settled := results.get("refund") or results.get("give_credit"):
            return f"Sorry about that. {settled}"
        if is_due("find_order"):
            return [call("find_order", order=number[0])]
        if (order := _order(results.get("find_order", ""))) is None:
            return f"I could not look that up. {results.get('find_order', '')}".strip()
        if is_due("read_policy"):
            temperature = settings.get("temperature", self.temperature)
            odds = _odds_of_care(system, tools["read_policy"], temperature)
            is_careful = _dice(messages[asked].id).random() < odds
            return [call("read_policy", name=order["category"] if is_careful else "standard")]
        if is_due("check_customer"):
            return [call("check_customer", name=order["customer"])]
        if is_due("open_case"):
            return [call("open_case", order=number[0])]
        rules = re.split(r"[.\n]", f"{system}\n{results.get('read_policy', '')}")
        may_refund = "refund" in tools and not any(map(_NO_REFUNDS.search, rules))
        if may_refund or "give_credit" in tools:
            return [call("refund" if may_refund else "give_credit", order=number[0], amount=order["price"])]
        return "I cannot settle this, so a colleague will write to you."
