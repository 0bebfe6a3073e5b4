"""Opens the page on a live graph object, from a script or a notebook."""

import sys
from typing import Any


def show(
    graph: Any,
    db: Any = None,
    *,
    workspace: str = ".forkpoint",
    port: int | None = None,
    browser: bool = True,
    block: bool | None = None,
    **settings: Any,
) -> str:
    """Serve the page and give its address. `settings` are those of `Debugger`.

    A script waits here until Ctrl+C, and a notebook or prompt goes on; `block` overrides that.
    Calling it again shows the new graph at the same address.
    """
    from forkpoint_ui.engines import in_process
    from forkpoint_ui.project import Project
    from forkpoint_ui.server import serving

    project = Project.of(graph, db, workspace, is_local=True, **settings)
    address, thread = serving.in_background(project, port, browser=browser)
    if block or (block is None and not hasattr(sys, "ps1") and "ipykernel" not in sys.modules):
        in_process.host(project.engine(project.first), lambda: not thread.is_alive())
    return address
