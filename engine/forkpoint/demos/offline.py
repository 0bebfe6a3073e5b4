"""A rule-based model and a made-up web search, so that the demos work with no keys.

The model answers only from the messages it is given, so an edit visibly changes its answer.
"""

import json
import re
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

NAME = "offline-rules"

Call = dict[str, Any]

_CITIES = {"la": "Los Angeles", "sf": "San Francisco", "nyc": "New York"}
_SKIES = ("sunny", "cloudy", "windy", "rainy")
_WEATHER = re.compile(r"weather(?: like)? (?:in|for|at) ([^?.!,:]+)", re.IGNORECASE)
_TOPIC = re.compile(
    r"\b(?:about|research|search for|look up|what is|what's|who is|who's) ([^?.!]+)", re.IGNORECASE
)
_OWN_NAME = re.compile(r"(?i:my name is|call me) (\w+)|\b(?:I am|I'm) ([A-Z]\w+)")
_RECALL = re.compile(r"\b(remember|earlier|so far|did i|did you|sum up|summar)", re.IGNORECASE)
_WORD_SECONDS = 0.012


def _number(text: str) -> int:
    return zlib.crc32(text.casefold().encode())


def search(query: str, count: int) -> list[dict[str, str]]:
    site = re.search(r"site:(\S+)|\b(\w+\.(?:com|org|net|gov))\b", query)
    host = (site[1] or site[2]) if site else "example.org"
    topic = " ".join(re.sub(r"site:\S+|(?:on |from |at )?\b\w+\.(?:com|org|net|gov)\b", "", query).split())
    if place := _WEATHER.search(topic):
        name = place[1].strip()
        degrees, sky = 60 + _number(name) % 30, _SKIES[_number(name) % len(_SKIES)]
        texts = [
            f"In {name} it is {degrees} degrees and {sky}.",
            f"Tomorrow {name} will reach {degrees + 2} degrees.",
        ]
    else:
        texts = [
            f"{kind} {topic}." for kind in ("An introduction to", "A tutorial on", "Common questions on")
        ]
    return [{"url": f"https://{host}/{n}", "content": text} for n, text in enumerate(texts[:count], 1)]


def _reported(result: BaseMessage) -> str:
    try:
        first = json.loads(result.text)[0]
        return f"{first['content']} (Source: {first['url']})"
    except (ValueError, LookupError, TypeError):
        return f"Here is what I was told: {result.text}"


def call(name: str, /, **args: Any) -> Call:
    return {"name": name, "args": args}


def _reply(messages: Sequence[BaseMessage], tools: Sequence[str]) -> str | list[Call]:
    said = [message.text for message in messages if message.type == "human"]
    last = messages[-1] if messages else None
    if last is None or not said:
        return "Hello! Ask me about the weather somewhere, or about any topic."
    if last.type in ("tool", "function"):
        turn = max((n for n, m in enumerate(messages) if m.type not in ("tool", "function")), default=-1)
        return " ".join(_reported(result) for result in messages[turn + 1 :])
    question = said[-1]
    names = [found[1] or found[2] for text in said for found in _OWN_NAME.finditer(text)]
    if re.search(r"my name\W*$|who am i", question, re.IGNORECASE):
        return f"Your name is {names[-1]}." if names else "You have not told me your name."
    if _RECALL.search(question):
        return f"Earlier you said: “{said[-2]}”" if len(said) > 1 else "This is your first message."
    if "request_help" in tools and re.search(r"\b(expert|human|person)\b", question, re.IGNORECASE):
        return [call("request_help", request=question)]
    if "search" in tools and (place := _WEATHER.search(question)):
        city = place[1].strip()
        return [call("search", query=f"weather in {_CITIES.get(city.lower(), city)}")]
    if "search" in tools and (topic := _TOPIC.search(question)):
        return [call("search", query=topic[1].strip())]
    if _OWN_NAME.search(question):
        return f"Nice to meet you, {names[-1]}."
    return f"You said: “{question}” I can look up the weather somewhere, or any topic."


class OfflineModel(BaseChatModel):
    model_name: str = NAME

    @property
    def _llm_type(self) -> str:
        return NAME

    def bind_tools(self, tools: Sequence[Any], **settings: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **settings)

    def decide(self, messages: Sequence[BaseMessage], settings: Mapping[str, Any]) -> str | list[Call]:
        """The text to say, or the tools to call."""
        return _reply(messages, [tool["function"]["name"] for tool in settings.get("tools", ())])

    def _answer(self, messages: list[BaseMessage], settings: dict[str, Any]) -> AIMessage:
        decided = self.decide(messages, settings)
        text, calls = (decided, []) if isinstance(decided, str) else ("", decided)
        given = [*(message.text for message in messages), *map(json.dumps, settings.get("tools", ()))]
        read, written = sum(len(each.split()) for each in given), len((text or json.dumps(calls)).split())
        return AIMessage(
            text,
            tool_calls=[{**each, "id": f"call_{_number(f'{len(messages)} {each}'):08x}"} for each in calls],
            response_metadata={"model_name": NAME, "finish_reason": "tool_calls" if calls else "stop"},
            usage_metadata={"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
        )

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **settings: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._answer(messages, settings))])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **settings: Any
    ) -> Iterator[ChatGenerationChunk]:
        answer = self._answer(messages, settings)
        for word in re.findall(r"\s*\S+", answer.text):
            time.sleep(_WORD_SECONDS if len(answer.text) < 1000 else 0)
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        ending = answer.model_dump(include={"tool_calls", "response_metadata", "usage_metadata"})
        yield ChatGenerationChunk(message=AIMessageChunk(content="", **ending))
