"""Puts the file together: the frame, the styles, the scripts and the thread."""

import base64
import gzip
import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from markupsafe import Markup

from forkpoint.service.requests.offline import WholeThread
from forkpoint_ui.page import components, markup
from forkpoint_ui.page.markup import button, join, tag
from forkpoint_ui.page.offline import graphviz, rows, steps
from forkpoint_ui.page.panes import diagram, grips, timeline

_START = b"<!doctype html>\n<!-- A thread, exported by Forkpoint. -->\n"
_SCRIPTS = ("inputs", "layout", "pane", "timeline", "diagram")
_KEYS = {
    "↑ ↓": "the row above or below",
    "← →": "the parent or child step",
    "X": "open or close a fold or subagent",
    "A": "all steps",
    "1 to 4": "the tabs",
    "P": "play the branch",
    "Z + − 0": "the diagram: fullscreen, zoom, fit",
    "W Y": "hide the timeline, the diagram",
}


def _own(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _function(module: str) -> str:
    """A module's default export as an expression, since the file can import nothing."""
    return f"(() => {{\n{module.replace('export default ', 'return ', 1)}}})()"


def _script() -> str:
    parts = [f"{name}: {_function(components.static(f'{name}.js'))}" for name in _SCRIPTS]
    parts.append(f"Graphviz: {graphviz.script()}")
    return f"{_function(_own('viewer.js'))}({{ {', '.join(parts)} }});"


def _data(whole: WholeThread) -> dict[str, Any]:
    drawing = whole.diagram
    return {
        "columns": timeline.Cells._fields,
        "rows": rows.flat(rows.tree(whole.stories)),
        "open": whole.open_folds,
        "selected": whole.selected,
        "dot": drawing.dot,
        "shapes": diagram.shapes(drawing),
        "steps": {each.id: steps.drawn(each, drawing) for each in whole.snapshots},
        "pieces": [*map(steps.piece, whole.pieces)],
        "links": whole.links,
    }


def _heading(thread: str) -> Markup:
    menu = [
        button("Copy a link to this step", "link"),
        button("Download the diagram", "svg"),
        button("Switch light and dark", "theme"),
        tag("table", (tag("tr", tag("td", tag("kbd", key)), tag("td", does)) for key, does in _KEYS.items())),
    ]
    return tag(
        ".head.line.thread",
        tag("h2.grow", thread, title=thread),
        button("All steps", "show_all", look="quiet", key="a", title="Show or fold the quiet steps"),
        timeline.play_button(),
        tag("details.menu", tag("summary", "Thread"), tag("", menu)),
    )


def _frame(thread: str) -> Markup:
    """It has the classes that the styles know from Streamlit's containers."""
    made = f"Exported by Forkpoint on {datetime.now().astimezone():%Y-%m-%d}. Times are at UTC"
    foot = tag(".fp.made", f"{made}{datetime.now().astimezone():%z}.")
    tabs = (button(name.capitalize(), "tab", name, key=str(n)) for n, name in enumerate(steps.TABS, 1))
    screen = tag(
        ".st-key-screen",
        tag(".st-key-left", tag(".fp", _heading(thread)), tag(".st-key-timeline"), foot),
        tag(".st-key-grip-timeline", tag(".fp", grips.grip("timeline"))),
        tag(
            ".st-key-right",
            tag("", tag(".st-key-diagram")),
            tag(".st-key-grip-diagram", tag(".fp", grips.grip("diagram"))),
            tag(".st-key-inspector"),
        ),
    )
    return join(
        tag("noscript", "This file needs JavaScript. It makes no request."),
        tag(".stApp", screen),
        tag(".st-key-layout-graph"),
        tag("template", tag(".tabs.line", tabs), id="tabs"),
        tag("template", button("Show all", "whole", look="link.more"), id="whole"),
    )


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_START)) == _START


def render(whole: WholeThread, thread: str) -> bytes:
    with markup.offline():
        frame, data = _frame(thread), json.dumps(_data(whole), separators=(",", ":"))
    script = _script()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}' 'wasm-unsafe-eval'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    # In base64, no text of the thread can end its element.
    packed = base64.b64encode(gzip.compress(data.encode(), 6, mtime=0)).decode()
    page = f"""<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width">
{tag("title", thread, " · Forkpoint")}
<style>{components.style_sheet()}{_own("viewer.css")}</style>
<body>
{frame}
<script type="application/gzip" id="thread">{packed}</script>
<script type="module">{script}</script>
"""
    return _START + page.encode(errors="replace")
