"""The savers' own packages, which Forkpoint takes from the agent's environment and never installs."""

import importlib
import sys

from forkpoint.errors import ForkpointError


def require(module: str, purpose: str) -> None:
    """`module` is that of a saver, such as `langgraph.checkpoint.postgres`."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise ForkpointError(
            f"{purpose} needs {module.replace('.', '-')}, which {sys.executable} cannot import: {error}. "
            f"Install it there, or install forkpoint[{module.rpartition('.')[2]}] and name Forkpoint's "
            "own interpreter with --python."
        ) from None
