"""A state with a key that is stored as changes."""

from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class Deltas(TypedDict):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=3)]
    x: int
