"""What tasks asked of the user's long-term stores, so that a suite can answer without those stores."""

import copy
import json
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import GetOp, ListNamespacesOp, Op

from forkpoint.errors import ForkpointError
from forkpoint.values.plain import plain


class StoreReads:
    def __init__(self, given: Mapping[str, Any] | None = None) -> None:
        """With `given`, an earlier `answers`, no store is asked."""
        self._is_closed = given is not None
        self.answers: dict[str, Any] = {**(given or {})}
        """By the store's name and the question, as JSON."""

    def answer(self, store: str, ask: Callable[[Op], Any], op: Op) -> Any:
        fields = {name: value for name, value in op._asdict().items() if name != "refresh_ttl"}
        question = json.dumps([store, type(op).__name__, plain(fields)], sort_keys=True)
        if not self._is_closed:
            self.answers[question] = copy.deepcopy(ask(op))
        elif question not in self.answers:
            raise ForkpointError(
                f"The suite does not hold {_wanted(op)}, which its tasks did not read from the long-term "
                "store when it was saved. Save it again from the source."
            )
        return self.answers[question]


def _wanted(op: Op) -> str:
    if isinstance(op, ListNamespacesOp):
        return "this list of namespaces"
    if isinstance(op, GetOp):
        return f"the item `{'/'.join((*op.namespace, op.key))}`"
    return f"this search of `{'/'.join(op[0])}`"
