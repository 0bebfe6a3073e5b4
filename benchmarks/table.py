"""Writes figures as the rows of a Markdown table."""

from typing import NamedTuple


class Target(NamedTuple):
    text: str
    most: float
    """As a multiple of the baseline."""


def less(times):
    return Target(f"1/{times}", 1 / times)


def within(times):
    return Target(f"{times}×", times)


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def megabytes(size):
    return f"{size:,.0f} MB"


def cell(ours, theirs, target=None, show=duration):
    """The figure, then its share or multiple of the baseline. Bold if it misses the target."""
    if ours is None:
        return ""
    ratio = ours / theirs
    far = max(ratio, 1 / ratio)
    number = f"{far:,.{0 if far >= 10 else 1}f}"
    text = f"{show(ours)}, {f'{ratio:.2f}×' if far < 2 else f'{number}×' if ratio > 1 else f'1/{number}'}"
    return f"**{text}**" if target and ratio > target.most else text


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
