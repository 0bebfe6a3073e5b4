"""The demos' model and search: OpenAI and Tavily where a key is given, and the offline ones elsewhere.

Keys come from the environment or from `configurable`, where Forkpoint holds them in memory only.
The page imports this module whatever graph it shows, so slow imports wait until they are needed.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool

from forkpoint.errors import ForkpointError

DEFAULT_MODEL = "gpt-5.4-mini"
TIMEOUT_SECONDS = 45
LONGEST_QUERY = 400
_LISTING_SECONDS = 10


class ServiceError(ForkpointError):
    """A live service failed. The step can be retried."""


@dataclass(frozen=True)
class Services:
    openai_key: str = field(default="", repr=False)
    tavily_key: str = field(default="", repr=False)
    model: str = DEFAULT_MODEL
    timeout: float = TIMEOUT_SECONDS

    @classmethod
    def chosen(cls, configurable: Mapping[str, Any]) -> "Services":
        def given(name: str) -> str:
            return str(configurable.get(name) or os.environ.get(name.upper(), "")).strip()

        if configurable.get("offline"):
            return cls()
        # A local model server wants no key, but the client does.
        key = given("openai_api_key") or ("unused" if os.environ.get("OPENAI_BASE_URL", "").strip() else "")
        timeout = float(configurable.get("timeout", TIMEOUT_SECONDS))
        return cls(key, given("tavily_api_key"), given("openai_model") or DEFAULT_MODEL, timeout)

    @property
    def labels(self) -> tuple[str, str]:
        """The model and the search in use."""
        return (
            f"OpenAI {self.model}" if self.openai_key else "offline model",
            "Tavily search" if self.tavily_key else "offline search",
        )

    def _client(self) -> Any:
        import openai

        # LangChain's name for the address. Without it, the SDK reads `OPENAI_BASE_URL`.
        address = os.environ.get("OPENAI_API_BASE") or None
        # Each of the SDK's own retries would wait the whole time again. The user retries the step.
        return openai.OpenAI(api_key=self.openai_key, base_url=address, timeout=self.timeout, max_retries=0)

    def models(self) -> list[str]:
        hurried = replace(self, timeout=min(self.timeout, _LISTING_SECONDS))
        with hurried._openai_errors(), hurried._client() as client:
            return sorted(model.id for model in client.models.list())

    def reply(self, messages: Sequence[BaseMessage], tools: Sequence[Any]) -> BaseMessage:
        if not self.openai_key:
            from forkpoint.demos.offline import OfflineModel

            answer: BaseMessage = OfflineModel().bind_tools(tools).invoke(messages)
            return answer
        from forkpoint.demos.openai_chat import OpenAIChat

        offered: dict[str, Any] = {"tools": [*map(convert_to_openai_tool, tools)]} if tools else {}
        with self._openai_errors(), self._client() as client:
            return OpenAIChat(client=client, model=self.model).invoke(messages, **offered)

    @contextmanager
    def _openai_errors(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APITimeoutError:
            raise ServiceError(
                f"OpenAI did not answer within {self.timeout:g} seconds. Retry the step."
            ) from None
        except openai.APIConnectionError:
            raise ServiceError(
                "OpenAI cannot be reached. Check the network and OPENAI_BASE_URL, then retry."
            ) from None
        except openai.AuthenticationError:
            raise ServiceError(
                "OpenAI refused the key. Correct OPENAI_API_KEY, then retry the step."
            ) from None
        except openai.RateLimitError:
            raise ServiceError(
                "OpenAI's rate limit or quota is reached. Wait, then retry the step."
            ) from None
        except openai.APIError as error:
            said = error.body.get("message") if isinstance(error.body, dict) else None
            raise ServiceError(f"OpenAI refused the request: {said or error.message}") from None

    def search(self, query: str, count: int) -> list[dict[str, str]]:
        if len(query) > LONGEST_QUERY:
            raise ServiceError(
                f"The query has {len(query)} characters, and Tavily takes {LONGEST_QUERY}. Shorten it."
            )
        if not self.tavily_key:
            # Even with no key, a Tavily client would send requests.
            from forkpoint.demos import offline

            return offline.search(query, count)
        import requests
        from tavily import TavilyClient, errors

        client = TavilyClient(
            self.tavily_key, api_base_url=os.environ.get("TAVILY_BASE_URL", "").strip() or None
        )
        try:
            found = client.search(query, max_results=count, timeout=self.timeout)
        except errors.InvalidAPIKeyError:
            raise ServiceError(
                "Tavily refused the key. Correct TAVILY_API_KEY, then retry the step."
            ) from None
        except errors.UsageLimitExceededError:
            raise ServiceError("Tavily's rate limit is reached. Wait, then retry the step.") from None
        except errors.TimeoutError:
            raise ServiceError(
                f"Tavily did not answer within {self.timeout:g} seconds. Retry the step."
            ) from None
        except (errors.BadRequestError, errors.ForbiddenError) as error:
            raise ServiceError(f"Tavily refused the search: {error}") from None
        except requests.RequestException as error:
            raise ServiceError(
                f"Tavily failed or cannot be reached ({type(error).__name__}). Retry the step."
            ) from None
        return [{"url": item.get("url", ""), "content": item.get("content", "")} for item in found["results"]]


def reply(messages: Sequence[BaseMessage], tools: Sequence[Any], config: RunnableConfig) -> BaseMessage:
    return Services.chosen(config["configurable"]).reply(messages, tools)


def search_tool(count: int) -> Any:
    from langchain_core.tools import tool

    @tool
    def search(query: str, config: RunnableConfig) -> str:
        """Search the web for current information."""
        results = Services.chosen(config["configurable"]).search(query, count)
        return (
            json.dumps(results, ensure_ascii=False) if results else f"The search for {query} found nothing."
        )

    return search
