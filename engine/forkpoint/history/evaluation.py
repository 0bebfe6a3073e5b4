"""Works out an expression on a state of which any part may be absent, at a bounded cost.

An absent part is `NOTHING`, and so is whatever is computed from it. It counts as false, so `or`, `not` and
`any` go on past it. A part that fails is absent too, and its failure is noted.
"""

import ast
import difflib
import enum
import operator
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import simpleeval
from langchain_core.messages import AIMessage, ToolMessage

from forkpoint.graphs.schema import NOTHING
from forkpoint.messages import chat
from forkpoint.values import paths
from forkpoint.values.plain import parts_of, text_of, type_label, untouched

_MOST_BITS = 10_000
_MOST_ITEMS = 1_000_000
"""That the loops and repetitions of an expression may make on one state."""

_MESSAGE_FIELDS = {*AIMessage.model_fields, *ToolMessage.model_fields}
_WIDE_FIELD = re.compile(r"%(\(.*?\))?[^a-zA-Z%]*(\*|\d{4})")
_SAMENESS = (ast.Is, ast.IsNot, ast.Eq, ast.NotEq)


class TooCostlyError(simpleeval.InvalidExpression):  # type: ignore[misc]
    pass


def _round(number: Any, ndigits: int | None = None) -> Any:
    if ndigits and abs(ndigits) > _MOST_BITS:
        raise TooCostlyError("it rounds to too many digits")
    return round(number, ndigits)


def _truth(value: Any) -> bool:
    return bool(value.any() if hasattr(value, "dtype") else value)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (len, any, all, min, max, sum, abs, sorted, str, int, float, bool)
} | {"round": _round}
METHODS: dict[type, set[str]] = {
    str: {"lower", "upper", "strip", "startswith", "endswith", "count", "split", "casefold", "find"},
    dict: {"get", "keys", "values", "items"},
    list: {"count", "index"},
}
CONSTANTS = {"true": True, "false": False, "null": None}


class Slip(NamedTuple):
    """Why a part of the expression had no value."""

    cause: str
    is_mistake: bool
    """If not, the part may be right, and merely have met no value that fits it yet."""


class _Unlike(Exception):
    """Text was compared with a number, which Python would call unequal without a word."""


def choices(name: str, known: Collection[str]) -> str:
    """The end of a sentence about a name that is not among these."""
    if meant := close_to(name, known):
        return f"Did you mean `{meant}`?"
    public = [f"`{each}`" for each in sorted(known) if not each.startswith("_")]
    return f"There are: {', '.join(public[:30])}." if public else "There are none."


def close_to(name: str, known: Iterable[str]) -> str | None:
    by_folded = {each.casefold(): each for each in known}
    return next((by_folded[m] for m in difflib.get_close_matches(name.casefold(), by_folded, 1, 0.75)), None)


class Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(functions=dict(FUNCTIONS))
        self.operators |= {
            ast.Pow: _power,
            ast.Mult: self._product,
            ast.Mod: _remainder,
            ast.Eq: _equal,
        }
        self._slips: dict[ast.AST, Slip] = {}
        self._worked: set[ast.AST] = set()
        self._items = 0
        self.names: dict[str, Any] = {}

    def on(self, tree: ast.expr, state: Mapping[str, Any]) -> Any:
        self.names, self._items = {**CONSTANTS, "state": state, **state}, 0
        return self._eval(tree)

    def holds_on(self, tree: ast.expr, state: Mapping[str, Any]) -> bool:
        return _truth(self.on(tree, state))

    def slips(self) -> list[Slip]:
        """Those of the parts that have had no value on any state so far."""
        return [slip for node, slip in self._slips.items() if node not in self._worked]

    def _is_untried(self, node: ast.AST) -> bool:
        return node not in self._worked and node not in self._slips

    def _eval(self, node: ast.AST) -> Any:
        try:
            value = self.nodes[type(node)](node)
        except simpleeval.InvalidExpression:
            raise
        except Exception as error:  # Operators run the values' own code.
            if self._is_untried(node):
                cause = f"`{ast.unparse(node)}` fails: {error}."
                self._slips[node] = Slip(cause, isinstance(error, TypeError))
            return NOTHING
        if value is not NOTHING:
            self._worked.add(node)
        return value

    def _spend(self, items: int) -> None:
        self._items += items
        if self._items > _MOST_ITEMS:
            raise TooCostlyError(f"it goes through more than {_MOST_ITEMS:,} items")

    def _product(self, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            _limit_bits(left.bit_length() + right.bit_length())
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, str | bytes | list | tuple) and isinstance(times, int):
                # Its text is as long as all that it holds, however deep.
                self._spend(len(str(repeated)) * max(times, 0))
        return left * right

    def _eval_name(self, node: ast.Name) -> Any:
        return self.names.get(node.id, NOTHING)

    def _eval_keyword(self, node: ast.keyword) -> tuple[str, Any]:
        function = FUNCTIONS.get(getattr(node.value, "id", "")) if node.arg == "key" else None
        return str(node.arg), function or self._eval(node.value)

    def _eval_unaryop(self, node: ast.UnaryOp) -> Any:
        value = self._eval(node.operand)
        if isinstance(node.op, ast.Not):
            return not _truth(value)
        return _applied(self.operators[type(node.op)], value)

    def _eval_binop(self, node: ast.BinOp) -> Any:
        return _applied(self.operators[type(node.op)], self._eval(node.left), self._eval(node.right))

    def _eval_compare(self, node: ast.Compare) -> Any:
        right, found = self._eval(node.left), True
        for kind, other in zip(node.ops, node.comparators, strict=True):
            if not found:
                break
            left, right = right, self._eval(other)
            if isinstance(kind, _SAMENESS) and (left is None or right is None):
                is_none = _is_blank(left) and _is_blank(right)
                found = is_none == isinstance(kind, ast.Is | ast.Eq)
            else:
                found = _applied(self.operators[type(kind)], left, right)
        return found

    def _eval_call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            function = _method(self._eval(node.func.value), node.func.attr)
        else:
            function = FUNCTIONS[getattr(node.func, "id", "")]
        arguments = [self._eval(argument) for argument in node.args]
        if function is NOTHING:
            return NOTHING
        if function in (sum, min, max, sorted) and arguments and type(arguments[0]) is list:
            arguments[0] = [item for item in arguments[0] if not _is_blank(item)]
        keywords = dict(map(self._eval_keyword, node.keywords))
        return _applied(function, *arguments, **keywords)

    def _eval_attribute(self, node: ast.Attribute, *, as_stored: bool = False) -> Any:
        return self._field(node, self._eval(node.value), node.attr, as_stored=as_stored)

    def _eval_subscript(self, node: ast.Subscript, *, as_stored: bool = False) -> Any:
        key = self._eval(node.slice)
        owner = self._stored(node.value) if type(key) is int else self._eval(node.value)
        if isinstance(key, str) and not isinstance(owner, list):
            return self._field(node, owner, key, as_stored=as_stored)
        try:
            return _applied(operator.getitem, owner, key)
        except LookupError:
            return NOTHING

    def _stored(self, node: ast.expr) -> Any:
        """A message's content reads as its text. Only an index or a loop gets at its blocks."""
        if _names_content(node):
            found = self.nodes[type(node)](node, as_stored=True)
            self._worked.update(() if found is NOTHING else [node])
            return found
        return self._eval(node)

    def _field(self, node: ast.Attribute | ast.Subscript, owner: Any, name: str, *, as_stored: bool) -> Any:
        if _is_blank(owner):
            return NOTHING
        fields = chat.fields_of(owner)
        if fields and name in ("content", "text") and not as_stored:
            content = fields.get("content")
            return content if type(content) is str else getattr(chat.read(owner), "text", NOTHING)
        if isinstance(owner, enum.Enum) and name in ("name", "value"):
            return getattr(owner, name)
        found = fields.get(name, NOTHING) if fields else paths.child(owner, name, untouched)
        # Only some kinds of message have `tool_calls` or `status`.
        if found is NOTHING and self._is_untried(node) and not (fields and name in _MESSAGE_FIELDS):
            self._slips[node] = _lacks(ast.unparse(node.value), owner, fields or parts_of(owner), name)
        return found

    def _eval_joinedstr(self, node: ast.JoinedStr) -> Any:
        return _applied(lambda *parts: "".join(parts), *map(self._eval, node.values))

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value, spec = self._eval(node.value), self._eval(node.format_spec) if node.format_spec else ""
        if spec and re.search(r"\d{4}", spec):
            raise TooCostlyError("its format is too wide")
        return _applied(format, value, spec)

    def _eval_comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Any:
        outer, self.names = self.names, dict(self.names)
        try:
            if _is_blank(first := self._stored(node.generators[0].iter)):
                return NOTHING
            rounds = self._rounds(node.generators, first)
            if isinstance(node, ast.DictComp):
                return {self._eval(node.key): self._eval(node.value) for _ in rounds}
            return [self._eval(node.elt) for _ in rounds]
        finally:
            self.names = outer

    def _rounds(self, loops: list[ast.comprehension], items: Any) -> Iterator[None]:
        """Sets the loops' names for each round in turn."""
        loop, *inner = loops
        if isinstance(items, str) and _names_content(loop.iter):
            items = [{"type": "text", "text": items}]
        for item in () if _is_blank(items) else items:
            self._spend(1)
            self._bind(loop.target, item)
            if all(self._eval(test) for test in loop.ifs):
                yield from self._rounds(inner, self._stored(inner[0].iter)) if inner else [None]

    def _bind(self, target: Any, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        else:
            for inner, part in zip(target.elts, value, strict=True):
                self._bind(inner, part)


def _is_blank(value: Any) -> bool:
    return value is NOTHING or value is None


def _names_content(node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Constant) and node.slice.value == "content"
    return isinstance(node, ast.Attribute) and node.attr == "content"


def _applied(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """A value is often None until a node sets it, so failing on None is no mistake."""
    if any(argument is NOTHING for argument in arguments):
        return NOTHING
    try:
        return function(*arguments, **keywords)
    except TypeError:
        if any(argument is None for argument in arguments):
            return NOTHING
        raise


def _method(owner: Any, name: str) -> Any:
    if _is_blank(owner):
        return NOTHING
    for kind, names in METHODS.items():
        if isinstance(owner, kind) and name in names:
            return getattr(owner, name)
    if name in METHODS[dict] and isinstance(fields := parts_of(owner), Mapping):
        return getattr(fields, name)
    raise TypeError(f"a value of type {type_label(owner)} has no `{name}`")


def _lacks(written: str, owner: Any, parts: Any, name: str) -> Slip:
    if not isinstance(parts, Mapping):
        return Slip(f"`{written}` is of type {type_label(owner)}, which has no `{name}`.", is_mistake=True)
    known = [*map(text_of, parts)]
    # A dict may gain the key later.
    is_mistake = not isinstance(owner, Mapping) or close_to(name, known) is not None
    return Slip(f"`{written}` has no `{name}`. {choices(name, known)}", is_mistake)


def _equal(left: Any, right: Any) -> Any:
    for text, number in ((left, right), (right, left)):
        if isinstance(text, str) and type(number) in (int, float):
            raise _Unlike("it compares text with a number")
    return left == right


def _limit_bits(bits: float) -> None:
    if bits > _MOST_BITS:
        raise TooCostlyError("it makes too large a number")


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        _limit_bits((base.bit_length() - 1) * exponent)
    return base**exponent


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str | bytes) and _WIDE_FIELD.search(str(left)):
        raise TooCostlyError("its format is too wide")
    return left % right
