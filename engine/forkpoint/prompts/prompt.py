"""A request to a model, in one form for every client."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Protocol

from langchain_core.messages import AIMessage, BaseMessage

from forkpoint.errors import ForkpointError


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    schema: Mapping[str, Any] | None = None
    """The JSON schema of its arguments. None for a provider's own tool, such as its web search."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """The rest of its definition, such as `strict`. All of it, for a provider's own tool."""


@dataclass(frozen=True)
class Prompt:
    model: str
    messages: Sequence[BaseMessage]
    """System messages included."""
    tools: Sequence[Tool] = ()
    response_format: Any = None
    """As JSON."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """As JSON: `temperature`, `tool_choice` and so on. Not what another field holds."""
    body: Mapping[str, Any] | None = None
    """The JSON exactly as sent, where it was seen going over HTTP. Never headers or keys."""
    streamed: bool | None = None
    """None if that is not known. `body` is then the request that does not stream."""
    provider: str = ""
    """Such as `openai`. Empty if that is not known."""

    def to_record(self) -> dict[str, Any]:
        """What the codec can store."""
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        return record | {"messages": [*self.messages], "tools": [{**vars(tool)} for tool in self.tools]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Prompt":
        tools = tuple(Tool(**tool) for tool in record["tools"])
        return cls(**{**record, "messages": tuple(record["messages"]), "tools": tools})


class Sender(Protocol):
    """The app's own client, held from a rebuild. It is used outside any run, from any thread."""

    def send(self, prompt: Prompt) -> AIMessage:
        """Ask the model once, and wait. `prompt.body` is ignored. The client's errors pass through."""


@dataclass(frozen=True)
class ModelCall:
    """One call that a step made. It is known by its task and its order within that task."""

    task_id: str
    """The node's task in the thread. The calls of its `@task`s count as its own."""
    order: int
    """From 0."""
    node: str
    """As users name it: `outer:inner`."""
    prompt: Prompt
    reply: AIMessage | None = None
    """What the model said then. None if the thread does not hold it."""
    rebuilt: bool = False
    """It comes from running today's code, not from a record."""
    sender: Sender | None = field(default=None, compare=False, repr=False)
    """Only a rebuilt call has one."""
    base_url: str = ""
    """Where it goes, if that was seen."""
    error: str | None = None
    """How a recorded call failed."""
    start: tuple[str, str] = ("", "")
    """The namespace and id of the checkpoint that its task ran from."""
    answer: AIMessage | None = None
    """What a rebuild gives the node to go on with: `reply`, or a new one if the call had to be made."""
    asked: int = 0
    """How many `interrupt()` calls its node had got past."""


class ToolNeededError(ForkpointError):
    """A rebuild has to run a tool that is not allowed."""

    def __init__(self, message: str, tool: str = "") -> None:
        super().__init__(message)
        self.tool = tool


class EarlierCallError(ForkpointError):
    """To go on, a rebuild would have to make a model call whose reply the thread does not hold."""

    def __init__(self, message: str, calls: Sequence[ModelCall] = ()) -> None:
        super().__init__(message)
        self.calls = calls
        """Those rebuilt so far. The last is the one that would be made."""
