"""Whether the user's code reaches for the long-term store, which a server or an app hands in from outside."""

import dis
import functools
import inspect
import itertools
from types import CodeType, FunctionType

from forkpoint.graphs.code import bodies, is_installed
from forkpoint.graphs.program import Program, node_names


@functools.lru_cache(32)
def uses_store(program: Program) -> bool:
    for _, graph in program.graphs:
        for node in node_names(graph):
            if "store" in getattr(graph.nodes[node].bound, "func_accepts", ()):
                return True
            functions = [item for item in program.mentions(graph, node) if isinstance(item, FunctionType)]
            if any(
                _reaches_for_it(each) for each in functions if not is_installed(each.__code__.co_filename)
            ):
                return True
    return False


def _reaches_for_it(function: FunctionType) -> bool:
    if "InjectedStore" in str(inspect.get_annotations(function)):
        return True
    return any(
        "get_store" in code.co_names or _reads_runtime_store(code) for code in bodies(function.__code__)
    )


def _reads_runtime_store(code: CodeType) -> bool:
    """Finds `runtime.store`, and passes over a `self.store` or an `order.store`."""
    return "store" in code.co_names and any(
        second.opname == "LOAD_ATTR" and second.argval == "store" and "runtime" in str(first.argval).lower()
        for first, second in itertools.pairwise(dis.get_instructions(code))
    )
