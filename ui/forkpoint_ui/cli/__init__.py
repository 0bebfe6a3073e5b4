"""The command line."""

from forkpoint_ui.cli.program import main

__all__ = ["main"]
