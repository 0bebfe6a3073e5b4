"""How to step into the selected snapshot's next node, and where an editor holds a run."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from forkpoint.service.records import Place
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import join, note, prose, tag
from forkpoint_ui.page.panes.views import copy_button
from forkpoint_ui.page.session import Session
from forkpoint_ui.project import Project

_MAY_HOLD_A_PASSWORD = re.compile(r"://.*[@?]|password\s*=", re.IGNORECASE)
_UNSHOWN = {"context": "--context", "configurable": "--configurable", "headers": "--header"}
"""Their values may be keys."""


def _options(project: Project, graph: str) -> Iterator[tuple[str, object]]:
    yield "--graph", project.given
    yield "--name", graph if len(project.graphs) > 1 else None
    yield "--db", project.db
    yield "--store", project.settings.get("store")
    yield "--python", project.python
    yield "--workspace", None if os.fspath(project.workspace) == ".forkpoint" else project.workspace


def command(project: Project, graph: str, place: Place) -> tuple[str, list[str]]:
    """The command line, and the options that were left out of it since they may hold a secret."""
    words, left_out = [], [flag for name, flag in _UNSHOWN.items() if project.settings.get(name)]
    for flag, value in _options(project, graph):
        if _MAY_HOLD_A_PASSWORD.search(str(value)):
            left_out.append(flag)
        elif value:
            words += [flag, str(value)]
    operands = [place.thread, place.snapshot[-12:]]
    # A thread's id may look like an option, or like the graph that may come first.
    is_plain = re.fullmatch(r"\w[\w-]*", place.thread)
    words = [*operands, *words] if is_plain else [*words, "--", *operands]
    return shlex.join(["forkpoint", "debug", *words]), left_out


def _editor(project: Project, graph: str) -> str:
    if project.debugged == graph:
        return f"Or attach your editor's debugpy to `127.0.0.1:{project.debug_port}`, and run from here."
    if project.debugged:
        return f"An editor can attach only to `{project.debugged}`. To pick this graph, start with `--name`."
    return "For your editor's breakpoints, start Forkpoint with `--debug-port 5678`."


def section(project: Project, graph: str, place: Place) -> Markup:
    line, left_out = command(project, graph, place)
    text = "Opens pdb in the node that runs next, and saves nothing. Run it where you started Forkpoint"
    text += f", and add your {', '.join(f'`{flag}`' for flag in left_out)}." if left_out else "."
    return join(
        tag("p.dim", prose(f"{text} {_editor(project, graph)}")),
        tag(".listing", copy_button(line), tag("pre", line)),
    )


def draw(session: Session) -> Markup | None:
    """A graph that was given as an object has no name that a command could use."""
    if session.project.is_local or not session.can_run:
        return None
    return section(session.project, session.graph, session.place)


def holding(places: Sequence[str]) -> Markup:
    where = ", ".join(f"`{place}`" for place in places)
    return note(f"Held in your editor at {where}. Continue or detach there to go on.", "warn")


def draw_hold(session: Session) -> None:
    """Drawn even when empty, or the panes below it would be built anew at each hold."""
    if session.project.debugged == session.graph:
        held = session.status.held
        components.pane("held", holding(held) if held else tag("span"))
