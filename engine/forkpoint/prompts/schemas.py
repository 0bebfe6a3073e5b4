"""Finds what is wrong with a JSON schema itself.

The usual slips are found here, since the agent's environment may lack jsonschema, which finds the rest.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from forkpoint.values.plain import brief

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BY_NAME = ("properties", "$defs", "definitions", "patternProperties")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "not")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "multipleOf")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(_BY_NAME, ((dict,), "an object")),
    **dict.fromkeys((*_LISTED, "enum", "required"), ((list,), "a list")),
    **dict.fromkeys(_BOUNDS, ((int, float), "a number")),
    **dict.fromkeys(("description", "title", "pattern", "format", "$ref"), ((str,), "text")),
}


def fault(schema: Any, *, is_strict: bool = False) -> str | None:
    """Where and what the first fault is. `is_strict` adds the rules for strict structured output."""
    try:
        data = json.loads(json.dumps(schema, allow_nan=False))
        if not isinstance(data, dict):
            return f"it must be a JSON object, not {brief(data)}"
        return next(_faults(data, "", data, is_strict=is_strict), None) or _by_jsonschema(data)
    except (TypeError, ValueError, RecursionError) as error:
        return f"it is not JSON ({error})"


def _by_jsonschema(schema: dict[str, Any]) -> str | None:
    try:
        from jsonschema import Draft202012Validator, SchemaError, validators
    except ImportError:
        return None
    validator: Any = validators.validator_for(schema, Draft202012Validator)
    try:
        # Patterns are left alone: a provider reads them as JavaScript does, and not as Python does.
        validator.check_schema(schema, format_checker=None)
    except SchemaError as error:
        return f"{'.'.join(map(str, error.absolute_path)) or 'it'}: {error.message}"
    return None


def _leads_somewhere(reference: str, root: Any) -> bool:
    start, *names = reference.split("/")
    for name in names if start == "#" else ():
        inner = {str(n): item for n, item in enumerate(root)} if isinstance(root, list) else root
        key = name.replace("~1", "/").replace("~0", "~")
        if not isinstance(inner, dict) or key not in inner:
            return False
        root = inner[key]
    return True


def _strict_faults(schema: Mapping[str, Any], at: str) -> Iterator[str]:
    if schema.get("additionalProperties") is not False:
        yield f"{at}additionalProperties must be false in a strict schema"
    for name in schema.get("properties", {}):
        if name not in schema.get("required", ()):
            yield f"{at}required must list {brief(name)}, as a strict schema requires every property"


def _faults(schema: Any, at: str, root: dict[str, Any], *, is_strict: bool) -> Iterator[str]:
    """Only the first is meant to be taken: each check counts on those before it."""
    if isinstance(schema, bool):
        return
    if not isinstance(schema, dict):
        yield f'{at[:-1]} must be a schema such as {{"type": "string"}}, not {brief(schema)}'
    for keyword, (kinds, wanted) in _KINDS.items():
        if keyword in schema and type(schema[keyword]) not in kinds:
            yield f"{at}{keyword} must be {wanted}, not {brief(schema[keyword])}"
    stated = schema.get("type", [])
    for name in stated if isinstance(stated, list) else [stated]:
        if name not in _TYPES:
            yield f"{at}type is {brief(name)}, which is none of {', '.join(_TYPES)}"
    if not all(isinstance(name, str) for name in schema.get("required", ())):
        yield f"{at}required must list the names of properties"
    if not _leads_somewhere(schema.get("$ref", ""), root):
        yield f"{at}$ref is {brief(schema['$ref'])}, which the schema does not define"
    if is_strict and stated == "object":
        yield from _strict_faults(schema, at)
    inner = {f"{key}.{name}": part for key in _BY_NAME for name, part in schema.get(key, {}).items()}
    inner |= {f"{key}.{n}": part for key in _LISTED for n, part in enumerate(schema.get(key, ()))}
    inner |= {key: schema[key] for key in _SINGLE if key in schema}
    for place, part in inner.items():
        yield from _faults(part, f"{at}{place}.", root, is_strict=is_strict)
