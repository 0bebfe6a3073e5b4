"""The values that the app labels a thread with, such as a `user_id`. Filters and text search share them."""

from collections.abc import Iterable, Mapping
from typing import Any

from forkpoint.travel.settings import scalars
from forkpoint.values.secrets import is_secret, scrub

LONGEST_VALUE = 200


def users_values(metadatas: Iterable[Mapping[str, Any]]) -> set[tuple[str, str]]:
    """Each name with its value as text, from the metadata of root checkpoints. Secrets are left out."""
    given = {(name, str(value)): value for each in metadatas for name, value in scalars(each).items()}
    return {
        (name, scrub(text))
        for (name, text), value in given.items()
        if len(text) <= LONGEST_VALUE and not is_secret(name, value)
    }
