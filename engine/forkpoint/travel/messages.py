"""Changes messages so that every copy of a tool call agrees, and gives new ones their ids."""

import copy
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import (
    BaseMessage,
    FunctionMessage,
    convert_to_messages,
    convert_to_openai_messages,
)

from forkpoint.errors import ForkpointError
from forkpoint.history import chat, paths
from forkpoint.history.chat import ToolCall
from forkpoint.history.diff import same
from forkpoint.history.plain import brief
from forkpoint.stores.codec import Codec, Packed


def new_call_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def _encoded(call: ToolCall) -> str:
    return call.args if isinstance(call.args, str) else json.dumps(call.args, ensure_ascii=False, default=str)


def _openai(call: ToolCall) -> dict[str, Any]:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _encoded(call)}}


def _langchain(call: ToolCall) -> dict[str, Any]:
    kind = "tool_call" if isinstance(call.args, dict) else "invalid_tool_call"
    return {"name": call.name, "args": call.args, "id": call.id, "type": kind}


def _block(kind: str, call: ToolCall) -> dict[str, Any]:
    forms: dict[str, dict[str, Any]] = {
        "tool_use": {"id": call.id, "input": call.args},
        "function_call": {"call_id": call.id, "arguments": _encoded(call)},
        "tool_call": {"id": call.id, "args": call.args},
        "tool_call_chunk": {"id": call.id, "args": _encoded(call)},
    }
    return {"type": kind, "name": call.name, **forms[kind]}


def _blocks(content: list[Any], calls: Sequence[ToolCall]) -> list[Any]:
    """Call blocks take the calls in order, each keeping what its provider had added to it."""
    slots = [
        n
        for n, block in enumerate(content)
        if isinstance(block, dict) and block.get("type") in chat.CALL_BLOCKS
    ]
    if not slots:
        return content
    old = {content[n].get("call_id") or content[n].get("id"): content[n] for n in slots}
    made = [old.get(call.id, {}) | _block(content[slots[0]]["type"], call) for call in calls]
    for block in made:
        block.pop("partial_json", None)
    rest = iter(made)
    filled = [next(rest, None) if n in slots else block for n, block in enumerate(content)]
    return [block for block in (*filled, *rest) if block is not None]


def _with_calls(fields: Mapping[str, Any], calls: Sequence[ToolCall], *, is_object: bool) -> dict[str, Any]:
    """The fields to change so that all of a message's copies say `calls`."""
    changed: dict[str, Any] = {}
    extra = dict(fields.get("additional_kwargs") or {}) if is_object else changed
    held = fields.get("additional_kwargs") or {} if is_object else fields
    is_legacy = bool(held.get("function_call")) and not held.get("tool_calls") and len(calls) <= 1
    is_legacy = is_legacy and all(call.id is None for call in calls)
    calls = [call if is_legacy or call.id else replace(call, id=new_call_id()) for call in calls]
    if held.get("function_call"):
        extra["function_call"] = {"name": calls[0].name, "arguments": _encoded(calls[0])} if calls else None
    modern = [] if is_legacy else calls
    stored = [call for call in held.get("tool_calls") or () if isinstance(call, dict)]
    has_blocks = (
        isinstance(fields.get("content"), list) and _blocks(fields["content"], []) != fields["content"]
    )
    if stored or (modern and not is_object and not has_blocks):
        old = {call.get("id"): call for call in stored}
        shape = _langchain if stored and "function" not in stored[0] else _openai
        extra["tool_calls"] = [old.get(call.id, {}) | shape(call) for call in modern]
    if has_blocks:
        changed["content"] = _blocks(fields["content"], modern) or ""
    if is_object:
        unused = [name for name in ("function_call", "tool_calls") if name in extra and not extra[name]]
        changed["additional_kwargs"] = {name: value for name, value in extra.items() if name not in unused}
        changed["tool_calls"] = [_langchain(call) for call in modern if isinstance(call.args, dict)]
        invalid = [call for call in modern if not isinstance(call.args, dict)]
        changed["invalid_tool_calls"] = [_langchain(call) | {"error": None} for call in invalid]
        if "tool_call_chunks" in fields:
            changed["tool_call_chunks"] = [
                _block("tool_call_chunk", c) | {"index": n} for n, c in enumerate(modern)
            ]
    return changed


def _with_text(content: Any, text: str) -> Any:
    if not isinstance(content, list):
        return text
    is_text = [not isinstance(b, dict) or b.get("type", "text") in chat.TEXT_BLOCKS for b in content]
    first = is_text.index(True) if any(is_text) else None
    block = content[first] if first is not None else {}
    written = {"type": "text", **block, "text": text} if isinstance(block, dict) else text
    others = [block for block, was_text in zip(content, is_text, strict=True) if not was_text]
    calls = [n for n, block in enumerate(others) if block.get("type") in chat.CALL_BLOCKS]
    others.insert(first if first is not None else min(calls, default=len(others)), written)
    return [block for block in others if text or block is not written]


def _changed(value: Any, changes: Mapping[str, Any]) -> Any:
    if isinstance(value, BaseMessage):
        return value.model_copy(update=changes)
    if isinstance(value, dict):
        unused = [name for name in ("function_call", "tool_calls") if name in changes and not changes[name]]
        return {name: item for name, item in {**value, **changes}.items() if name not in unused}
    return [value[0], changes.get("content", value[1])]


def revise(value: Any, *, text: str | None = None, calls: Sequence[ToolCall] | None = None) -> Any:
    """A copy of a message, in the same form, with other text or calls. All else it holds survives."""
    message, fields = chat.read(value), chat.fields_of(value)
    if message is None or fields is None:
        raise ForkpointError(f"{brief(value)} is not a message.")
    if text is not None and text != message.text:
        value = _changed(value, {"content": _with_text(fields.get("content"), text)})
    if calls is not None and not same([*map(vars, calls)], [*map(vars, message.calls)]):
        value = _changed(
            value, _with_calls(chat.fields_of(value) or {}, calls, is_object=isinstance(value, BaseMessage))
        )
    return copy.deepcopy(value)


def compose(role: str, text: str, calls: Sequence[ToolCall] = (), answers: ToolCall | None = None) -> Any:
    """A new message. A tool result that `answers` no call gets the first call that lacks one."""
    if role == "tool" and answers and answers.id is None:
        return FunctionMessage(content=text, name=answers.name, id=str(uuid.uuid4()))
    fields: dict[str, Any] = {"role": role, "content": text, "id": str(uuid.uuid4())}
    if role == "tool":
        fields |= {"tool_call_id": answers.id, "name": answers.name} if answers else {"tool_call_id": ""}
    return revise(convert_to_messages([fields])[0], calls=calls)


def _open_call(before: Sequence[Any], codec: Codec) -> ToolCall | None:
    """The first call, of the last message that is no result, that has no result yet."""
    answered = []
    for value in reversed(before):
        message = chat.read(codec.thaw(value))
        if message and message.role != "tool":
            return next((call for call in message.calls if call.id not in answered), None)
        answered += [message.call_id] if message else []
    return None


def settle(
    items: Sequence[Any],
    old: Sequence[Any],
    at: tuple[Any, ...],
    codec: Codec,
    *,
    as_objects: bool,
    adding: bool = False,
) -> list[Any]:
    """Messages as they are to be stored in place of `old`, or after it if `adding`."""
    unchanged = {item for item in old if type(item) is Packed}
    settled: list[Any] = []
    by_id: dict[Any, Any] | None = None
    for position, item in enumerate(items):
        if (type(item) is Packed and item in unchanged) or (
            not as_objects and item in old[position : position + 1]
        ):
            settled.append(item)
            continue
        if by_id is None:
            kept = {item for item in items if type(item) is Packed}
            gone = [codec.thaw(each) for each in old if type(each) is not Packed or each not in kept]
            by_id = {paths.id_of(each): each for each in gone}
        item = codec.thaw(item)
        was = by_id.get(paths.id_of(item)) if paths.id_of(item) else codec.thaw((old[position:] or [None])[0])
        earlier = [*old, *settled] if adding else settled
        settled.append(
            _settled(
                item,
                None if adding and not paths.id_of(item) else was,
                earlier,
                (*at, position),
                codec,
                as_objects,
            )
        )
    if not as_objects and old and all(type(item) is dict for item in old):
        return [
            convert_to_openai_messages(item) if isinstance(item, BaseMessage) else item for item in settled
        ]
    return settled


def _settled(
    item: Any, was: Any, earlier: Sequence[Any], at: tuple[Any, ...], codec: Codec, as_objects: bool
) -> Any:
    message = chat.read(item)
    if message and message.role == "tool" and not message.call_id and getattr(item, "type", "") != "function":
        call = _open_call(earlier, codec)
        if call and call.id is None:
            item = compose("tool", message.text, answers=call)
        elif call:
            filled = {"tool_call_id": call.id, "name": message.name or call.name}
            item = _changed(
                item if not isinstance(item, list | tuple) else {**(chat.fields_of(item) or {})}, filled
            )
        elif type(item) is not dict or item.get("role") != "function":
            raise ForkpointError(f"`{paths.write(at)}` is a tool result, but no call before it lacks one.")
    if as_objects and not isinstance(item, BaseMessage):
        item = _as_object(item, was, at)
    fields, before = chat.fields_of(item), chat.read(was)
    if fields is not None:
        had_calls = bool((chat.fields_of(was) or {}).get("tool_calls"))
        # With `tool_calls` emptied, any call that can still be read is a leftover copy.
        calls = (
            ()
            if had_calls and not (fields.get("tool_calls") or fields.get("invalid_tool_calls"))
            else chat.calls_in(fields)
        )
        if calls != (before.calls if before else ()):
            item = _changed(item, _with_calls(fields, calls, is_object=isinstance(item, BaseMessage)))
    return (
        item.model_copy(update={"id": str(uuid.uuid4())})
        if isinstance(item, BaseMessage) and not item.id
        else item
    )


def _as_object(item: Any, was: Any, at: tuple[Any, ...]) -> BaseMessage:
    try:
        if isinstance(was, BaseMessage) and isinstance(item, dict) and item.get("type") == was.type:
            # Validation would read deleted calls back in from their other copies.
            built = type(was).model_validate(item)
            return built.model_copy(update={name: item[name] for name in item.keys() & {"tool_calls"}})
        return convert_to_messages([tuple(item) if isinstance(item, list) else item])[0]
    except (ValueError, KeyError, TypeError, NotImplementedError):
        raise ForkpointError(
            f"`{paths.write(at)}` is not a message: {brief(item)}. "
            f'Write one like {{"role": "user", "content": "Hi"}}.'
        ) from None


def repaired(values: Sequence[Any], *, last_are_due: bool) -> list[Any]:
    """Without results that have no call, and with a result for each call that the chat has moved past."""
    read = [chat.read(value) or chat.Message("", "") for value in values]
    stray, missing = {*chat.orphans(read)}, chat.unanswered(read)
    turn = max((n for n, message in enumerate(read) if message.role != "tool"), default=0)
    found = []
    for position, value in enumerate(values):
        found += [value] * (position not in stray)
        lacking = [
            call for place, call in missing if place == position and (place < turn or not last_are_due)
        ]
        found += [compose("tool", "This call was not run.", answers=call) for call in lacking]
    return found
