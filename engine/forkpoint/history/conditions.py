"""Expressions over a state, such as `len(messages) > 20`, which can read it and do nothing else."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import simpleeval

from forkpoint.errors import ForkpointError
from forkpoint.history.evaluation import CONSTANTS, FUNCTIONS, METHODS, Evaluator, Slip, choices, close_to

T = TypeVar("T")

LONGEST = 2000
_WORDS = ast.In, ast.NotIn, ast.Is, ast.IsNot
"""The comparisons that plain English has too."""


def _parsed(text: str) -> ast.expr:
    if len(text) > LONGEST:
        raise SyntaxError(f"it is longer than {LONGEST} characters")
    try:
        return ast.parse(text, mode="eval").body
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def _free_names(node: ast.AST) -> set[str]:
    """The names that only the state can supply: no function, constant or variable of a loop."""
    if isinstance(node, ast.Name):
        return {node.id} - CONSTANTS.keys()
    if isinstance(node, ast.keyword) and node.arg == "key" and getattr(node.value, "id", "") in FUNCTIONS:
        return set()
    called = node.func if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
    names = {name for part in ast.iter_child_nodes(node) if part is not called for name in _free_names(part)}
    if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.DictComp):
        names -= {name for loop in node.generators for name in _free_names(loop.target)}
        names |= _free_names(node.generators[0].iter)
    return names


class Condition:
    def __init__(self, text: str) -> None:
        self.text = text.strip().removeprefix("\ufeff")
        self._evaluator = Evaluator()
        try:
            self._tree = _parsed(self.text)
            for node in ast.walk(self._tree):
                self._check(node)
            names = _free_names(self._tree)
        except (SyntaxError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
            raise self.refusal(
                f"{cause}. Write one like `len(messages) > 20` or `order.total < 0`."
            ) from None
        self.named = names - {"state"}
        """The keys that it names."""
        self.keys = None if "state" in names else names
        """The keys that it can read, or None if it can read all."""
        # What is too costly whatever the state is refused at once.
        self.value({})
        self._evaluator = Evaluator()

    def refusal(self, cause: str) -> ForkpointError:
        return ForkpointError(f"The expression `{self.text[:80]}` cannot be used: {cause}")

    def _check(self, node: ast.AST) -> None:
        if isinstance(node, ast.Attribute) and node.attr.startswith("__"):
            raise self.refusal(f"`{node.attr}` is not data.")
        is_unknown = isinstance(node, ast.expr) and type(node) not in self._evaluator.nodes
        if is_unknown or isinstance(node, ast.MatMult):
            raise self.refusal(f"{type(node).__name__} is not supported.")
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            allowed = FUNCTIONS if isinstance(node.func, ast.Name) else set[str]().union(*METHODS.values())
            if name not in allowed:
                raise self.refusal(f"`{name}` cannot be called. These can: {', '.join(sorted(allowed))}.")

    def value(self, state: Mapping[str, Any]) -> Any:
        """What it comes to, or `NOTHING` if that rests on a part which the state lacks."""
        return self._worked_out(self._evaluator.on, state)

    def holds(self, state: Mapping[str, Any]) -> bool:
        return self._worked_out(self._evaluator.holds_on, state)

    def _worked_out(self, how: Callable[[ast.expr, Mapping[str, Any]], T], state: Mapping[str, Any]) -> T:
        try:
            return how(self._tree, state)
        except simpleeval.InvalidExpression as error:
            is_ours = not isinstance(error, simpleeval.NumberTooHigh | simpleeval.IterableTooLong)
            raise self.refusal(f"{error}." if is_ours else "it makes too large a value.") from None

    def slips(self) -> list[Slip]:
        """The parts that have failed on every state so far."""
        return self._evaluator.slips()

    def unknown_keys(self, known: Collection[str]) -> list[str]:
        """A sentence on each key that it names and that is not among these."""
        return [
            f"the state has no key `{name}`. {choices(name, known)}"
            for name in sorted(self.named.difference(known))
        ]


def reads_as_condition(text: str, keys: Collection[str]) -> bool:
    """Whether somebody who typed this meant a condition, sound or not, rather than text to look for.

    `weather in Paris` and `not found` are expressions too, but name no key. A single word is always text.
    """
    text = text.strip()
    start = re.match(r"(?:not\s+)?(?:\w+\()*(\w+)(?:\.\w|\[|\s*(?:[<>=]|!=))", text)
    if start and start[1] in {*keys, "state"}:
        return True
    try:
        tree = _parsed(text)
        names = _free_names(tree)
    except (SyntaxError, RecursionError):
        return False
    if isinstance(tree, ast.Name | ast.Constant):
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in FUNCTIONS:
            return True
        if isinstance(node, ast.Compare) and not isinstance(node.ops[0], _WORDS):
            return True
    return bool(names) and all(name == "state" or close_to(name, keys) for name in names)
