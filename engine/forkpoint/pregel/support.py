"""Decides whether the installed LangGraph may edit and run, or only show history."""

import contextlib
import pkgutil
from pathlib import Path

from forkpoint.pregel import minimum, versions
from forkpoint.workspace.database import Database

_PASSED = "passed"


def why_read_only(workspace: Path) -> str | None:
    """None if runs can be trusted. An untested version takes a self-test, once for each workspace."""
    if reason := minimum.why_too_old():
        return reason
    if versions.is_tested():
        return None
    with contextlib.closing(Database(workspace)) as database:
        verdict = database.preference(_verdict_name())
        if verdict is None:
            # The self-test uses the whole engine, which in turn asks this module.
            verdict = pkgutil.resolve_name("forkpoint.self_test:first_fault")() or _PASSED
            database.set_preference(_verdict_name(), verdict)
    if verdict == _PASSED:
        return None
    return (
        f"Forkpoint is not tested on LangGraph {versions.LANGGRAPH}, and its self-test failed: "
        f"{verdict}. To edit and run, upgrade Forkpoint, or use the newest LangGraph of 1.0, 1.1, 1.2 or 1.3."
    )


def exempt(workspace: Path) -> None:
    """For the self-test's own workspace."""
    with contextlib.closing(Database(workspace)) as database:
        database.set_preference(_verdict_name(), _PASSED)


def _verdict_name() -> str:
    """Another Forkpoint, or another version of any of the packages, takes the test again."""
    packages = ", ".join(f"{name} {version}" for name, version in versions.installed().items())
    return f"self-test of {versions.engine_digest()} on {packages}"
