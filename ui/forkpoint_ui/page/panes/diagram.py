"""The graph, in whatever box the frame gives it.

Streamlit's chart only lays the DOT out, unseen. `diagram.js` copies that into a view that zooms and pans.
"""

import contextlib
import zlib

import streamlit as st

from forkpoint.errors import ForkpointError
from forkpoint.service.requests.diagram import DiagramDrawing, DrawDiagram
from forkpoint_ui.page import components
from forkpoint_ui.page.session import Session


def drawing(session: Session) -> DiagramDrawing:
    boxes = tuple(sorted(session.browsing.boxes.items()))
    if session.shows_overview:
        # The overview says what is wrong with the search.
        with contextlib.suppress(ForkpointError):
            overview = session.overview
            return session.recall(DrawDiagram(None, boxes, overview.edges, overview.search))
    return session.recall(DrawDiagram(session.thread_id, boxes))


def shapes(drawn: DiagramDrawing) -> dict[str, dict[str, str]]:
    """What `diagram.js` needs of each shape that has an element of its own, by that element's id."""
    return {
        shape.element: {"key": shape.key, "title": shape.title, "box": shape.box}
        for shape in drawn.shapes
        if not shape.is_folded
    }


def draw(session: Session) -> None:
    drawn = drawing(session)
    if not drawn.shapes:
        return
    # Under one key, Streamlit would morph the last graph's shapes into this one's, and lose some.
    layout = f"layout-{zlib.crc32(drawn.dot.encode(errors='replace'))}"
    data = {"graph": session.graph, "layout": layout, "shapes": shapes(drawn), "taken": drawn.taken}
    with st.container(key="diagram"):
        components.diagram(data)
    with st.container(key=layout):
        st.graphviz_chart(drawn.dot, width="content")
