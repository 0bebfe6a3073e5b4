"""Checks an answer against the JSON schema of its question.

jsonschema needs a compiled package, so the agent's environment may lack it. Then the keywords that
pydantic writes are checked here, and any other is passed.
"""

import operator
import re
from collections.abc import Iterator
from typing import Any

from forkpoint.values.plain import brief

Path = tuple[str | int, ...]
Fault = tuple[Path, str]

_TYPES: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "string": (str,),
    "array": (list,),
    "object": (dict,),
}
_BOUNDS = {
    "minimum": (operator.lt, "less than the minimum"),
    "maximum": (operator.gt, "greater than the maximum"),
    "exclusiveMinimum": (operator.le, "less than or equal to the minimum"),
    "exclusiveMaximum": (operator.ge, "greater than or equal to the maximum"),
}
_COUNTED: dict[type, str] = {str: "Length", list: "Items", dict: "Properties"}


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """What is wrong with a JSON value, and where.

    None too if the schema is at fault: no answer could be given if that counted against it.
    """
    try:
        fault = _by_jsonschema(schema, value)
    except ImportError:
        fault = _by_common_keywords(schema, value)
    return fault and f"{'.'.join(map(str, fault[0])) or 'it'}: {fault[1]}"


def _by_jsonschema(schema: dict[str, Any], value: Any) -> Fault | None:
    import referencing.exceptions
    from jsonschema import Draft202012Validator, SchemaError, exceptions

    try:
        Draft202012Validator.check_schema(schema)
        # An empty registry, since by default a schema's `$ref` to a URL would be fetched.
        validator = Draft202012Validator(schema, registry=referencing.Registry())
        worst = exceptions.best_match(validator.iter_errors(value))
    except (SchemaError, referencing.exceptions.Unresolvable, RecursionError):
        return None
    return worst and (tuple(worst.absolute_path), worst.message)


def _by_common_keywords(schema: dict[str, Any], value: Any) -> Fault | None:
    try:
        return next(_Checking(schema).faults(schema, value, ()), None)
    except (AttributeError, LookupError, TypeError, RecursionError, re.error):
        return None


class _Checking:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root

    def faults(self, schema: Any, value: Any, at: Path) -> Iterator[Fault]:
        if isinstance(schema, bool):
            if not schema:
                yield at, f"{brief(value)} is not allowed here"
            return
        yield from ((at, f"{brief(value)} {text}") for text in _own_faults(schema, value))
        if "$ref" in schema:
            yield from self.faults(self._named(schema["$ref"]), value, at)
        for part in schema.get("allOf", ()):
            yield from self.faults(part, value, at)
        # An answer that fits two of `oneOf` may differ from them in a keyword that is not checked here.
        for choices in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            firsts = [next(self.faults(choice, value, at), None) for choice in choices]
            if all(firsts):
                yield max(filter(None, firsts), key=lambda fault: len(fault[0]))
        for key, part in _parts(schema, value):
            yield from self.faults(part, value[key], (*at, key))

    def _named(self, reference: str) -> Any:
        start, *names = reference.split("/")
        found = {"#": self._root}[start]
        for name in names:
            found = found[name.replace("~1", "/").replace("~0", "~")]
        return found


def _parts(schema: dict[str, Any], value: Any) -> Iterator[tuple[str | int, Any]]:
    """The schema of each item or property."""
    if isinstance(value, list):
        first = schema.get("prefixItems", ())
        for index in range(len(value)):
            yield index, first[index] if index < len(first) else schema.get("items", True)
    elif isinstance(value, dict):
        others = True if "patternProperties" in schema else schema.get("additionalProperties", True)
        for key in value:
            yield key, schema.get("properties", {}).get(key, others)


def _is_a(value: Any, name: str) -> bool:
    return type(value) in _TYPES[name] or (name == "integer" and type(value) is float and value.is_integer())


def _equal(one: Any, other: Any) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _own_faults(schema: dict[str, Any], value: Any) -> Iterator[str]:
    names = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type")
    if names and not any(_is_a(value, name) for name in names):
        yield f"is not of type {', '.join(map(repr, names))}"
    for allowed in ([schema["const"]] if "const" in schema else None, schema.get("enum")):
        if allowed is not None and not any(_equal(value, each) for each in allowed):
            yield f"is not one of {allowed!r}"
    for keyword, (breaks, text) in _BOUNDS.items():
        if keyword in schema and _is_a(value, "number") and breaks(value, schema[keyword]):
            yield f"is {text} of {schema[keyword]!r}"
    if counted := _COUNTED.get(type(value)):
        if len(value) < schema.get(f"min{counted}", 0):
            yield "is too short"
        if len(value) > schema.get(f"max{counted}", len(value)):
            yield "is too long"
    if isinstance(value, str) and not re.search(schema.get("pattern", ""), value):
        yield f"does not match {schema['pattern']!r}"
    if isinstance(value, dict):
        yield from (
            f"lacks the required {name!r}" for name in schema.get("required", ()) if name not in value
        )
