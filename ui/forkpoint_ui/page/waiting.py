"""What a tab shows while the graph loads: the page's frame, and the line of code that it waits for."""

import functools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import streamlit as st
from markupsafe import Markup

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.opening import Loading, Ready
from forkpoint_ui.page import components
from forkpoint_ui.page.markup import note, tag
from forkpoint_ui.project import Project

T = TypeVar("T")

_REDRAW_SECONDS = 0.5
_LONG_SECONDS = 10
"""An import is left to finish for this long, even if its file has been saved again."""


def for_graph(project: Project, name: str) -> None:
    """In a new tab. If the graph has yet to load, the script starts again once it has."""
    try:
        loading = project.loading(name)
    except ForkpointError:
        # The panes meet the same fault, and say so.
        return
    if loading is None:
        return
    # A busy browser applies the page's own style sheet only after it has drawn this.
    style = tag("style", (Markup(components.static(f"{each}.css")) for each in ("page", "panes", "waiting")))
    with st.container(key="waiting"):
        slot = st.empty()

        def show(said: Markup) -> None:
            slot.html(tag(".fp.outline", tag("", tag("b", "Forkpoint")), tag(""), tag("", said), style))

        show(_awaited(project, name, loading, 0))
        _fetch_scripts()
    try:
        _meanwhile(project, name, lambda: project.engine(name).ask(Ready()), show)
    except ForkpointError as error:
        # With the first graph the command ends, so this stays on the screen.
        if name == project.first:
            show(note(str(error), "error"))
            st.stop()
    st.rerun()


def through_reload(project: Project, name: str, work: Callable[[], T]) -> T:
    """Does work that may reload the graph. If that is slow, a note over the page says so."""
    # Made only when needed, so that an idle poll sends no element.
    slot = functools.cache(st.empty)
    return _meanwhile(project, name, work, lambda said: slot().html(tag(".fp.reloading", said)))


def _meanwhile(project: Project, name: str, work: Callable[[], T], show: Callable[[Markup], object]) -> T:
    outcome, began = Future[T](), time.monotonic()

    def do() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    # An executor's thread would keep Python from ending while an import hangs.
    threading.Thread(target=do, name="forkpoint-waiting", daemon=True).start()
    while not wait([outcome], _REDRAW_SECONDS).done:
        loading = project.loading(name)
        if loading and loading.is_outdated and time.monotonic() - began >= _LONG_SECONDS:
            project.abandon_loading(name)
            began = time.monotonic()
        elif loading:
            show(_awaited(project, name, loading, time.monotonic() - began))
    return outcome.result()


def _awaited(project: Project, name: str, loading: Loading, seconds: float) -> Markup:
    text = f"Loading `{name}`" if project.graphs[name] else "Opening the database"
    if loading.place:
        text += f": running `{loading.place}`"
    if seconds >= 1:
        text += f" ({seconds:.0f} s)"
    if seconds >= _LONG_SECONDS and loading.place:
        text += ". Save that file to start over."
    return note(text)


def _fetch_scripts() -> None:
    """The browser loads the code for each kind of element when it first meets one, so it meets them now."""
    with st.container(key="unseen"):
        components.pane("unseen-pane", Markup())
        st.text_input("Unseen", disabled=True)
        st.chat_input(disabled=True)
        st.graphviz_chart("digraph { a }")
