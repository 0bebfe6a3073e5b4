"""For `streamlit run streamlit_app.py -- [graph] [--db ...]`. The `forkpoint` command does the same."""

import sys

import streamlit as st

from forkpoint_ui import cli, page, server

app = st.App(page.main, **server.parts(cli.project_from(sys.argv[1:])))
