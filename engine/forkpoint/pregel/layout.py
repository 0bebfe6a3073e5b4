"""What Forkpoint knows about LangGraph's checkpoint layout: channel names, task ids and namespaces.

Nothing here needs the graph, so it also serves databases opened without one.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from langgraph import types
from langgraph._internal import _constants as names
from langgraph.checkpoint.base.id import UUID, uuid6
from langgraph.types import Send
from xxhash import xxh3_128_hexdigest

from forkpoint.errors import DamagedError
from forkpoint.pregel import packing, task_ids
from forkpoint.sources.rows import Keys

START, END = "__start__", "__end__"
ROOT, TASKS, PREVIOUS = "__root__", names.TASKS, names.PREVIOUS
INTERRUPT, RESUME, ERROR = names.INTERRUPT, names.RESUME, names.ERROR
NO_WRITES, RETURN, NULL_TASK = names.NO_WRITES, names.RETURN, names.NULL_TASK_ID
RESUMING = names.CONFIG_KEY_RESUMING
CONTROL = frozenset({INTERRUPT, RESUME, ERROR, "__error_source_node__"})
"""Writes that say how a task is doing. A task has finished once it has any other write."""
DELTA_COUNTERS = "counters_since_delta_snapshot"
AGENT_NAME, TOOL_CALL_ID = "lc_agent_name", "lc_tool_call_id"
"""Metadata: the named agent that wrote a checkpoint, and the tool call that it ran in."""
UNKNOWN = "(not given out by the server)"
"""Stands for a `Send`'s argument or a value in a checkpoint rebuilt from an Agent Server's history."""
GAPS = "forkpoint_gaps"
"""Where such a checkpoint's metadata says what else it lacks."""

DeltaSnapshot = packing.DeltaSnapshot
NUMBERS_INTERRUPTS = hasattr(types, "_interrupt_id")
"""Whether each of a task's interrupts has an id of its own. Older versions give them all the same."""

_TO = "branch:to:"
_PULL, _PUSH = f"~{names.PULL}, ", f"~{names.PUSH}, "
_GREGORIAN = datetime(1582, 10, 15, tzinfo=UTC)
_TASK_IDS = re.compile(r":[^|]*")
_CHANNELS_REMEMBERED = 4096
"""A timeline asks about the same few names several times for each write."""


def trigger(node: str) -> str:
    """The channel that edges, routers and `Command(goto)` write to make a node pending."""
    return _TO + node


@functools.lru_cache(_CHANNELS_REMEMBERED)
def target(channel: str) -> str | None:
    """The node that a trigger or join channel leads to."""
    return channel.rpartition(":")[2] if channel.startswith(("branch:", "join:", "start:")) else None


def is_unknown(value: Any) -> bool:
    return type(value) is str and value == UNKNOWN


def is_join(channel: str) -> bool:
    return channel.startswith("join:")


def joined(channel: str) -> set[str]:
    """The nodes that a join waits for."""
    return {*channel.split(":")[1].split("+")}


@functools.lru_cache(_CHANNELS_REMEMBERED)
def is_state(channel: str) -> bool:
    if channel.startswith("__"):
        return channel in (ROOT, END, PREVIOUS)
    return target(channel) is None


@functools.lru_cache(_CHANNELS_REMEMBERED)
def state_key(channel: str) -> str:
    """The name under which users see a channel."""
    return {ROOT: "messages", END: "result", PREVIOUS: "previous"}.get(channel, channel)


def is_among(channel: str, keys: Keys) -> bool:
    return keys is None or state_key(channel) in keys


def pull_path(node: str) -> str:
    return _PULL + node


def send_path(index: int) -> str:
    return task_ids.task_path(names.PUSH, index, False)


def pulled_node(path: str) -> str | None:
    return path[len(_PULL) :] if path.startswith(_PULL) else None


def send_index(path: str) -> int | None:
    found = re.fullmatch(rf"{_PUSH}(\d+)(, \d+|, False)?", path)
    return int(found[1]) if found else None


def is_update_path(path: str) -> bool:
    """`update_state` leaves its writes on the old checkpoint, even under a pending task's id."""
    return path.startswith(f"~{INTERRUPT}")


def call_path(caller_path: str, index: int) -> str:
    return task_ids.task_path(names.PUSH, caller_path, index, True)


def call_of(path: str) -> tuple[str, int] | None:
    """For a `@task` call: its caller's path, and its position among that caller's calls."""
    found = re.fullmatch(rf"{_PUSH}(~.*), (\d+), (0*1|True)", path)
    return (found[1], int(found[2])) if found else None


def _task_id(checkpoint: Mapping[str, Any], ns: str, step: int, node: str, *parts: str) -> str:
    inside = f"{ns}|{node}" if ns else node
    return task_ids.task_id(checkpoint["id"], checkpoint["v"], inside, str(step + 1), node, *parts)


def pull_id(checkpoint: Mapping[str, Any], ns: str, step: int, node: str, triggers: Iterable[str]) -> str:
    return _task_id(checkpoint, ns, step, node, names.PULL, *sorted(triggers))


def send_id(checkpoint: Mapping[str, Any], ns: str, step: int, node: str, index: int) -> str:
    return _task_id(checkpoint, ns, step, node, names.PUSH, str(index))


def call_id(checkpoint: Mapping[str, Any], caller_ns: str, step: int, name: str, path: str) -> str:
    caller_path, index = call_of(path) or ("", 0)
    return _task_id(checkpoint, caller_ns, step, name, names.PUSH, caller_path, str(index))


def task_ns(ns: str, node: str, task_id: str) -> str:
    return f"{ns}|{node}:{task_id}" if ns else f"{node}:{task_id}"


def interrupt_id(ns: str, answered: int) -> str:
    """The id that LangGraph gives the question of a task which has so many answers."""
    return xxh3_128_hexdigest((f"{ns}|{answered}" if answered and NUMBERS_INTERRUPTS else ns).encode())


def question_ids(ns: str, answered: int, *, has_ended: bool) -> list[str]:
    """A different id for each answered question of a task, and for the next one.

    Where LangGraph has one id for them all, it goes to the question asked last, whose text is stored.
    """
    positions = range(answered + 1)
    if NUMBERS_INTERRUPTS:
        return [interrupt_id(ns, position) for position in positions]
    last = answered - 1 if has_ended and answered else answered
    return [xxh3_128_hexdigest((ns if n == last else f"{ns}|{n}").encode()) for n in positions]


def without_task_ids(ns: str) -> str:
    """The namespace that a `checkpointer=True` subgraph uses instead of its task's."""
    return _TASK_IDS.sub("", ns)


def is_memory(ns: str) -> bool:
    """Whether the namespace is a `checkpointer=True` subgraph's, shared by all its calls."""
    return bool(ns) and ":" not in ns


def call_number(task_ns: str, ns: str) -> int | None:
    """How many subgraphs a task had called before this one. None if one of its `@task`s called it."""
    rest = ns.removeprefix(task_ns).removeprefix("|") or "0"
    return int(rest) if rest.isdecimal() else None


def node_path(ns: str) -> tuple[str, ...]:
    """The nodes that lead to a namespace, outermost first."""
    return tuple(part for part in without_task_ids(ns).split("|") if part and not part.isdigit())


def enclosing(metadata: Mapping[str, Any]) -> tuple[str, str] | None:
    """The namespace and id of the checkpoint whose step ran this subgraph checkpoint."""
    parents = metadata.get("parents")
    if not parents or not isinstance(parents, dict):
        return None
    outermost_first = sorted(parents, key=lambda ns: (bool(ns), ns.count("|")))
    checkpoint_id = parents[outermost_first[-1]]
    # A `@task` lists its caller's checkpoint once more, under the caller's task.
    return next(ns for ns in outermost_first if parents[ns] == checkpoint_id), checkpoint_id


def sends(checkpoint: Mapping[str, Any]) -> list[Send]:
    pending = checkpoint["channel_values"].get(TASKS) or checkpoint.get("pending_sends") or []
    return [send for send in pending if isinstance(send, Send)]


def sent_calls(argument: Any) -> list[dict[str, Any]]:
    """The tool calls in a `Send`'s argument, as prebuilt agents pass them to their tool node."""
    inner = argument.get("tool_call", argument) if isinstance(argument, dict) else argument
    items = inner if isinstance(inner, list) else [inner]
    return [item for item in items if isinstance(item, dict) and {"id", "name", "args"} <= item.keys()]


def known_triggers(checkpoint: Mapping[str, Any]) -> dict[str, set[str]]:
    """Each node's trigger channels, as far as a checkpoint reveals them."""
    found: dict[str, set[str]] = {START: {START}}
    for channel in checkpoint["channel_versions"]:
        if node := target(channel):
            found.setdefault(node, {trigger(node)}).add(channel)
    for node, seen in checkpoint["versions_seen"].items():
        if not node.startswith("__"):
            found.setdefault(node, set()).update(seen)
            if START in seen:
                # An `@entrypoint` takes the input itself.
                found.pop(START, None)
    return found


def pulls(checkpoint: Mapping[str, Any], triggers: Mapping[str, Iterable[str]]) -> list[str]:
    """The nodes that a channel makes pending, in the order of `triggers`."""
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    pending = []
    for node, channels in triggers.items():
        seen = checkpoint["versions_seen"].get(node, {})
        for channel in channels:
            is_new = channel not in seen or versions.get(channel, seen[channel]) > seen[channel]
            if channel in values and is_new and is_ready(channel, values[channel]):
                pending.append(node)
                break
    return pending


def unwrap_deferred(value: Any) -> tuple[Any, bool | None]:
    """What has arrived at a trigger and, if its node is deferred, whether all other work has ended."""
    if isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], bool):
        return value[0], value[1]
    return value, None


def is_ready(channel: str, value: Any) -> bool:
    arrived, released = unwrap_deferred(value) if target(channel) else (value, None)
    return released is not False and (not is_join(channel) or set(arrived or ()) == joined(channel))


def ran_between(parent: Mapping[str, Any], child: Mapping[str, Any]) -> list[str]:
    """The nodes that ran in a step, for stores that kept no task paths."""
    before, after = parent["versions_seen"], child["versions_seen"]
    pulled = [n for n, seen in after.items() if seen and seen != before.get(n) and n[:2] != "__"]
    started = [START] if after.get(START, {}) != before.get(START, {}) else []
    return [*dict.fromkeys([*started, *pulled, *(send.node for send in sends(parent))])]


def ran_last(checkpoint: Mapping[str, Any]) -> list[str]:
    """The nodes of the very last step, for a checkpoint stored only at a run's end."""

    def newest(versions: Mapping[str, Any]) -> int:
        numbers = (str(version).split(".")[0] for version in versions.values())
        return max((int(number) for number in numbers if number.isdecimal()), default=-1)

    # Each step raises the version by one, and a node has seen the trigger from the step before its own.
    previous = newest(checkpoint["channel_versions"]) - 1
    seen = checkpoint["versions_seen"].items()
    return [
        n
        for n, versions in seen
        if versions and newest(versions) == previous and (n[:2] != "__" or n == START)
    ]


def next_version(current: Any) -> str:
    """Channel versions as the SQLite and Postgres savers write them."""
    try:
        number = 0 if current is None else int(str(current).split(".")[0])
    except ValueError as error:
        raise DamagedError("A channel's stored version is damaged. Pick another snapshot.") from error
    return f"{number + 1:032}.{uuid6().hex[-12:]}"


def same_age(version: Any) -> Any:
    """Another version of the same step, which sorts just after this one."""
    return f"{version}1" if isinstance(version, str) else version


def use_text_versions(checkpoint: dict[str, Any]) -> None:
    """Some savers count versions in numbers, which cannot be compared with ours."""
    for versions in (checkpoint["channel_versions"], *checkpoint["versions_seen"].values()):
        versions.update({k: f"{int(v):032}." for k, v in versions.items() if not isinstance(v, str)})


def new_id(step: int, after: Sequence[str] = ()) -> str:
    """A checkpoint id that sorts after `after`, even if those came from a clock that is ahead."""
    fresh = uuid6(clock_seq=step)
    ticks = max([fresh.time, *((_ticks(other) or 0) + 1 for other in after)])
    return str(UUID(int=(ticks >> 12) << 80 | (ticks & 0xFFF) << 64 | fresh.int & (2**64 - 1), version=6))


def id_at(moment: datetime) -> str:
    """An id that sorts among those of checkpoints made at that moment."""
    ticks = (moment - _GREGORIAN) // timedelta(microseconds=1) * 10
    return str(UUID(int=(ticks >> 12) << 80 | (ticks & 0xFFF) << 64, version=6))


def _ticks(checkpoint_id: str) -> int | None:
    try:
        return (
            int(checkpoint_id[:8] + checkpoint_id[9:13] + checkpoint_id[15:18], 16)
            if checkpoint_id[14] == "6"
            else None
        )
    except (ValueError, IndexError):
        return None


def time_of(checkpoint_id: str) -> datetime | None:
    """When a checkpoint was made. Its id says so, which saves reading its row."""
    ticks = _ticks(checkpoint_id)
    return None if ticks is None else _GREGORIAN + timedelta(microseconds=ticks // 10)
