"""Two branches side by side: their steps aligned, where they part, and how their ends differ."""

import difflib
import itertools
from dataclasses import dataclass, replace

from forkpoint.errors import DamagedError
from forkpoint.history import lanes, lines, state
from forkpoint.history.point import History, Point
from forkpoint.history.timeline import Step, timeline
from forkpoint.pregel import layout
from forkpoint.sources.rows import Blob
from forkpoint.values import diff
from forkpoint.values.codec import one_of_many
from forkpoint.values.plain import essence

_Output = list[tuple[str, Blob]]
"""What a step wrote to each key."""


@dataclass(frozen=True)
class Pair:
    left: Step | None
    right: Step | None
    alike: bool
    is_quiet: bool = False
    """The timeline would fold its steps away. The first difference is never quiet."""


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    divergence: int | None
    """The position in `pairs` of the first difference."""
    changes: list[diff.Change]
    """From the left end's state to the right one's, ignoring message ids and usage."""


def differences(left: Point, right: Point) -> list[diff.Change]:
    before, after = state.keyed(left), state.keyed(right)
    found: list[diff.Change] = []
    for key in after | before:
        old, new = ({key: side[key]} if key in side else {} for side in (before, after))
        if type(old.get(key)) is list and type(new.get(key)) is list:
            # What the branches share needs no decoding.
            shared = diff.common_start(old[key], new[key])
            old, new = ({key: [None] * shared + side[key][shared:]} for side in (old, new))
        found += diff.changes(essence(old, left.codec.thaw), essence(new, right.codec.thaw), left.codec)
    return found


def _label(step: Step) -> tuple[bool, tuple[str, ...]]:
    return step.kind in ("loop", "input", "act_as"), step.nodes


def compare(left: Point, right: Point) -> Comparison:
    first, second = (lanes.branch_to(timeline(p.history), p.nesting[0].entry.id) for p in (left, right))
    shared = sum(
        1
        for _ in itertools.takewhile(lambda pair: pair[0].id == pair[1].id, zip(first, second, strict=False))
    )
    pairs = [Pair(step, step, True) for step in first[:shared]]
    first, second = first[shared:], second[shared:]
    labels = [*map(_label, first)], [*map(_label, second)]
    start = diff.common_start(*labels)
    blocks = difflib.SequenceMatcher(None, labels[0][start:], labels[1][start:], autojunk=len(first) > 1000)
    spans = [(0, start, 0, start), *(tuple(n + start for n in block[1:]) for block in blocks.get_opcodes())]
    outputs = _outputs(left.history, first), _outputs(right.history, second)
    parted = False
    for left_from, left_to, right_from, right_to in spans:
        for one, other in itertools.zip_longest(first[left_from:left_to], second[right_from:right_to]):
            alike = bool(one and other and _label(one) == _label(other) and one.summary == other.summary)
            if alike and one and other and not parted:
                # A summary is short, so the first difference is looked for in the states themselves.
                alike = _same_state(left, one, right, other)
            elif alike and one and other:
                alike = _same_output(left, outputs[0].get(one.id), right, outputs[1].get(other.id))
            parted = parted or not alike
            pairs.append(Pair(one, other, alike))
    divergence = next((position for position, pair in enumerate(pairs) if not pair.alike), None)
    pairs = [
        replace(pair, is_quiet=position != divergence and _is_quiet(pair, left.history, right.history))
        for position, pair in enumerate(pairs)
    ]
    return Comparison(pairs, divergence, differences(left, right))


def _is_quiet(pair: Pair, left: History, right: History) -> bool:
    def is_folded(history: History, step: Step) -> bool:
        if step.mark in ("error", "question") or step.nested or step.kind != "loop":
            return False
        # The step after an input only repeats it.
        return step.nodes == (layout.START,) or (
            lines.is_quiet(history, step) and (pair.alike or lines.is_middleware(step))
        )

    return all(is_folded(history, step) for history, step in ((left, pair.left), (right, pair.right)) if step)


def _same_state(left: Point, one: Step, right: Point, other: Step) -> bool:
    try:
        return not differences(
            *(p.history.at(p.history.entry(s.id, "")) for p, s in ((left, one), (right, other)))
        )
    except DamagedError:
        return False


def _outputs(history: History, branch: list[Step]) -> dict[str, _Output]:
    """By step id. A step that ran twice from one checkpoint is left out: only one run's writes are stored."""
    ledger = history.ledger
    parents = {step.id: ledger.parent(history.entry(step.id, "")) for step in branch if step.kind == "loop"}
    sole = {
        key: parent
        for key, parent in parents.items()
        if parent and sum(not child.is_fork for child in ledger.children(parent)) == 1
    }
    writes = ledger.writes_of(sole.values())
    return {
        key: [(w.channel, w.blob) for w in writes.get(parent.id, ()) if layout.is_state(w.channel)]
        for key, parent in sole.items()
    }


def _same_output(left: Point, one: _Output | None, right: Point, other: _Output | None) -> bool:
    """Once branches have parted their states always differ, so each step is judged by what it wrote."""
    if one is None or other is None or one == other:
        return True
    try:
        first, second = (
            [(channel, essence(one_of_many(point.codec.shared, blob))) for channel, blob in output]
            for point, output in ((left, one), (right, other))
        )
    except DamagedError:
        return False
    return diff.same(first, second)
