"""What a run came to, and labels that say how the outcomes of several runs differ."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from forkpoint.graphs.schema import NOTHING
from forkpoint.history import groups, state
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step, gist_of
from forkpoint.messages import chat
from forkpoint.pregel import layout
from forkpoint.values import diff, paths
from forkpoint.values.plain import essence, plain, shorten

_LEAD = 24
"""How much of what texts share is shown before the place where they part."""
_NAMED_IN_A_TALLY = 3


class Outcome(NamedTuple):
    """Runs ended alike if these are equal. Each text is whole, and holds no id of a message or call."""

    status: str = "done"
    error: str = ""
    calls: tuple[tuple[str, str], ...] = ()
    """Each tool call's name and arguments. Those of subagents come last, as `researcher › search`."""
    reply: str = ""
    value: str = ""
    """That of the expression to group by; with none, what a run that added no reply or call changed."""

    @property
    def calls_text(self) -> str:
        runs = ((call, len([*same])) for call, same in itertools.groupby(self.calls))
        return ", ".join(f"{name}({given})" + (f" ×{n}" if n > 1 else "") for (name, given), n in runs)


def whole(value: Any) -> str:
    """Equal for values that differ only in message ids or in the order of their keys."""
    return "nothing" if value is NOTHING else _written(essence(value))


def _written(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, sort_keys=True)


def _arguments(call: chat.ToolCall) -> str:
    given = plain(call.args)
    if not isinstance(given, dict):
        return _written(given)
    return ", ".join(f"{name}={_written(given[name])}" for name in sorted(given))


def calls_of(message: chat.Message) -> list[tuple[str, str]]:
    """The calls of one message run at once, so their order means nothing."""
    return sorted((call.name, _arguments(call)) for call in message.calls)


def _added(before: Any, after: list[Any], end: Point) -> list[chat.Message]:
    """The model's new messages. What the lists share is decoded only if a node has rewritten it."""
    old = before if type(before) is list else []
    shared = diff.common_start(old, after)
    known = {paths.id_of(end.codec.thaw(item)) for item in old[shared:]} - {None}
    read = (chat.read(end.codec.thaw(item)) for item in after[shared:])
    return [each for each in read if each and each.role == "ai" and each.id not in known]


def _with_inner(found: Iterable[groups.Group]) -> Iterator[groups.Group]:
    for group in found:
        yield from _with_inner(group.inner)
        yield group


def _root_id(history: History, step: Step) -> str:
    return history.at(history.entry(step.id, step.ns)).nesting[0].entry.id


def _inner_calls(
    start: Point, steps: Sequence[Step], known: Iterable[chat.ToolCall]
) -> list[tuple[str, str]]:
    """The calls made inside these steps. A subgraph that shares its chat hands on some: the `known` ones."""
    history, roots = start.history, {start.entry.id, *(step.id for step in steps)}
    found = [group for step in steps for group in groups.leading_to(history, step)]
    found += groups.left_at(history, steps[-1]) if steps else []
    seen = {(call.id, call.name, _arguments(call)) for call in known}
    by_group = []
    for group in _with_inner(found):
        own = []
        for step in group.steps:
            # A run that began inside a subagent has that subagent's earlier steps in its group.
            if step.kind == "loop" and step.nodes != (layout.START,) and _root_id(history, step) in roots:
                made = [(call.id, call.name, _arguments(call)) for call in gist_of(history, step).calls]
                own += sorted((f"{group.name} › {call[1]}", call[2]) for call in made if call not in seen)
                seen.update(made)
        by_group.append(own)
    # Subagents run at once too.
    return [call for own in sorted(by_group) for call in own]


def outcome_of(start: Point, end: Point, steps: Sequence[Step]) -> Outcome:
    """What happened between two snapshots of a branch, in these root steps."""
    before, after, thaw = state.keyed(start), state.keyed(end), end.codec.thaw
    chats = {key: value for key, value in after.items() if chat.is_chat(value, thaw)}
    said = [message for key, value in chats.items() for message in _added(before.get(key), value, end)]
    inner = _inner_calls(start, steps, (call for each in said for call in each.calls))
    if not said:
        changed = (key for key in sorted(after) if not diff.same(before.get(key, NOTHING), after[key]))
        values = (f"{key}={_written(essence(after[key], thaw))}" for key in changed)
        return Outcome(calls=tuple(inner), value=", ".join(values))
    calls = [call for each in said for call in calls_of(each)]
    return Outcome(
        calls=(*calls, *inner), reply=next((each.text for each in reversed(said) if each.text), "")
    )


def _from(text: str, position: int, width: int, lead: int) -> str:
    """The text from the start of a word shortly before this position."""
    if position < width // 2:
        return shorten(text, width)
    start = text.rfind(" ", max(position - lead - _LEAD, 0), max(position - lead, 0)) + 1
    return "…" + shorten(text[start or max(position - lead, 0) :], width - 1)


def apart(texts: Iterable[str], width: int, lead: int = _LEAD) -> dict[str, str]:
    """An excerpt of each text, which shows where it parts from all the others and from the likest."""
    ordered = sorted({*texts})
    shared = [0, *(diff.common_start(*pair) for pair in itertools.pairwise(ordered)), 0]
    first, found = min(shared[1:-1], default=0), {}
    for n, text in enumerate(ordered):
        last = max(shared[n : n + 2])
        if len(text) <= width:
            found[text] = shorten(text, width)
        elif last - first < width // 4:
            found[text] = _from(text, first, width, lead)
        else:
            parts = (_from(text, position, width // 2, lead // 2) for position in (first, last))
            found[text] = " ".join(parts).replace("… …", " … ")
    return found


def headlines(outcomes: Sequence[Outcome]) -> list[str]:
    """For each, how it stopped short, or else the tools that not all have called. It may be empty."""
    names = [dict.fromkeys(name for name, _ in each.calls) for each in outcomes]
    done = [own for own, each in zip(names, outcomes, strict=True) if each.status == "done"]
    disputed = {name: None for own in done for name in own if not all(name in other for other in done)}
    without = f"no {next(iter(disputed))}" if len(disputed) == 1 else "no other call" if disputed else ""
    return [
        each.status
        if each.status != "done"
        else " + ".join(name for name in own if name in disputed)
        or (without if own or not disputed else "no call")
        for own, each in zip(names, outcomes, strict=True)
    ]


def labels(outcomes: Sequence[Outcome], width: int = 40) -> list[str]:
    """A short and distinct name for each outcome: its headline, and what tells it from others with that."""
    heads = headlines(outcomes)
    found = [*heads]
    for head in {*heads}:
        places = [n for n, each in enumerate(heads) if each == head]
        if len(places) > 1 or not head:
            for n, detail in zip(places, _details([outcomes[n] for n in places], width), strict=True):
                found[n] = ": ".join(filter(None, (head, detail))) or "done"
    counts, seen = Counter(found), Counter[str]()
    for n, label in enumerate(found):
        seen[label] += 1
        found[n] = f"{label} ({seen[label]})" if counts[label] > 1 else label
    return found


def tally(sizes: Counter[str]) -> list[str]:
    """Such as `14 refund`, `6 lookup`, the commonest first."""
    named = sizes.most_common(_NAMED_IN_A_TALLY)
    others = sizes.total() - sum(size for _, size in named)
    return [f"{size} {label}" for label, size in ([*named, ("other", others)] if others else named)]


def _details(outcomes: Sequence[Outcome], width: int) -> list[str]:
    """Excerpts of as few aspects as tell these outcomes from each other."""
    rows = [(each.error, each.value, each.calls_text, each.reply) for each in outcomes]
    if len(rows) == 1:
        return [shorten(outcomes[0].value or outcomes[0].reply or outcomes[0].calls_text, width)]
    told: list[tuple[str, ...]] = [()] * len(rows)
    details: list[list[str]] = [[] for _ in rows]
    for texts in zip(*rows, strict=True):
        more = [(*earlier, text) for earlier, text in zip(told, texts, strict=True)]
        if len({*more}) > len({*told}):
            excerpts = apart(texts, width, lead=0)
            for detail, text in zip(details, texts, strict=True):
                detail.append(excerpts[text].removesuffix("."))
        told = more
    return [", ".join(filter(None, detail)) for detail in details]
