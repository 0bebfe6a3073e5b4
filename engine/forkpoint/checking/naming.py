"""Says in a few words how a task's output differs, so that like verdicts can be counted together."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from forkpoint.checking.ignoring import for_every_item
from forkpoint.checking.outputs import NEXT, Call, Output, calls_of, route_of
from forkpoint.checking.verdict import Result
from forkpoint.graphs.schema import NOTHING
from forkpoint.index.causes import cause_of
from forkpoint.messages.chat import ToolCall
from forkpoint.values import diff
from forkpoint.values.diff import Change
from forkpoint.values.plain import brief, brief_call, shorten

_WIDTH, _NAMED, _LEAD = 160, 4, 15
_NEEDED = re.compile(r"(?:^|, )needs ([^\s(]+)\(")
_THREAD_NAME = re.compile(r"(?<=[Tt]hread )`[^`]*`")


class Name(NamedTuple):
    kind: str
    label: str
    brief: str


def tools_needed(detail: str) -> list[str]:
    """The tools that a skipped task came to."""
    return [*dict.fromkeys(_NEEDED.findall(detail))]


def _cause(error: str) -> str:
    return cause_of(_THREAD_NAME.sub("…", error), blank="…")


def of_ending(result: Result) -> Name:
    """For a task that did not finish."""
    label = _cause(result.detail)
    if result.ending == "skipped" and (tools := tools_needed(result.detail)):
        label = f"needs {', '.join(sorted(tools))}"
    elif result.error_then:
        label = f"{'still fails' if _cause(result.error_then) == label else 'fails in another way'}: {label}"
    return Name(result.ending, label, shorten(result.detail, _WIDTH))


def of_same(output: Output) -> Name:
    """Told by its last message, or else its update, or else its route."""
    update = {key: value for key, value in output.items() if key != NEXT}
    messages = update.get("messages")
    shown = messages[-1] if isinstance(messages, list) and messages else update
    return Name("same", "same", brief(shown) if update else f"route {_tallied(route_of(output), 'end')}")


def of_fix(error: str) -> Name:
    return Name("fixed", f"no longer fails: {_cause(error)}", f"was {shorten(error, _WIDTH)}")


def _listed(names: Iterable[str], between: str = ", ") -> str:
    each = [*names]
    return between.join(each[:_NAMED]) + (f" and {len(each) - _NAMED} more" if each[_NAMED:] else "")


def _tallied(names: Iterable[str], nothing: str) -> str:
    counted = (name if count == 1 else f"{name} ×{count}" for name, count in Counter(names).items())
    return _listed(counted, " + ") or nothing


def _tools(calls: Sequence[Call]) -> list[str]:
    return [str(call.get("name", "a tool")) for call in calls]


def _written(calls: Sequence[Call]) -> str:
    each = (ToolCall(name, call.get("args", {})) for name, call in zip(_tools(calls), calls, strict=True))
    return _listed(map(brief_call, each), " + ") or "no call"


def _arguments(old: Call, new: Call) -> list[str]:
    before, after = old.get("args"), new.get("args")
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return []
    return [key for key in before | after if not diff.same(before.get(key, NOTHING), after.get(key, NOTHING))]


def _of_calls(old: Sequence[Call], new: Sequence[Call]) -> Name:
    # A subgraph's node gives back the whole chat, with the calls of earlier steps.
    start = diff.common_start(old, new)
    old, new = old[start:], new[start:]
    whole = f"{_written(old)} → {_written(new)}"
    if sorted(map(repr, old)) == sorted(map(repr, new)):
        return Name("calls", "the same calls in another order", whole)
    if _tools(old) != _tools(new):
        return Name(
            "calls", f"{_tallied(_tools(old), 'no call')} → {_tallied(_tools(new), 'no call')}", whole
        )
    changed = [
        f"{name}: other {_listed(_arguments(one, other)) or 'arguments'}"
        for name, one, other in zip(_tools(old), old, new, strict=True)
        if not diff.same(one, other)
    ]
    return Name("arguments", _listed(dict.fromkeys(changed), "; "), whole)


def _sides(change: Change) -> str:
    """Long texts are shown from where they part."""
    old, new = change.old, change.new
    if isinstance(old, str) and isinstance(new, str):
        alike = sum(
            1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
        )
        if alike > 2 * _LEAD:
            old, new = f"…{old[alike - _LEAD :]}", f"…{new[alike - _LEAD :]}"
    return " → ".join("nothing" if side is NOTHING else brief(side) for side in (old, new))


def of_change(before: Output, after: Output, changes: Sequence[Change]) -> Name:
    """The weightiest way in which they differ: calls, then the route, then the rest."""
    old, new = calls_of(before), calls_of(after)
    if not diff.same(old, new):
        return _of_calls(old, new)
    if route_of(before) != route_of(after):
        route = " → ".join(_tallied(route_of(each), "end") for each in (before, after))
        return Name("route", f"route {route}", route)
    if all(change.segments[-1] == "content" and "role" in change.enclosing[-1][1] for change in changes):
        return Name("text", "other text", _sides(changes[0]))
    where = sorted({for_every_item(change.segments[:2]) for change in changes})
    return Name("state", f"other {_listed(where)}", f"{changes[0].path}: {_sides(changes[0])}")
