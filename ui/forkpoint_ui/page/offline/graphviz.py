"""The Graphviz that Streamlit ships for its charts, as a script that stands alone.

It is WebAssembly inside one of Streamlit's bundles, so a browser can lay the diagram out with no `dot`.
The patterns fit the Streamlit versions that requirements.txt allows.
"""

import re
from pathlib import Path

import streamlit

_START = re.compile(r"var [\w$]+=ArrayBuffer,[\w$]+=Uint8Array,")
_CLASS = re.compile(r"var ([\w$]+)=class [\w$]+\{constructor\([\w$]+\)\{this\._module=")
_END = "`nop2`)}};"
_CREDIT = (
    "// Graphviz (Eclipse Public License, graphviz.org), built by @hpcc-js/wasm (Apache License 2.0),\n"
    "// as Streamlit ships it.\n"
)


def script() -> str:
    """An expression for the class `Graphviz`, or `null` if this Streamlit keeps it elsewhere."""
    for bundle in Path(streamlit.__file__).parent.glob("static/static/js/GraphVizChart.*.js"):
        text = bundle.read_text(encoding="utf-8")
        start, made = _START.search(text), _CLASS.search(text)
        if start and made and (end := text.find(_END, made.end())) > 0:
            return f"(() => {{\n{_CREDIT}{text[start.start() : end]}{_END}\nreturn {made[1]};\n}})()"
    return "null"
