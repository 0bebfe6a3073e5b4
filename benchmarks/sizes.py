"""How large each table's data is: in earnest, and just large enough to show that every row runs."""

from typing import NamedTuple

from shapes import SHAPES


class Sizes(NamedTuple):
    chat: str
    """A name in `shapes.SHAPES`, as are those in `large` and `shapes`."""
    large: tuple[str, ...]
    shapes: tuple[str, ...]
    edits: int
    repeats: int
    deep_threads: int
    checked_threads: int
    searched_threads: int
    listed_threads: int
    planted_cases: int
    samples: int
    """Of whatever starts a process."""


FULL = Sizes(
    chat="chat, 1,000",
    large=("loop, 10,000", "subgraph runs, 5,000"),
    shapes=tuple(name for name in SHAPES if not name.startswith("subgraph")),
    edits=50,
    repeats=200,
    deep_threads=200,
    checked_threads=30,
    searched_threads=5000,
    listed_threads=50_000,
    planted_cases=100,
    samples=3,
)
SMALL = Sizes(
    chat="chat, 100",
    large=("subgraph runs, 20",),
    shapes=("nodes, 10",),
    edits=3,
    repeats=4,
    deep_threads=10,
    checked_threads=3,
    searched_threads=30,
    listed_threads=50,
    planted_cases=2,
    samples=1,
)
