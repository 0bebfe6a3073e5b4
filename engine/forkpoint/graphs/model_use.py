"""Whether a node's code may call a model. A thread tells that only where the reply was stored."""

from collections.abc import Collection
from types import FunctionType

from langchain_core.language_models import BaseLanguageModel

from forkpoint.graphs.program import Graph, Program

_CLIENTS = ("openai", "anthropic", "litellm")


def _is_a_model(item: object) -> bool:
    """Or what makes one, since many nodes build their model from the run's settings."""
    if isinstance(item, type):
        return issubclass(item, BaseLanguageModel) or item.__name__.endswith(("OpenAI", "Anthropic"))
    if isinstance(item, FunctionType):
        return "init_chat_model" in (item.__name__, *item.__code__.co_names)
    if type(item).__name__ == "_ConfigurableModel":
        return True
    return isinstance(item, BaseLanguageModel) or type(item).__module__.partition(".")[0] in _CLIENTS


def has_a_model(program: Program, graph: Graph, node: str, tools: Collection[str] = ()) -> bool:
    """Whether the node's code mentions a model or a client of one. In a `ToolNode`, that of these tools."""
    if node not in graph.nodes:
        return False
    bound = graph.nodes[node].bound
    known = getattr(bound, "tools_by_name", None)
    parts = [bound] if known is None else [known[name] for name in tools if name in known]
    return any(_is_a_model(item) for part in parts for item in program.used_by(part))
