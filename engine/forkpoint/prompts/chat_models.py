"""Reads a call to a LangChain chat model as a `Prompt`, and sends a changed one through the same model."""

import contextlib
import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_tool

from forkpoint import background
from forkpoint.errors import ForkpointError
from forkpoint.prompts.prompt import Prompt, Tool
from forkpoint.prompts.providers import chat_completions
from forkpoint.prompts.providers.wire import MISSHAPEN
from forkpoint.running import http_calls
from forkpoint.running.model_calls import NotSent, Outgoing, going_out
from forkpoint.values.plain import plain

_ON_HTTPX = ("langchain_openai.", "langchain_anthropic.")
"""Their requests are sure to pass the HTTP layer, so they can be made without being sent."""
_NAMES = ("model_name", "model", "model_id")
_NOT_PARAMETERS = {
    *_NAMES,
    *("messages", "input", "system", "instructions", "tools", "response_format", "_type"),
    *("stream", "streaming", "stream_options", "stream_usage", "extra_headers"),
}
_FORMAT_HOLDERS = ("text", "output_config")
"""Parameters under whose `format` some APIs take the response format."""
_FIELDS = {"max_completion_tokens": "max_tokens", "max_output_tokens": "max_tokens"}
"""The model's field behind a parameter that is sent under another name."""


@dataclass(frozen=True)
class ChatSender:
    model: BaseChatModel
    messages: Sequence[BaseMessage] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """What was bound to the model, or passed with the call."""
    is_async: bool = False
    streams: bool = False

    def __post_init__(self) -> None:
        # The node may go on to change what it passed.
        object.__setattr__(self, "messages", tuple(map(copy.copy, self.messages)))

    def prompt(self, reply: AIMessage | None = None) -> Prompt:
        """The request as the app sent it. Unless the code asks for a stream, only the reply tells of one."""
        streamed = True if self.streams else self._was_streamed(reply)
        return replace(self.prompt_with(self.dry_run(streamed=bool(streamed)).body), streamed=streamed)

    def prompt_with(self, body: Mapping[str, Any] | None) -> Prompt:
        """`body` is what went over HTTP, if that was seen."""
        about = self.model._get_ls_params(**{"stop": None, **self.arguments})
        given = body or self.model._get_invocation_params(**{"stop": None, **self.arguments})
        name = next(filter(None, map(given.get, _NAMES)), None) or about.get("ls_model_name")
        parameters = {k: v for k, v in given.items() if k not in _NOT_PARAMETERS and v is not None}
        wanted = _as_json(given.get("response_format"))
        for key in _FORMAT_HOLDERS:
            if isinstance(holder := parameters.get(key), Mapping) and "format" in holder:
                wanted, parameters[key] = holder["format"], {k: v for k, v in holder.items() if k != "format"}
                parameters = {k: v for k, v in parameters.items() if k != key or v}
        return Prompt(
            model=str(name or self.model._llm_type),
            messages=self.messages,
            tools=tuple(map(_read_tool, given.get("tools") or ())),
            response_format=wanted,
            parameters=parameters if body else plain(parameters),
            body=body,
            streamed=bool(body.get("stream")) if body else self.streams,
            provider=str(about.get("ls_provider") or ""),
        )

    def _was_streamed(self, reply: AIMessage | None) -> bool | None:
        if not self.model._should_stream(async_api=self.is_async, **{"stream": True, **self.arguments}):
            return False
        if reply is None:
            return None
        # A whole response leaves the provider's own count of tokens in the message, and a stream does not.
        about = reply.response_metadata
        if about.get("model_provider") == "anthropic":
            return "usage" not in about
        if about.get("object") == "response":
            # In the Responses API, each block of a stream keeps its place in it.
            blocks = [block for block in reply.content if isinstance(block, dict)]
            return any("index" in block for block in blocks) if blocks else None
        is_openai = about.get("model_provider") == "openai" and "finish_reason" in about
        return "token_usage" not in about if is_openai else None

    def dry_run(self, *, streamed: bool) -> Outgoing:
        """What would go over HTTP. A model that might send it some other way is not called."""
        method = self.model._stream if streamed else self.model._generate
        if not method.__module__.startswith(_ON_HTTPX):
            return Outgoing()
        http_calls.install()
        # A client that cannot form the request fails the same way when it is sampled, and says why there.
        with going_out(Outgoing(is_dry=True)) as call, contextlib.suppress(NotSent, Exception):
            next(iter(method([*self.messages], **self.arguments)))
        return call

    def send(self, prompt: Prompt) -> AIMessage:
        model, arguments = self._changed(prompt)
        messages = [*prompt.messages]
        # Beneath `invoke`, so that the app's callbacks and tracing do not hear of it.
        try:
            if self.is_async:
                result = background.wait(model._agenerate_with_cache(messages, **arguments))
            else:
                result = model._generate_with_cache(messages, **arguments)
        except Exception as error:
            if cut_off := reply_in(error):
                return cut_off
            raise
        reply = message_chunk_to_message(result.generations[0].message)
        return reply if isinstance(reply, AIMessage) else AIMessage(reply.content)

    def _changed(self, prompt: Prompt) -> tuple[BaseChatModel, dict[str, Any]]:
        """Whatever the prompt leaves as it was is passed as the app passed it."""
        old, known = self.prompt(), type(self.model).model_fields
        arguments, update = dict(self.arguments), dict[str, Any](cache=False)

        def put(key: str, value: Any) -> None:
            own = key if key in known else _FIELDS.get(key, key)
            was_bound = [arguments.pop(each, None) for each in (key, own)] != [None, None]
            if key in (extra := update.get("model_kwargs", getattr(self.model, "model_kwargs", None) or {})):
                update["model_kwargs"] = {k: v for k, v in extra.items() if k != key}
            if own in known:
                update[own] = value
            if value is not None and (was_bound or own not in known):
                arguments[own if own in known else key] = value

        for key in {*old.parameters, *prompt.parameters}:
            if old.parameters.get(key) != prompt.parameters.get(key):
                put(key, prompt.parameters.get(key))
        if prompt.model != old.model:
            name = next((name for name in _NAMES if name in known), None)
            if name is None:
                raise ForkpointError(
                    f"{type(self.model).__name__} takes no model name, so it stays {old.model}."
                )
            arguments.pop("model", None)
            update[name] = prompt.model
        if [*prompt.tools] != [*old.tools]:
            put("tools", self._bound(prompt.tools, old.tools) or None)
            for key in () if prompt.tools else ("tool_choice", "parallel_tool_calls"):
                put(key, None)
        if prompt.response_format != old.response_format:
            for key in (key for key in _FORMAT_HOLDERS if key in arguments):
                put(key, prompt.parameters.get(key))
            put("response_format", _as_chats(prompt.response_format))
        return self.model.model_copy(update=update), arguments

    def _bound(self, tools: Sequence[Tool], old: Sequence[Tool]) -> list[Any]:
        given = self.arguments.get("tools") or ()
        kept = [*zip(old, given, strict=True)] if len(old) == len(given) else []
        return [
            next((raw for was, raw in kept if was == tool), None) or self._written(tool) for tool in tools
        ]

    def _written(self, tool: Tool) -> Any:
        if tool.schema is None:
            return dict(tool.extras)
        own = {"name": tool.name, "description": tool.description, "parameters": tool.schema, **tool.extras}
        written = {"type": "function", "function": own}
        bound = getattr(self.model.bind_tools([written]), "kwargs", {})
        return next(iter(bound.get("tools", ())), written)


def reply_in(error: BaseException | None) -> AIMessage | None:
    """OpenAI's client raises for structured output that ran out of tokens. That reply was paid for."""
    with contextlib.suppress(*MISSHAPEN):
        return chat_completions.read_reply(vars(error)["completion"].model_dump(warnings=False))
    return None


def _read_tool(given: Any) -> Tool:
    try:
        written = dict(given) if isinstance(given, Mapping) else convert_to_openai_tool(given)
    except ValueError:
        # An object of the provider's own library.
        return Tool(type(given).__name__, extras={"definition": plain(given)})
    own = plain(written.get("function", written))
    is_function = written.get("type") in ("function", "custom", None) and "name" in own
    if not is_function:
        return Tool(str(own.get("name") or own.get("type") or "tool"), extras=own)
    schema = own.pop("parameters", None) or own.pop("input_schema", None) or {}
    own.pop("type", None)
    return Tool(own.pop("name"), own.pop("description", None) or "", schema, own)


def _as_json(wanted: Any) -> Any:
    return convert_to_json_schema(wanted) if isinstance(wanted, type) else plain(wanted)


def _as_chats(wanted: Any) -> Any:
    """A response format as the Chat Completions API has it, which is the form that LangChain takes."""
    if isinstance(wanted, Mapping) and wanted.get("type") == "json_schema" and "schema" in wanted:
        rest = {key: value for key, value in wanted.items() if key != "type"}
        return {"type": "json_schema", "json_schema": {"name": "response", **rest}}
    return wanted


def as_clients_own(reply: AIMessage, arguments: Mapping[str, Any]) -> AIMessage:
    """A copy for the node. OpenAI's client parses structured output itself, and LangChain looks for that."""
    own = reply.model_copy(deep=True)
    if isinstance(arguments.get("response_format"), type) and not own.additional_kwargs.get("parsed"):
        with contextlib.suppress(json.JSONDecodeError):
            own.additional_kwargs["parsed"] = json.loads(own.text)
    return own


class Repeating(BaseChatModel):
    """Gives one reply, where a stream of it is wanted."""

    reply: AIMessage

    @property
    def _llm_type(self) -> str:
        return "repeating"

    def chunk(self) -> AIMessageChunk:
        parts = {name: getattr(self.reply, name) for name in AIMessage.model_fields if name != "type"}
        return AIMessageChunk(**parts, chunk_position="last")

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.reply)])

    def _stream(self, *_: Any, **__: Any) -> Iterator[ChatGenerationChunk]:
        yield ChatGenerationChunk(message=self.chunk())
