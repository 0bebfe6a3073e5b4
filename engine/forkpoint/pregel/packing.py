"""How LangGraph's serializer packs values into msgpack.

The codes are part of the stored format, so a version that does not write one may still meet it.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from langgraph.checkpoint.serde import jsonplus, types
from langgraph.types import Send

__all__ = ["DeltaSnapshot"]

EXT_CONSTRUCTOR_SINGLE_ARG = 0
EXT_CONSTRUCTOR_POS_ARGS = 1
EXT_CONSTRUCTOR_KW_ARGS = 2
EXT_METHOD_SINGLE_ARG = 3
EXT_PYDANTIC_V1 = 4
EXT_PYDANTIC_V2 = 5
EXT_NUMPY_ARRAY = 6
EXT_DELTA_SNAPSHOT = 7
EXT_TRANSCRIPT_REF = 8

OPTIONS = jsonplus._option
pack = jsonplus._msgpack_enc
pack_object = jsonplus._msgpack_default

_CLASSES = {
    "builtins": "set frozenset",
    "collections": "deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "ipaddress": "IPv4Address IPv4Interface IPv4Network IPv6Address IPv6Interface IPv6Network",
    "langchain_core.documents.base": "Document",
    "langchain_core.messages.ai": "AIMessage AIMessageChunk",
    "langchain_core.messages.base": "BaseMessage BaseMessageChunk",
    "langchain_core.messages.chat": "ChatMessage ChatMessageChunk",
    "langchain_core.messages.function": "FunctionMessage FunctionMessageChunk",
    "langchain_core.messages.human": "HumanMessage HumanMessageChunk",
    "langchain_core.messages.modifier": "RemoveMessage",
    "langchain_core.messages.system": "SystemMessage SystemMessageChunk",
    "langchain_core.messages.tool": "ToolMessage ToolMessageChunk",
    "langgraph.store.base": "GetOp Item",
    "langgraph.types": "Command Interrupt Overwrite PregelTask Send StateSnapshot",
    "pathlib": "Path PosixPath WindowsPath",
    "pathlib._local": "Path PosixPath WindowsPath",
    "re": "compile",
    "uuid": "UUID",
    "zoneinfo": "ZoneInfo",
}
"""For a langgraph-checkpoint that has no list of its own."""

SAFE_TYPES: frozenset[tuple[str, ...]]
"""The module and name of each class that is safe to build from stored data."""
try:
    from langgraph.checkpoint.serde._msgpack import SAFE_MSGPACK_TYPES

    SAFE_TYPES = SAFE_MSGPACK_TYPES
except ImportError:
    SAFE_TYPES = frozenset((module, name) for module, names in _CLASSES.items() for name in names.split())


class _Snapshot(NamedTuple):
    value: Any


if TYPE_CHECKING:
    from langgraph.checkpoint.serde.types import _DeltaSnapshot as DeltaSnapshot
else:
    DeltaSnapshot = getattr(types, "_DeltaSnapshot", _Snapshot)


def send_arguments(send: Send) -> list[Any]:
    timeout = getattr(send, "timeout", None)
    return [send.node, send.arg, timeout] if timeout else [send.node, send.arg]


def send_from(arguments: Sequence[Any]) -> Send:
    node, argument, *timeout = arguments
    if timeout and hasattr(Send, "timeout"):
        return Send(node, argument, timeout=timeout[0])
    return Send(node, argument)
