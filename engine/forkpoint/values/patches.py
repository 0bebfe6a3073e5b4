"""A value as its difference from an earlier one, so that a value which grows is stored only once."""

from typing import Any

from forkpoint.values.diff import common_ends, same

Patch = dict[str, Any]
"""Empty for no change. Otherwise a `value`, the `middle` of a list or text, or a dict's `changed` keys."""


def between(old: Any, new: Any) -> Patch:
    if type(old) is type(new) and type(new) in (list, str):
        start, end = common_ends(old, new)
        if start == len(old) == len(new):
            return {}
        return {"start": start, "middle": new[start : len(new) - end], "end": end}
    if type(old) is type(new) is dict and _keeps_order(old, new):
        patches = {k: between(old[k], item) if k in old else {"value": item} for k, item in new.items()}
        changed = [[key, patch] for key, patch in patches.items() if patch]
        removed = [key for key in old if key not in new]
        return {"changed": changed, "removed": removed} if changed or removed else {}
    return {} if same(old, new) else {"value": new}


def _keeps_order(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    kept = [key for key in old if key in new]
    return same(kept, [*new][: len(kept)])


def applied(old: Any, patch: Patch) -> Any:
    """The new value, which shares its parts with the old. A malformed patch raises a built-in error."""
    if "middle" in patch:
        start, end = patch["start"], patch["end"]
        if min(start, end) < 0 or start + end > len(old):
            raise ValueError("it keeps more than there is")
        return old[:start] + patch["middle"] + old[len(old) - end :]
    if "changed" in patch:
        new = {**old, **{key: applied(old.get(key), inner) for key, inner in patch["changed"]}}
        for key in patch["removed"]:
            del new[key]
        return new
    return patch.get("value", old)
