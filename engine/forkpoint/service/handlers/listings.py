"""Texts, files and checklists as records, alone or as the difference between two."""

import itertools
from collections.abc import Iterator, Sequence

from forkpoint.service.records import Folds
from forkpoint.service.requests.values import (
    LONGEST_TEXT,
    Checklist,
    ChecklistItem,
    Excerpt,
    SkippedLines,
    TextLine,
    TextLines,
    WordDiff,
    WordRun,
)
from forkpoint.values.diff import Matched, common_start, matched, word_changes
from forkpoint.values.shapes import Todo

_LINES = 30
_LONGEST_LINE = 1000
_LINES_AROUND = 3
_TODOS = 40
_WORD_RUNS = 400
_CONTEXT = 160


def excerpt(folds: Folds, part: str, text: str, size: int = LONGEST_TEXT) -> Excerpt:
    size = folds.window(part, size)
    return Excerpt(text[:size], part, max(len(text) - size, 0))


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def lines(folds: Folds, part: str, text: str, kind: str = "same") -> TextLines:
    every = lines_of(text)
    shown = tuple(
        TextLine(kind, excerpt(folds, f"{part} line {n}", line, _LONGEST_LINE), new=n)
        for n, line in enumerate(every[: folds.window(part, _LINES)], 1)
    )
    return TextLines(part, shown, len(every) - len(shown))


def _differing(line: str, other: str) -> tuple[int, int]:
    """Nothing, if the two have too little in common for one to be a revision of the other."""
    start = common_start(line, other)
    end = common_start(line[start:][::-1], other[start:][::-1])
    return (start, len(line) - end) if 3 * (start + end) >= min(len(line), len(other)) else (0, 0)


def line_diff(
    folds: Folds, part: str, before: str, after: str, *, has_numbers: bool = True
) -> tuple[TextLines, str]:
    """Also how many lines came and went, in words."""
    # Only where just one text ends with a line break does the empty line after it show.
    ends_differ = before and after and before.endswith("\n") != after.endswith("\n")
    old, new = (text.split("\n") if ends_differ else lines_of(text) for text in (before, after))
    pairs = matched(old, new)

    def line(pair: Matched, other: str | None = None) -> TextLine:
        kind = "removed" if pair.new is None else "added" if pair.old is None else "same"
        text = old[pair.old or 0] if pair.new is None else new[pair.new]
        first, second = (n + 1 if has_numbers and n is not None else None for n in pair)
        shown = excerpt(folds, f"{part} line {pair.old} {pair.new}", text, _LONGEST_LINE)
        return TextLine(kind, shown, first, second, (0, 0) if other is None else _differing(text, other))

    def unchanged(run: list[Matched]) -> Iterator[TextLine | SkippedLines]:
        gap = f"{part} gap {run[0].old}"
        around = folds.window(gap, _LINES_AROUND * 10) if gap in dict(folds.windows) else _LINES_AROUND
        head = 0 if run[0] == pairs[0] else around
        tail = 0 if run[-1] == pairs[-1] and head else around
        if len(run) <= head + tail + 1:
            yield from map(line, run)
        else:
            yield from map(line, run[:head])
            yield SkippedLines(gap, len(run) - head - tail)
            yield from map(line, run[len(run) - tail :])

    def every() -> Iterator[TextLine | SkippedLines]:
        for is_changed, group in itertools.groupby(pairs, lambda pair: None in pair):
            run = [*group]
            gone = [old[pair.old] for pair in run if pair.old is not None]
            come = [new[pair.new] for pair in run if pair.new is not None]
            if not is_changed:
                yield from unchanged(run)
            else:
                yield from map(line, run, [*come, *gone]) if len(gone) == len(come) else map(line, run)

    shown: list[TextLine | SkippedLines] = []
    room, passed = folds.window(part, 2 * _LINES), 0
    for each in every():
        is_change = isinstance(each, TextLine) and each.kind != "same"
        if is_change and not room:
            break
        shown.append(each)
        room -= is_change
        passed += each.count if isinstance(each, SkippedLines) else 1
    added, removed = sum(pair.old is None for pair in pairs), sum(pair.new is None for pair in pairs)
    return TextLines(part, tuple(shown), len(pairs) - passed), f"+{added:,} −{removed:,} lines"


def word_diff(folds: Folds, part: str, before: str, after: str) -> WordDiff:
    pieces, runs = word_changes(before, after), []
    for number, (kind, text) in enumerate(pieces[: folds.window(part, _WORD_RUNS)]):
        if kind == "same" and len(text) > 2 * _CONTEXT:
            runs.append(WordRun(kind, Excerpt(text[:_CONTEXT]), end=text[-_CONTEXT:]))
        else:
            runs.append(WordRun(kind, excerpt(folds, f"{part} {number}", text)))
    return WordDiff(part, tuple(runs), len(pieces) - len(runs))


def progress(todos: Sequence[Todo]) -> str:
    return f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done"


def checklist(
    folds: Folds, part: str, todos: Sequence[Todo], earlier: Sequence[Todo] | None = None
) -> Checklist:
    """With the `earlier` list, it says what has changed."""
    before = todos if earlier is None else earlier
    pairs = matched(*([(todo.content, todo.rest) for todo in each] for each in (before, todos)))

    def item(pair: Matched) -> ChecklistItem:
        todo = before[pair.old or 0] if pair.new is None else todos[pair.new]
        change = "added" if pair.old is None else "removed" if pair.new is None else before[pair.old].status
        text = excerpt(folds, f"{part} {pair.old} {pair.new}", todo.content, _LONGEST_LINE)
        return ChecklistItem(text, todo.status, "" if change == todo.status else change, todo.rest)

    shown = tuple(map(item, pairs[: folds.window(part, _TODOS)]))
    return Checklist(part, shown, len(pairs) - len(shown))
