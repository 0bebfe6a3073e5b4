"""What a server's runs tell that its snapshots do not: their settings, and the answers to questions."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from forkpoint.pregel import layout
from forkpoint.sources.agent_server.history import Json
from forkpoint.sources.source import RunSettings

_SERVERS_OWN = {"run_id", "thread_id", "cron_id"}
_SERVERS_PREFIXES = ("__", "langgraph_", "checkpoint_", "langsmith-")
_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_MOST_QUESTIONS = 1000


def settings_of(run: Json) -> RunSettings:
    given = run.get("kwargs") or {}
    context = given.get("context") or {}
    configurable = {
        name: value
        for name, value in ((given.get("config") or {}).get("configurable") or {}).items()
        if name not in _SERVERS_OWN and not name.startswith(_SERVERS_PREFIXES) and name not in context
    }
    return RunSettings(dict(context), configurable)


def resumes(runs: Sequence[Json], after: object, later: Sequence[object], root_id: str) -> list[Any]:
    """What was said to a step, in order.

    Run `after` made its checkpoint. `later` has the run that completed the step, if one did, and else those
    that made other checkpoints since. `root_id` is the root graph's checkpoint that holds the step.
    """
    ids = [run["run_id"] for run in runs]
    said = []
    for run in runs[ids.index(after) + 1 :] if after in ids and after not in later else ():
        given = run.get("kwargs") or {}
        aimed_at = ((given.get("config") or {}).get("configurable") or {}).get("checkpoint_id")
        resume = (given.get("command") or {}).get("resume")
        if resume is not None and aimed_at in (None, root_id) and run["status"] != "pending":
            said.append(resume)
        if run["run_id"] in later:
            break
    return said


def position_of(task_ns: str, interrupt_ids: Sequence[str]) -> int | None:
    """How many questions the task asked before its latest. None if it only passes on a subgraph's."""
    positions = range(_MOST_QUESTIONS) if interrupt_ids else ()
    return next((n for n in positions if layout.interrupt_id(task_ns, n) in interrupt_ids), None)


def answers(said: Sequence[Any], task_ns: str, count: int) -> list[Any] | None:
    """The task's first `count` answers, or None where the runs leave them in doubt."""
    by_id = {key: value for each in said if _is_by_id(each) for key, value in each.items()}
    bare = [each for each in said if not _is_by_id(each)]
    ids = [layout.interrupt_id(task_ns, position) for position in range(count)]
    lacking = [key for key in ids if key not in by_id]
    if lacking and len(lacking) != len(bare):
        return None
    by_id |= dict(zip(lacking, bare, strict=False))
    return [by_id[key] for key in ids]


def answers_to_one_id(said: Sequence[Any], task_ns: str) -> list[Any]:
    """Where all of a task's questions have the same id, only the runs tell how many were answered."""
    key = layout.interrupt_id(task_ns, 0)
    own = [each for each in said if not _is_by_id(each) or key in each]
    if any(_is_by_id(each) and each.keys() != {key} for each in said):
        # Other tasks asked too, so an answer without an id is known to be this one's only if it has no other.
        own = [*filter(_is_by_id, own)] or own
    return [each[key] if _is_by_id(each) else each for each in own]


def _is_by_id(resume: Any) -> bool:
    return isinstance(resume, Mapping) and bool(resume) and all(map(_INTERRUPT_ID.fullmatch, resume))
