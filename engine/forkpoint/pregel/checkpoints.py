"""The parts of a stored checkpoint. Only this package knows the keys that LangGraph keeps them under.

The dicts given out are the checkpoint's own, so changing one changes the checkpoint.
"""

import itertools
from collections.abc import Mapping
from typing import Any, Final

VALUES: Final = "channel_values"
VERSIONS: Final = "channel_versions"
"""These two are for SQL, and for rows that may turn out to be no checkpoints."""
_SEEN, _UPDATED, _SENDS = "versions_seen", "updated_channels", "pending_sends"

FORMAT = 4
"""The format that every supported LangGraph writes."""


def values(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """By channel. One that is empty, or stored as changes, is absent."""
    found: dict[str, Any] = checkpoint[VALUES]
    return found


def versions(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """The version of each channel that has ever been written."""
    found: dict[str, Any] = checkpoint[VERSIONS]
    return found


def seen(checkpoint: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each node, the versions that its triggers had when it last ran."""
    found: dict[str, dict[str, Any]] = checkpoint[_SEEN]
    return found


def format_of(checkpoint: Mapping[str, Any]) -> Any:
    """1 to `FORMAT`. The oldest rows do not say."""
    return checkpoint.get("v", 1)


def with_values(checkpoint: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    return {**checkpoint, VALUES: values}


def with_versions(
    checkpoint: Mapping[str, Any], versions: Mapping[str, Any], seen: Mapping[str, Any]
) -> dict[str, Any]:
    return {**checkpoint, VERSIONS: versions, _SEEN: seen}


def empty(checkpoint_id: str, time: str) -> dict[str, Any]:
    """One in today's format, with nothing written."""
    return {"v": FORMAT, "id": checkpoint_id, "ts": time, VALUES: {}, _UPDATED: None, VERSIONS: {}, _SEEN: {}}


def is_checkpoint(row: Any) -> bool:
    """Whether it has a checkpoint's parts, down to the names in them. Damage can leave any other shape."""
    if not isinstance(row, dict) or not isinstance(row.get(_SEEN), dict):
        return False
    parts: list[Any] = [row.get(VALUES), row.get(VERSIONS), row[_SEEN], *row[_SEEN].values()]
    return (
        all(isinstance(part, dict) for part in parts)
        and {*map(type, itertools.chain(*parts))} <= {str}
        and isinstance(format_of(row), int)
    )


def identify(checkpoint: dict[str, Any], checkpoint_id: str) -> None:
    """Fill in what the oldest rows leave out, and LangGraph's own code expects."""
    checkpoint["v"], checkpoint["id"] = format_of(checkpoint), checkpoint_id


def renew(checkpoint: dict[str, Any], checkpoint_id: str, time: str) -> None:
    """Make it another checkpoint, in which a run looks at every trigger and not only those written last."""
    checkpoint.update({"id": checkpoint_id, "ts": time, _UPDATED: None})


def mark_current(checkpoint: dict[str, Any]) -> None:
    """For one whose channels have been brought to today's format."""
    checkpoint["v"] = FORMAT
    drop_old_sends(checkpoint)


def has_old_sends(checkpoint: Mapping[str, Any]) -> bool:
    """Before format 4, pending `Send`s lay beside the channels."""
    return bool(checkpoint.get("v", FORMAT) < 4)


def set_old_sends(checkpoint: dict[str, Any], sends: list[Any]) -> None:
    checkpoint[_SENDS] = sends


def drop_old_sends(checkpoint: dict[str, Any]) -> None:
    checkpoint.pop(_SENDS, None)
