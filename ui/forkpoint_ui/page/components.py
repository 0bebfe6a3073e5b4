"""The custom components: a pane of HTML, those that draw themselves, and the line for clicks and keys."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st
from markupsafe import Markup

_STATIC = Path(__file__).with_name("static")


@functools.cache
def static(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


@st.cache_resource(show_spinner=False)
def _component(name: str) -> Any:
    return st.components.v2.component(f"forkpoint_{name}", js=static(f"{name}.js"), isolate_styles=False)


def _encoded(data: dict[str, Any]) -> bytes:
    """For any other kind of data Streamlit imports pandas, which delays the first page by a second."""
    return json.dumps(data).encode()


def style_sheet() -> str:
    general = ["page.css", "panes.css"]
    particular = sorted({path.name for path in _STATIC.glob("*.css")} - {*general})
    return "".join(map(static, general + particular))


def styles() -> None:
    st.html(f"<style>{style_sheet()}</style>")


def pane(key: str, content: Markup, **more: Any) -> None:
    _component("pane")(key=key, data=_encoded({"html": content, **more}))


def timeline(data: dict[str, Any]) -> None:
    _component("timeline")(key="timeline", data=_encoded(data))


def diagram(data: dict[str, Any]) -> None:
    _component("diagram")(key="diagram-view", data=_encoded(data))


def forms(data: dict[str, Any]) -> None:
    _component("forms")(key="forms", data=_encoded(data))


def window() -> None:
    """The scripts that draw nothing: for the panes' sizes, and for the URL."""
    for name in ("layout", "address"):
        _component(name)(key=name)


def inputs(on_events: Callable[[], None]) -> None:
    # Outside a fragment, each event would begin as a rerun of the whole page, which cancels its timers.
    st.fragment(lambda: _component("inputs")(key="inputs", on_events_change=on_events), key="inputs")()


def events() -> list[dict[str, Any]]:
    """The latest events, oldest first. Each is sent until it is seen to be handled, so none is lost."""
    return st.session_state["inputs"].get("events") or []
