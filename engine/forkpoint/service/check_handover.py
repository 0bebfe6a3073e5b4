"""Passes the newest check to the next engine, since saving a file or stopping a slow node ends this one."""

import json
from dataclasses import replace
from typing import Any

from forkpoint.checking.plan import CheckPlan
from forkpoint.checking.recorded import Planned
from forkpoint.checking.runner import Check
from forkpoint.checking.verdict import Result
from forkpoint.service import wire
from forkpoint.service.checks import Asked, comparison_of
from forkpoint.service.service import Service


def packed(service: Service) -> str:
    asked = service.held(service.latest_check, Asked) if service.latest_check else None
    if asked is None or asked.check is None:
        return ""
    check, plan = asked.check, asked.check.plan
    return json.dumps(
        {
            "id": service.latest_check,
            "request": wire.encode([asked.choice, asked.setup]).decode(),
            "is_stale": asked.is_stale or service.opened.is_stale(),
            "has_read": asked.lacks_store_reads or bool(check.store_reads.answers),
            "allowed": [*plan.allowed],
            "notes": plan.notes,
            "planned": [vars(each) for each in (*(each.planned for each in plan.unchecked), *plan.tasks)],
            "unchecked": len(plan.unchecked),
            "results": [[n, vars(each) | {"planned": None}] for n, each in check.results.copy().items()],
        }
    )


def unpack(service: Service, text: str) -> None:
    stored: dict[str, Any] = json.loads(text)
    planned, unchecked = [Planned(**fields) for fields in stored["planned"]], stored["unchecked"]
    results = {n: replace(Result(**fields), planned=planned[n]) for n, fields in stored["results"]}
    plan = CheckPlan(
        service.opened,
        planned[unchecked:],
        frozenset(stored["allowed"]),
        [results[number] for number in range(unchecked)],
        notes=stored["notes"],
    )
    asked = Asked(service.opened, *wire.decode(stored["request"].encode()))
    asked.check = Check(plan, comparison_of(asked.setup)).ended_with(results)
    asked.lacks_store_reads = stored["has_read"]
    if stored["is_stale"]:
        asked.generation = -1
    service.latest_check = service.hold_as(stored["id"], asked)
