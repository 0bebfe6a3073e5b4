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
)

from forkpoint.errors import ForkpointError
from forkpoint.messages import chat
from forkpoint.messages.chat import ToolCall
from forkpoint.values import paths
from forkpoint.values.codec import Codec, Packed
from forkpoint.values.diff import same
from forkpoint.values.plain import brief

_BY_CALL_ID = {"__gemini_function_call_thought_signatures__", "__openai_function_call_ids__"}
"""What providers keep about each call in `additional_kwargs`."""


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


def _function_call(mirror: Any, calls: Sequence[ToolCall], earlier: Sequence[ToolCall]) -> Any:
    """`function_call` holds one call. Beside `tool_calls`, as from Gemini, it repeats one of those."""
    repeated = chat.calls_in({"function_call": mirror})
    ids = [c.id for c in earlier if repeated and (c.name, c.args) == (repeated[0].name, repeated[0].args)]
    call = next((call for call in calls if call.id in ids), calls[-1] if calls else None)
    if call and repeated and same([call.name, call.args], [repeated[0].name, repeated[0].args]):
        return mirror
    return call and {"name": call.name, "arguments": _encoded(call)}


def _with_calls(
    fields: Mapping[str, Any], calls: Sequence[ToolCall], earlier: Sequence[ToolCall], *, is_object: bool
) -> dict[str, Any]:
    """The fields to change so that all of a message's copies say `calls` in place of `earlier`."""
    changed: dict[str, Any] = {}
    extra = dict(fields.get("additional_kwargs") or {}) if is_object else changed
    held = fields.get("additional_kwargs") or {} if is_object else fields
    has_ids = held.get("tool_calls") or fields.get("tool_calls") or any(c.id for c in (*earlier, *calls))
    is_legacy = bool(held.get("function_call")) and not has_ids and len(calls) <= 1
    calls = [call if is_legacy or call.id else replace(call, id=new_call_id()) for call in calls]
    if held.get("function_call"):
        extra["function_call"] = _function_call(held["function_call"], calls, earlier)
    for name in _BY_CALL_ID & held.keys():
        extra[name] = {key: item for key, item in held[name].items() if any(key == c.id for c in calls)}
    modern = [] if is_legacy else calls
    stored = [call for call in held.get("tool_calls") or () if isinstance(call, dict)]
    has_blocks = _has_blocks(fields)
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
    """Text blocks at either end that are unchanged stay as they are. Those between become one."""
    if not isinstance(content, list):
        return text
    texts = [(n, old) for n, block in enumerate(content) if (old := chat.text_in(block)) is not None]
    while len(texts) > 1 and text.startswith(texts[0][1] + "\n"):
        text = text[len(texts.pop(0)[1]) + 1 :]
    while len(texts) > 1 and text.endswith("\n" + texts[-1][1]):
        text = text[: -len(texts.pop()[1]) - 1]
    replaced = [position for position, _ in texts]
    calls = [n for n, b in enumerate(content) if isinstance(b, dict) and b.get("type") in chat.CALL_BLOCKS]
    place = min(replaced or calls, default=len(content))
    block = content[place] if replaced else {}
    written = {"type": "text", **block, "text": text} if isinstance(block, dict) else text
    later = [block for n, block in enumerate(content) if n >= place and n not in replaced]
    return [*content[:place], *([written] if text else []), *later]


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
        fields, is_object = chat.fields_of(value) or {}, isinstance(value, BaseMessage)
        value = _changed(value, _with_calls(fields, calls, message.calls, is_object=is_object))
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
    olds: Sequence[Any],
    earlier: Sequence[Any],
    at: tuple[Any, ...],
    codec: Codec,
    *,
    as_objects: bool,
    may_be_data: bool = False,
) -> list[Any]:
    """Messages as they are to be stored after `earlier`. `olds` has the one that each replaces, if any.

    With `may_be_data`, nothing but their look says that these are messages, so none is refused.
    """
    settled: list[Any] = []
    for position, (item, was) in enumerate(zip(items, olds, strict=True)):
        if item is not was:
            place, item, was = (*at, position), codec.thaw(item), codec.thaw(was)
            item = _with_its_call(item, [*earlier, *settled], place, codec, may_be_data=may_be_data)
            item = _as_object(item, was, place) if as_objects and not isinstance(item, BaseMessage) else item
            if isinstance(item, BaseMessage) or not may_be_data or _has_copies(was):
                item = _agreeing(item, was)
        settled.append(item)
    return settled


def _with_its_call(
    item: Any, earlier: Sequence[Any], at: tuple[Any, ...], codec: Codec, *, may_be_data: bool
) -> Any:
    """A tool result that names no call answers the first one that lacks a result."""
    message = chat.read(item)
    if not message or message.role != "tool" or message.call_id or getattr(item, "type", "") == "function":
        return item
    call = _open_call(earlier, codec)
    if call and call.id is None:
        return item if may_be_data and type(item) is dict else compose("tool", message.text, answers=call)
    if call:
        whole = {**(chat.fields_of(item) or {})} if isinstance(item, list | tuple) else item
        return _changed(whole, {"tool_call_id": call.id, "name": message.name or call.name})
    if isinstance(item, BaseMessage) or not (
        may_be_data or (type(item) is dict and item.get("role") == "function")
    ):
        raise ForkpointError(f"`{paths.write(at)}` is a tool result, but no call before it lacks one.")
    return item


def _has_blocks(fields: Mapping[str, Any]) -> bool:
    content = fields.get("content")
    return isinstance(content, list) and _blocks(content, []) != content


def _has_copies(message: Any) -> bool:
    fields = chat.fields_of(message) or {}
    return bool(fields.get("tool_calls")) and (_has_blocks(fields) or bool(fields.get("function_call")))


def _agreeing(item: Any, was: Any) -> Any:
    """The message with every copy of its calls saying the same, and with an id."""
    fields, before = chat.fields_of(item), chat.read(was)
    if fields is not None:
        had_calls = bool((chat.fields_of(was) or {}).get("tool_calls"))
        # With `tool_calls` emptied, any call that can still be read is a leftover copy.
        is_emptied = had_calls and not (fields.get("tool_calls") or fields.get("invalid_tool_calls"))
        calls = () if is_emptied else chat.calls_in(fields)
        earlier = before.calls if before else ()
        if not same([*map(vars, calls)], [*map(vars, earlier)]):
            item = _changed(
                item, _with_calls(fields, calls, earlier, is_object=isinstance(item, BaseMessage))
            )
    if isinstance(item, BaseMessage) and not item.id and not isinstance(was, BaseMessage):
        return item.model_copy(update={"id": str(uuid.uuid4())})
    return item


def unchained(value: Any, codec: Codec) -> Any:
    """The reply without the id by which OpenAI's server would continue the chat as it was before an edit."""
    if type(value) is Packed and b"resp_" not in value.data:
        return value
    message = codec.thaw(value)
    about = (chat.fields_of(message) or {}).get("response_metadata")
    if not isinstance(about, dict) or not str(about.get("id")).startswith("resp_"):
        return value
    return _changed(message, {"response_metadata": {k: v for k, v in about.items() if k != "id"}})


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
    read = chat.read_all(values)
    stray, missing = {*chat.orphans(read)}, chat.unanswered(read)
    turn = chat.last_said(read)
    found = []
    for position, value in enumerate(values):
        if position not in stray:
            found.append(value)
        lacking = [
            call for place, call in missing if place == position and (place < turn or not last_are_due)
        ]
        found += [compose("tool", "This call was not run.", answers=call) for call in lacking]
    return found
