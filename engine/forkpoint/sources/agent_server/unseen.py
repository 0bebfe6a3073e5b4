"""The keys and the writes that a server leaves out, and what can be told of them all the same."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from langgraph.channels import EphemeralValue, UntrackedValue

from forkpoint.graphs import schema
from forkpoint.graphs.program import Graph
from forkpoint.pregel import layout
from forkpoint.sources.agent_server.history import History
from forkpoint.sources.agent_server.steps import Step, Task
from forkpoint.values.codec import Codec
from forkpoint.values.diff import same


def hidden_keys(graph: Graph, reader: Graph, history: History) -> list[str]:
    """The keys of a subgraph that may hold a value, and that the graph it was read with lacks."""
    return [
        name
        for name, spec in schema.state_channels(graph).items()
        if name not in reader.channels and not isinstance(spec, EphemeralValue | UntrackedValue)
        if not _is_unused(name, history)
    ]


def _is_unused(name: str, history: History) -> bool:
    """`create_agent` writes its response only at its end, and notes edited calls only if one was edited."""
    if name == "hitl_edited_tool_calls" and history.runs:
        return '"edit"' not in json.dumps([(run.get("kwargs") or {}).get("command") for run in history.runs])
    return name == "structured_response"


def infer_updates(before: Step, after: Step, ran: Sequence[Task], graph: Graph | None, codec: Codec) -> None:
    """Of the tasks that finished with no result on the server, the first gets what no other explains."""
    silent = [task for task in ran if task.updates is None]
    explained = {name for task in ran for name, _ in task.updates or ()}
    for task in silent:
        task.is_inferred, task.updates = True, []
    if not silent:
        return
    specs = graph.channels if graph else {}
    silent[0].updates = updates = [
        (name, _update(specs.get(name), before.values.get(name), value, codec))
        for name, value in after.state.items()
        if name not in explained and not same(value, before.values.get(name, schema.NOTHING))
    ]
    if any(layout.is_unknown(value) for _, value in updates):
        before.gaps.append(f"what `{silent[0].node}` wrote")


def _update(spec: Any, old: Any, new: Any, codec: Codec) -> Any:
    """An update that takes the channel from one value to the other."""
    if not old or not schema.reducer_name(spec):
        return new
    guesses = [new]
    if type(old) is type(new) is list:
        guesses.insert(0, new[len(old) :])
    elif type(old) is type(new) is dict:
        guesses.insert(0, {k: v for k, v in new.items() if not same(v, old.get(k, schema.NOTHING))})
    elif type(old) in (int, float) and type(new) in (int, float):
        guesses.insert(0, new - old)
    for guess in guesses:
        # The user's reducer may raise anything on an update of the wrong shape.
        with contextlib.suppress(Exception):
            channel = spec.from_checkpoint(codec.copy(old, runnable=True))
            channel.update([codec.copy(guess, runnable=True)])
            if same(codec.freeze(channel.get()), new):
                return guess
    return layout.UNKNOWN
