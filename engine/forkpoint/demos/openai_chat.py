"""OpenAI as a chat model, on its own SDK. `langchain-openai` would move an agent's `langchain-core`."""

from collections.abc import Iterator
from typing import Any

import openai
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import default_tool_parser, tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult


def _usage(used: Any) -> UsageMetadata | None:
    if used is None:
        return None
    return UsageMetadata(
        input_tokens=used.prompt_tokens, output_tokens=used.completion_tokens, total_tokens=used.total_tokens
    )


class OpenAIChat(BaseChatModel):
    """Its keyword arguments, such as `tools`, go into the request as they are."""

    client: openai.OpenAI
    model: str

    @property
    def _llm_type(self) -> str:
        return "openai-chat"

    def _send(self, messages: list[BaseMessage], **more: Any) -> Any:
        written: Any = convert_to_openai_messages(messages)
        return self.client.chat.completions.create(model=self.model, messages=written, **more)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **more: Any
    ) -> ChatResult:
        reply = self._send(messages, **more)
        said = reply.choices[0].message
        calls, invalid = default_tool_parser([call.model_dump() for call in said.tool_calls or ()])
        message = AIMessage(
            said.content or "",
            tool_calls=calls,
            invalid_tool_calls=invalid,
            usage_metadata=_usage(reply.usage),
            response_metadata={"model_name": reply.model},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **more: Any
    ) -> Iterator[ChatGenerationChunk]:
        for piece in self._send(messages, stream=True, stream_options={"include_usage": True}, **more):
            deltas = [choice.delta for choice in piece.choices]
            calls = [
                tool_call_chunk(
                    name=call.function.name, args=call.function.arguments, id=call.id, index=call.index
                )
                for delta in deltas
                for call in delta.tool_calls or ()
            ]
            text = "".join(delta.content or "" for delta in deltas)
            chunk = AIMessageChunk(content=text, tool_call_chunks=calls, usage_metadata=_usage(piece.usage))
            yield ChatGenerationChunk(message=chunk)
