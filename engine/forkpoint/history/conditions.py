"""Expressions over a state, such as `len(messages) > 20`, which can read it and do nothing else."""

import ast
from collections.abc import Mapping
from typing import Any

import simpleeval

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING
from forkpoint.values import paths
from forkpoint.values.plain import untouched

LONGEST = 2000

_FUNCTIONS = {
    f.__name__: f for f in (len, any, all, min, max, sum, abs, round, sorted, str, int, float, bool)
}
_METHODS: dict[type, set[str]] = {
    str: {"lower", "upper", "strip", "startswith", "endswith", "count", "split", "casefold", "find"},
    dict: {"get", "keys", "values", "items"},
    list: {"count", "index"},
}


class _Absent(Exception):
    """The state has no such key, item or field."""


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    def _check_disallowed_items(self, item: Any) -> None:
        """simpleeval looks through each whole value for modules and functions. A decoded state has none."""

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        owner = self._eval(node.value)
        if getattr(node, "is_called", False):
            if node.attr not in _METHODS.get(type(owner), ()):
                raise _Absent
            return getattr(owner, node.attr)
        found = paths.child(owner, node.attr, untouched)
        if found is NOTHING and node.attr in ("name", "value") and hasattr(type(owner), "__members__"):
            return getattr(owner, node.attr)
        if found is NOTHING:
            raise _Absent
        return found


class Condition:
    def __init__(self, text: str) -> None:
        self.text = text.strip().removeprefix("\ufeff")
        try:
            if len(self.text) > LONGEST:
                raise SyntaxError(f"it is longer than {LONGEST} characters")
            self._tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = getattr(error, "msg", error)
            raise self._refusal(
                f"{cause}. Write one like `len(messages) > 20` or `order.total < 0`"
            ) from None
        self._evaluator = _Evaluator(functions=dict(_FUNCTIONS))
        for node in ast.walk(self._tree):
            self._check(node)
        names = {node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name)}
        self.keys = None if "state" in names else names
        """At least the keys that it can read, or None if it can read all."""
        self.last_error: Exception | None = None
        self.ever_worked = False

    def _refusal(self, cause: str) -> ForkpointError:
        return ForkpointError(f"The expression `{self.text[:80]}` cannot be used: {cause}.")

    def _check(self, node: ast.AST) -> None:
        if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
            raise self._refusal(f"`{node.attr}` is not data")
        if isinstance(node, ast.expr) and type(node) not in self._evaluator.nodes:
            raise self._refusal(f"{type(node).__name__} is not supported")
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            allowed = (
                _FUNCTIONS if isinstance(node.func, ast.Name) else {m for ms in _METHODS.values() for m in ms}
            )
            if name not in allowed:
                raise self._refusal(f"`{name}` cannot be called. These can: {', '.join(sorted(allowed))}")
            node.func.is_called = True  # type: ignore[attr-defined]

    def value(self, state: Mapping[str, Any]) -> Any:
        """What it comes to, or `NOTHING` if the state lacks something it names."""
        self._evaluator.names = {"true": True, "false": False, "null": None, "state": state, **state}
        try:
            found = self._evaluator.eval(self.text, self._tree)
        except (_Absent, LookupError, simpleeval.NameNotDefined):
            return NOTHING
        except simpleeval.InvalidExpression as error:
            raise self._refusal(str(error).rstrip(".")) from None
        except Exception as error:
            # A value is often None early in a thread. Only failing everywhere shows a mistake.
            self.last_error = error
            return NOTHING
        self.ever_worked = True
        return found

    def holds(self, state: Mapping[str, Any]) -> bool:
        found = self.value(state)
        return bool(found.any() if hasattr(found, "dtype") else found)

    def raise_if_it_never_worked(self) -> None:
        if self.last_error and not self.ever_worked:
            raise self._refusal(f"it fails at every step ({self.last_error})")
