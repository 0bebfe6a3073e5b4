"""A state with a key that is stored as changes."""

from typing import Annotated, TypedDict

from features import delta


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class Deltas(TypedDict):
    log: Annotated[list, delta(extend, snapshot_frequency=3)]
    x: int
