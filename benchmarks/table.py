"""Writes figures as the rows of a Markdown table."""

import math
from typing import NamedTuple

FAILED = "**failed**"
failed_rows = []


class Target(NamedTuple):
    text: str
    most: float
    """As a multiple of the baseline."""


def less(times):
    return Target(f"1/{times}", 1 / times)


def within(times):
    return Target(f"{times}×", times)


def duration(seconds):
    if math.isnan(seconds):
        return FAILED
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def megabytes(size):
    return FAILED if math.isnan(size) else f"{size:,.{1 if size < 20 else 0}f} MB"


def limited(size, most):
    """Bold if it is more megabytes than that."""
    return f"**{megabytes(size)}**" if size > most else megabytes(size)


def cell(ours, theirs, target=None, show=duration):
    """The figure, then its share or multiple of the baseline. Bold if it misses the target."""
    if ours is None:
        return ""
    ratio = ours / theirs
    if math.isnan(ratio):
        return show(ours)
    far = max(ratio, 1 / ratio)
    number = f"{far:,.{0 if far >= 10 else 1}f}"
    text = f"{show(ours)}, {f'{ratio:.2f}×' if far < 2 else f'{number}×' if ratio > 1 else f'1/{number}'}"
    return f"**{text}**" if target and ratio > target.most else text


def row(*cells):
    if any(FAILED in each for each in cells):
        failed_rows.append(cells[0])
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
