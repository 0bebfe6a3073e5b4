"""Puts a request to another LangChain chat model, which may be another provider's."""

from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

from forkpoint.errors import ForkpointError
from forkpoint.prompts import changing
from forkpoint.prompts.chat_models import ChatSender
from forkpoint.prompts.prompt import Prompt
from forkpoint.prompts.providers.chat_completions import write_tool
from forkpoint.values.plain import brief


def _insisted_on(prompt: Prompt) -> Any:
    """The request's `tool_choice`, as every model's `bind_tools` takes it."""
    named = changing.chosen_tool(prompt.parameters.get("tool_choice"))
    return named or ("any" if changing.kind_of_choice(prompt) in ("any", "required") else None)


def _unbound(given: Any) -> tuple[BaseChatModel, dict[str, Any]]:
    model, arguments = (given.bound, given.kwargs) if isinstance(given, RunnableBinding) else (given, {})
    if not isinstance(model, BaseChatModel):
        raise ForkpointError(f"`model` is the name of a model or a LangChain chat model, not {brief(given)}.")
    return model, dict(arguments)


def moved(prompt: Prompt, given: Any) -> tuple[Prompt, ChatSender]:
    """The same messages, tools and response format, with that model's own name and parameters."""
    model, arguments = _unbound(given)
    if prompt.tools:
        choice = {"tool_choice": chosen} if (chosen := _insisted_on(prompt)) else {}
        try:
            model, bound = _unbound(model.bind_tools([*map(write_tool, prompt.tools)], **choice))
        except (NotImplementedError, ValueError) as error:
            raise ForkpointError(
                f"{type(model).__name__} does not take these tools: {error!r}. Give others, or tools=[]."
            ) from error
        arguments |= bound
    sender = ChatSender(model, prompt.messages, arguments)
    own = sender.prompt()
    return replace(own, tools=own.tools or prompt.tools, response_format=prompt.response_format), sender
