"""The graph, in whatever box the frame gives it."""

import zlib

import streamlit as st

from forkpoint.service.requests.diagram import DrawDiagram
from forkpoint_ui.page.session import Session


def draw(session: Session) -> None:
    diagram = session.recall(DrawDiagram(session.thread_id))
    if diagram.ids:
        # Under one key, Streamlit would morph the last graph's shapes into this one's, and lose some.
        with st.container(key="diagram").container(
            key=f"fitted-{zlib.crc32(diagram.dot.encode(errors='replace'))}"
        ):
            st.graphviz_chart(diagram.dot, width="content", alt="The graph")
