"""A thread as its agent's story: quiet steps folded, subagents grouped, each branch under its label.

A fold is known by a key that holds a snapshot's id, so it stays as it was set while the thread grows.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from forkpoint.errors import ForkpointError
from forkpoint.history import bisect_rows, branches, groups, lines, loops, remarks
from forkpoint.history.batches import Batch, batches
from forkpoint.history.groups import Group
from forkpoint.history.lines import Badge, Line, counted
from forkpoint.history.point import History
from forkpoint.history.timeline import Step, gist_of, made_of, timeline
from forkpoint.history.tree import Entry
from forkpoint.pregel import layout

GROUPS_READ = 60
"""Each costs a few queries, so in a long thread the older ones are read when they are opened."""
_SHORTEST_LOT = 20


class Placed(NamedTuple):
    line: Line
    lane: int
    opens: bool
    """It leaves the lane to its left."""
    parent_id: str | None
    """The snapshot of the line before it on its branch."""
    within: str
    """The key of the innermost open fold around it."""


def story(
    history: History, folds: Mapping[str, bool], *, shows_all: bool = False, window: int = 0
) -> list[Placed]:
    """`folds` says which are open, where that is not left to the default.

    With a `window`, at least so many of the newest steps are told, and the earlier ones fold in such lots.
    """
    return _Telling(history, folds, shows_all, (), window).placed()


def folds_around(
    history: History,
    wanted: Collection[str],
    folds: Mapping[str, bool],
    *,
    shows_all: bool = False,
    window: int = 0,
) -> list[str]:
    """The folds to open so that each of these snapshots has a line of its own."""
    telling = _Telling(history, folds, shows_all, wanted, window)
    telling.placed()
    return telling.opened


_Part: TypeAlias = "Iterator[Placed | _Part]"
"""Lines, and parts to be told in their place. Branches can nest deeper than Python can recurse."""


class _Lane:
    """Where the next line goes."""

    def __init__(self, number: int, parent_id: str | None, within: str, *, opens: bool) -> None:
        self.number, self.parent_id, self.within, self._opens = number, parent_id, within, opens

    def add(self, line: Line, within: str = "") -> Placed:
        placed = Placed(line, self.number, self._opens, self.parent_id, within or self.within)
        self._opens, self.parent_id = False, line.id or self.parent_id
        return placed

    def add_aside(self, line: Line) -> Placed:
        """For a line that is not on the way to the next step."""
        parent_id, placed = self.parent_id, self.add(line)
        self.parent_id = parent_id
        return placed

    def beside(self, within: str = "") -> "_Lane":
        return _Lane(self.number + 1, self.parent_id, within or self.within, opens=True)


class _Tree:
    """The steps of the root graph or of one group."""

    def __init__(
        self, history: History, steps: Sequence[Step], wanted: Iterable[str], moved: Mapping[str, str]
    ) -> None:
        """`moved` has the steps that are told under another than their parent."""
        parents = {step.id: moved.get(step.id, step.parent_id) for step in steps}
        self.roots: list[Step] = []
        self.children: dict[str | None, list[Step]] = {}
        for step in steps:
            # In a damaged file, parents may form a circle. It is cut where a child comes first.
            self.children.get(parents[step.id], self.roots).append(step)
            self.children[step.id] = []
        self.flaws = remarks.flaws_by_step(history, steps)
        self.on_the_way: set[str] = set()
        """The wanted steps and their ancestors."""
        for step_id in wanted:
            current: str | None = step_id
            while current in parents and current not in self.on_the_way:
                self.on_the_way.add(current)
                current = parents[current]


class _Telling:
    def __init__(
        self,
        history: History,
        folds: Mapping[str, bool],
        shows_all: bool,
        wanted: Collection[str],
        window: int,
    ) -> None:
        self.history, self.folds, self.shows_all = history, folds, shows_all
        self.steps = timeline(history)
        self.wanted = {*wanted}
        self.hosts = {host for step_id in wanted for host in self._hosts(step_id)}
        """The steps beside which the groups of wanted snapshots are told."""
        self.opened: list[str] = []
        self.names, self.numbers = branches.names(history), branches.numbers(history)
        self.noted = history.ledger.layers[0].notes(history.ledger.thread, "note")
        self.labelled = {*self.names, *self.numbers, *self.noted}
        of_many = (*batches(history), *bisect_rows.as_batches(history))
        self.batch_of = {step_id: batch for batch in of_many for step_id in batch.step_ids}
        self.moved = bisect_rows.moved(history)
        self.has_branches = sum(tip not in self.batch_of for tip in self.numbers) > 1
        self.unread = self._unread()
        earlier = (
            self.steps[: (len(self.steps) // window - 1) * window] if 0 < window < len(self.steps) else []
        )
        self.lot_of = {step.id: position // window for position, step in enumerate(earlier)}
        """Counted from the start, so that a lot stays the same as the thread grows."""

    def placed(self) -> list[Placed]:
        found: list[Placed] = []
        parts = [self._tree(self.steps, _Lane(0, None, "", opens=False))]
        while parts:
            for item in parts[-1]:
                if not isinstance(item, Placed):
                    parts.append(item)
                    break
                found.append(item)
            else:
                parts.pop()
        return found

    def _hosts(self, step_id: str) -> Iterator[str]:
        try:
            nesting = self.history.at(self.history.entry(step_id)).nesting
        except ForkpointError:
            return
        for outer in nesting[:-1]:
            yield from self._hosts_of_groups(outer.entry)

    def _hosts_of_groups(self, outer: Entry) -> Iterator[str]:
        children = self.history.ledger.children(outer)
        if ran := [child.id for child in children if not child.is_fork]:
            yield from ran
        elif self.history.is_hidden(outer):
            for child in children:
                yield from self._hosts_of_groups(child)
        else:
            yield outer.id

    def _unread(self) -> set[str]:
        nested = [step for step in self.steps if step.nested and step.id not in self.batch_of][::-1]
        so_far = itertools.accumulate(len(made_of(self.history, step.id).task_ids) for step in nested)
        return {
            step.id
            for step, count in zip(nested, so_far, strict=True)
            if count > GROUPS_READ and step.kind == "loop"
        }

    def _is_open(self, key: str, *, holds_wanted: bool, by_default: bool = False) -> bool:
        if holds_wanted:
            self.opened.append(key)
        return holds_wanted or self.folds.get(key, by_default)

    def _tree(self, steps: Sequence[Step], lane: _Lane) -> _Part:
        tree = _Tree(self.history, steps, self.wanted | self.hosts, self.moved)
        for root in tree.roots:
            yield self._lane(tree, self._chain(tree, root), lane)
            lane = _Lane(lane.number, None, lane.within, opens=lane.number > 0)

    def _chain(self, tree: _Tree, first: Step) -> list[Step]:
        """A step's oldest child stays in its lane, unless a batch of repeats begins with it."""
        chain = [first]
        while own := next(itertools.filterfalse(self._begins_batch, tree.children[chain[-1].id]), None):
            chain.append(own)
        return chain

    def _begins_batch(self, step: Step) -> bool:
        batch = self.batch_of.get(step.id)
        return batch is not None and step.parent_id not in batch.step_ids

    def _lane(self, tree: _Tree, chain: list[Step], lane: _Lane) -> _Part:
        badges, in_loop = self._badges(tree, chain)
        start = 0
        for end, step in enumerate(chain, 1):
            following = chain[end] if end < len(chain) else None
            if following and len(tree.children[step.id]) == 1:
                continue
            others = [child for child in tree.children[step.id] if child is not following]
            yield self._in_lots(chain[start:end], badges, in_loop, lane)
            start = end
            firsts = [child for child in others if self._begins_batch(child)]
            for batch in {self.batch_of[first.id].id: self.batch_of[first.id] for first in firsts}.values():
                yield self._batch(tree, batch, [f for f in firsts if f.id in batch.step_ids], lane.beside())
            sides = [child for child in others if not self._begins_batch(child)]
            for first in sides:
                yield self._branch(tree, self._chain(tree, first), lane.beside())
            if following and sides:
                heading = self._heading(tree, chain, end, by_default=True)
                yield lane.add(heading)
                if not heading.is_open:
                    return
                lane.within = heading.fold

    def _heading(self, tree: _Tree, chain: list[Step], start: int, *, by_default: bool) -> Line:
        first, tip = chain[start], chain[-1]
        key = f"branch {first.id}"
        is_open = self._is_open(key, holds_wanted=first.id in tree.on_the_way, by_default=by_default)
        label = self.names.get(tip.id) or self.numbers.get(tip.id, "branch")
        if is_open:
            return Line("", "branch", label, fold=key, is_open=True)
        said = next((step for step in reversed(chain) if not lines.is_quiet(self.history, step)), tip)
        summary = f"{counted(len(chain) - start, 'step')} · {said.summary}"
        return Line(tip.id, "branch", label, summary, badges=lines.marks(tip), fold=key)

    def _branch(self, tree: _Tree, chain: list[Step], lane: _Lane, outcome: str | None = None) -> _Part:
        """`outcome` is that of a repeat."""
        heading = self._heading(tree, chain, 0, by_default=outcome is None)
        yield lane.add(
            heading._replace(badges=(*heading.badges, Badge("name", outcome))) if outcome else heading
        )
        if heading.is_open:
            lane.within = heading.fold
            yield self._lane(tree, chain, lane)

    def _batch(self, tree: _Tree, batch: Batch, firsts: list[Step], lane: _Lane) -> _Part:
        key = f"batch {batch.id}"
        ranks = {end: (n, group.label) for n, group in enumerate(batch.groups) for end in group.ends}
        runs = []
        for first in firsts:
            chain = self._chain(tree, first)
            runs.append((next((ranks[s.id] for s in chain if s.id in ranks), (len(ranks), "")), chain))
        runs.sort(key=lambda run: run[0])
        is_open = self._is_open(key, holds_wanted=any(first.id in tree.on_the_way for first in firsts))
        yield lane.add(
            Line("" if is_open else runs[0][1][-1].id, "batch", batch.label, fold=key, is_open=is_open)
        )
        for (_, outcome), chain in runs if is_open else ():
            yield self._branch(tree, chain, lane.beside(key), outcome)

    def _badges(self, tree: _Tree, chain: list[Step]) -> tuple[dict[str, tuple[Badge, ...]], set[str]]:
        """Each step's badges, and the steps in the later rounds of loops."""
        found: dict[str, tuple[Badge, ...]] = {}
        in_loop: set[str] = set()
        for loop in loops.loops_in([gist_of(self.history, step) for step in chain]):
            badge = Badge("loop", f"loop ×{loop.rounds}", f"The same calls were made {loop.rounds} times.")
            found |= {chain[position].id: (badge,) for position in loop.callers[: loop.period]}
            in_loop.update(
                step.id for step in chain[loop.callers[loop.period - 1] + 1 : loop.callers[-1] + 1]
            )
        for step in (step for step in chain if step.id in self.labelled or step.id in tree.flaws):
            own = [Badge("flaw", flaw.kind, flaw.text) for flaw in tree.flaws.get(step.id, ())]
            if step.id in self.names:
                own.append(Badge("name", self.names[step.id]))
            elif self.has_branches and step.id in self.numbers and step.id not in self.batch_of:
                own.append(Badge("label", self.numbers[step.id]))
            if step.id in self.noted:
                own.append(Badge("note-mark", "note"))
            if own:
                found[step.id] = (*found.get(step.id, ()), *dict.fromkeys(own))
        return found, in_loop

    def _may_fold(self, step: Step, badges: Collection[str]) -> bool:
        return not (self.shows_all or step.mark or step.id in badges)

    def _in_lots(
        self, steps: list[Step], badges: Mapping[str, tuple[Badge, ...]], in_loop: set[str], lane: _Lane
    ) -> _Part:
        """Steps with no fork between them."""

        def lot_of(step: Step) -> int | None:
            return self.lot_of.get(step.id) if self._may_fold(step, badges) else None

        start = end = 0
        for lot, run in itertools.groupby(steps, lot_of):
            own = [*run]
            end += len(own)
            if lot is None or len(own) < _SHORTEST_LOT:
                continue
            yield self._stretch(steps[start : end - len(own)], badges, in_loop, lane)
            start, around = end, lane.within
            fold = self._fold(lines.of_earlier(self.history, own), own)
            yield lane.add(fold)
            if fold.is_open:
                lane.within = fold.fold
                yield self._stretch(own, badges, in_loop, lane)
                lane.within = around
        yield self._stretch(steps[start:], badges, in_loop, lane)

    def _stretch(
        self, steps: list[Step], badges: Mapping[str, tuple[Badge, ...]], in_loop: set[str], lane: _Lane
    ) -> _Part:
        def is_repeated(step: Step) -> bool:
            return step.id in in_loop and step.kind == "loop" and self._may_fold(step, badges)

        def is_quiet(step: Step) -> bool:
            return self._may_fold(step, badges) and not step.nested and lines.is_quiet(self.history, step)

        for repeats, run in itertools.groupby(steps, is_repeated):
            own = [*run]
            within = ""
            if repeats and len(own) > 1:
                fold = self._fold(lines.of_loop(self.history, own), own)
                yield lane.add(fold)
                if not fold.is_open:
                    continue
                within = fold.fold
            for are_quiet, part in itertools.groupby(own, is_quiet):
                alike = [*part]
                if are_quiet and (len(alike) > 1 or lines.is_middleware(alike[0])):
                    fold = self._fold(lines.of_quiet(self.history, alike), alike)
                    yield lane.add(fold, within)
                    if fold.is_open:
                        yield self._steps(alike, badges, lane, fold.fold)
                else:
                    yield self._steps(alike, badges, lane, within)

    def _fold(self, line: Line, steps: list[Step]) -> Line:
        key = f"{line.look} {steps[0].id}"
        is_open = self._is_open(
            key, holds_wanted=any(s.id in self.wanted or s.id in self.hosts for s in steps)
        )
        return line._replace(id="" if is_open else line.id, fold=key, is_open=is_open)

    def _steps(
        self, steps: list[Step], badges: Mapping[str, tuple[Badge, ...]], lane: _Lane, within: str
    ) -> _Part:
        given: Step | None = None
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            line = lines.of_step(self.history, step, badges.get(step.id, ()))
            if given:
                line = lines.of_input(self.history, line, given)._replace(fold=f"input {given.id}")
                given = None
            elif step.kind == "input" and following and following.nodes == (layout.START,):
                key = f"input {step.id}"
                if following.kind == "loop" and not (self.shows_all or line.badges):
                    if not self._is_open(key, holds_wanted=step.id in self.wanted):
                        given = step
                        continue
                    line = line._replace(fold=key, is_open=True)
            if step.nested:
                yield self._with_groups(step, line, lane, within)
            else:
                yield lane.add(line, within)

    def _with_groups(self, step: Step, line: Line, lane: _Lane, within: str) -> _Part:
        key = f"inside {step.id}"
        if step.id in self.unread and not (step.id in self.hosts or key in self.folds):
            yield lane.add(line._replace(fold=key), within)
        else:
            led = groups.leading_to(self.history, step)
            if len(led) == 1 and step.nodes == (led[0].name,):
                # The node is the subgraph, so one line does for both.
                heading = lines.of_group(self.history, led[0])
                badges = tuple({badge.text: badge for badge in (*heading.badges, *line.badges)}.values())
                heading = heading._replace(id=step.id, step=step, badges=badges, seconds=line.seconds)
                yield self._group(step, led[0], heading._replace(fold=key), lane)
            else:
                if step.id in self.unread and step.id in self.hosts:
                    self.opened.append(key)
                yield from (self._group(step, each, lines.of_group(self.history, each), lane) for each in led)
                yield lane.add(line, within)
        for group in groups.left_at(self.history, step):
            yield self._group(step, group, lines.of_group(self.history, group), lane)

    def _group(self, host: Step, group: Group, heading: Line, lane: _Lane) -> _Part:
        key = heading.fold or f"group {host.id} {group.steps[0].id}"
        holds_wanted = host.id in self.hosts and any(step.id in self.wanted for step in group.all_steps())
        is_tip = not self.history.ledger.children(self.history.entry(host.id, host.ns))
        needs_a_look = is_tip and group.outcome in ("failed", "waits", "running")
        heading = heading._replace(fold=key)
        if not self._is_open(key, holds_wanted=holds_wanted, by_default=needs_a_look):
            yield lane.add(heading) if heading.step else lane.add_aside(heading)
            return
        yield lane.add(heading._replace(id=heading.id if heading.step else "", detail="", is_open=True))
        yield self._tree(group.steps, lane.beside(key))
