"""The script that Streamlit runs. It imports little, so that a tab shows something while the graph loads."""

import streamlit as st

from forkpoint_ui.page import components, waiting
from forkpoint_ui.project import Project

_offered: list[Project] = []


def offer(project: Project) -> None:
    _offered[:] = [project]


def main() -> None:
    project = _offered[0]
    st.set_page_config(page_title="Forkpoint", layout="wide")
    components.styles()
    if "session" not in st.session_state:
        asked = st.query_params.get("graph", "")
        waiting.for_graph(project, asked if asked in project.graphs else project.first)

    from forkpoint_ui.page import frame

    frame.draw(project)
