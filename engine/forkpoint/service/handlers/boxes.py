"""Reading what was typed, and carrying it between a box for each part and one JSON text."""

import json
from dataclasses import replace
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.graphs.schema import NOTHING, Field
from forkpoint.service import boxes
from forkpoint.service.requests.boxes import Box, CheckTyped, JoinParts, Rebox, SplitWhole, Typed, TypedParts
from forkpoint.service.service import Service, handles
from forkpoint.values.plain import brief
from forkpoint.values.secrets import MASK


def _fault(typed: Typed) -> str:
    try:
        boxes.read(typed)
    except ForkpointError as error:
        return str(error)
    return ""


@handles
def check_typed(service: Service, request: CheckTyped) -> list[str]:
    return [*map(_fault, request.typed)]


@handles
def join_parts(service: Service, request: JoinParts) -> str:
    value = boxes.read_parts(TypedParts(request.parts, Typed("JSON", "json", request.text)), NOTHING)
    return "" if value is NOTHING else json.dumps(value, indent=2, ensure_ascii=False)


def _message_box(offered: Box, value: Any) -> Box:
    match value:
        case [{"role": "user", "content": str(text), **others}] if text.strip() and not others:
            return replace(offered, text=text)
    return replace(offered, text="") if value is NOTHING else boxes.json_box(offered.name, value)


def _box_like(offered: Box, value: Any) -> Box:
    if offered.kind == "message":
        return _message_box(offered, value)
    if offered.kind == "secret" and (value is NOTHING or value == MASK):
        return offered
    choices = tuple(json.loads(text) for _, text in offered.choices)
    kind = "json" if offered.kind == "huge" else offered.kind
    type_name = offered.hint.removeprefix("JSON").removeprefix(": ") or "Any"
    field = Field(offered.name, kind, type_name, choices, is_optional=offered.is_optional)
    return boxes.value_box(offered.name, value, field)


@handles
def rebox(service: Service, request: Rebox) -> Box:
    value, offered = boxes.read(request.typed), request.offered
    return boxes.json_box(offered.name, value) if offered.kind == "json" else _box_like(offered, value)


@handles
def split_whole(service: Service, request: SplitWhole) -> list[Box]:
    values = boxes.read(request.whole)
    if values is NOTHING:
        values = {}
    if not isinstance(values, dict):
        raise ForkpointError(f"`{request.whole.name}` is {brief(values)}. Only a JSON object has fields.")
    known = {box.name: _box_like(box, values.get(box.name, NOTHING)) for box in request.offered}
    return [known.get(name) or boxes.value_box(name, values[name]) for name in known | values]
