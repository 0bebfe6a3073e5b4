"""For `streamlit run streamlit_app.py -- [graph] [--db ...]`. The `forkpoint` command does the same."""

import sys

import streamlit as st

from forkpoint_ui.cli.program import project_from
from forkpoint_ui.page import entry
from forkpoint_ui.server import serving

project = project_from(sys.argv[1:])
serving.await_graph(project)
app = st.App(entry.main, **serving.parts(project))
