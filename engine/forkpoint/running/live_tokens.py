"""Hears the replies that models stream. Unlike LangGraph's `messages` mode, it makes none of them stream."""

from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables.config import ensure_config

from forkpoint.messages import chat

Model = TypeVar("Model", bound=BaseChatModel)

_KEPT = 4000


class LiveTokens(BaseCallbackHandler):
    run_inline = True
    ignore_chain = True

    def __init__(self, *, is_wished: bool) -> None:
        self.is_wished = is_wished
        """The user asked that models stream, which changes their requests."""
        self._replies: dict[UUID, str] = {}

    @property
    def text(self) -> str:
        """The end of the oldest reply that is still coming."""
        return next(iter(self._replies.copy().values()), "")

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **about: Any) -> None:
        read = chat.read(getattr(chunk, "message", None))
        piece = read.text if read else token
        if piece and isinstance(piece, str):
            self._replies[run_id] = (self._replies.get(run_id, "") + piece)[-_KEPT:]

    def on_llm_end(self, response: Any, *, run_id: UUID, **about: Any) -> None:
        self._replies.pop(run_id, None)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        self._replies.pop(run_id, None)


def asking_for_usage(model: Model) -> Model:
    """The model to call. Behind a custom base URL, OpenAI's reports the usage of a stream only if asked."""
    handlers = getattr(ensure_config().get("callbacks"), "handlers", ())
    is_wished = any(isinstance(handler, LiveTokens) and handler.is_wished for handler in handlers)
    if is_wished and "stream_usage" in type(model).model_fields:
        return model.model_copy(update={"stream_usage": True})
    return model
