"""For `streamlit run streamlit_app.py -- [graph] [--db ...]`. The `forkpoint` command does the same."""

import sys

import streamlit as st

from forkpoint_ui.cli.program import project_from
from forkpoint_ui.page import frame
from forkpoint_ui.server import serving

app = st.App(frame.main, **serving.parts(project_from(sys.argv[1:])))
